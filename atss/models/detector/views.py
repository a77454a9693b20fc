"""Small pictures cut at random from labelled imagery, each with what the detector should say of it."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from atss.models.detector.cells import CLOSE_SIZE, STRIDE, encode, middles

SIDE = 160
CELLS = middles(SIDE // STRIDE, SIDE // STRIDE).reshape(-1, 2)
CLOSE_SHARE, AIMED_SHARE, EDGE_SHARE = 0.4, 0.75, 0.15  # of the views: zoomed in, at an aircraft, at a scene's edge
ZOOM_SPREAD, CLOSE_SPREAD = 0.5, 0.35  # as logarithms
LEAST_SHOWN = 0.22  # of an aircraft's outline; with less it is neither aircraft nor ground
CORE, RING = 0.14, 0.3  # of a box's sides: cells this near its middle must fire, and those in the ring may
MIRRORED = [0, 3, 2, 1]  # keypoints, whose wings change places
NO_CLASS = -1


class Known(NamedTuple):
    """One label, in the pixels of its piece."""

    outline: np.ndarray  # points along its mask, or else along its box
    looseness: np.ndarray  # its box's sides over its outline's
    keypoints: np.ndarray  # NaN where unknown
    class_index: int
    visible: float
    is_exact: bool  # whether its geometry may be learnt. Of a found aircraft, only its presence is
    has_mask: bool
    is_ignored: bool


class Piece(NamedTuple):
    pixels: np.ndarray  # RGB, and the mask of the aircraft that have one
    zoom: float  # that brings it to the detector's resolution
    labels: list[Known]
    sun: tuple[float, float] | None  # azimuth from the top, and elevation, if all its shadows agree with them


class View(NamedTuple):
    rgb: np.ndarray
    mask: np.ndarray
    mask_counts: np.ndarray  # where the mask is known
    presence: np.ndarray  # for each cell, the weight of its being an aircraft, or -1 if it must be ground
    geometry: np.ndarray  # NaN where unknown
    geometry_weight: np.ndarray
    classes: np.ndarray
    sun: np.ndarray  # x and y towards it, and the shadow's length; NaN if unknown


def _aim(piece: Piece, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The middle and the zoom of a view."""
    size, is_close = np.array(piece.pixels.shape[1::-1]), rng.random() < CLOSE_SHARE
    aircraft = [label for label in piece.labels if not label.is_ignored]
    middle, extent = rng.uniform(0, size), CLOSE_SIZE / piece.zoom / rng.uniform(1, 4)
    if is_aimed := aircraft and rng.random() < AIMED_SHARE:
        outline = aircraft[rng.integers(len(aircraft))].outline
        middle, extent = (outline.max(0) + outline.min(0)) / 2, max(np.ptp(outline, axis=0).max(), 8)
    zoom, spread = (CLOSE_SIZE / extent, CLOSE_SPREAD) if is_close else (piece.zoom, ZOOM_SPREAD)
    zoom *= math.exp(rng.uniform(-spread, spread))
    half = SIDE / 2 / zoom
    if is_aimed:
        middle = middle + rng.uniform(-0.65, 0.65, 2) * half
    return middle.clip(np.minimum(0.8 * half, size / 2), np.maximum(size - 0.8 * half, size / 2)), zoom


def _turn(piece: Piece, rng: np.random.Generator) -> np.ndarray:
    """By any angle, unless that would loosen a box that has no mask to be worked out from again."""
    turns_freely = all(label.has_mask or not label.is_exact for label in piece.labels)
    angle = rng.uniform(0, math.tau) if turns_freely and rng.random() < 0.7 else rng.integers(4) * math.pi / 2
    sin, cos = math.sin(angle), math.cos(angle)
    return np.array([(cos, -sin), (sin, cos)]) * (rng.choice((-1, 1)), 1)


def warp(pixels: np.ndarray, linear: np.ndarray, shift: np.ndarray, side: int) -> np.ndarray:
    """A square picture under an affine map, drawn larger and averaged down where it would otherwise alias."""
    times = min(math.ceil(0.72 / abs(np.linalg.det(linear)) ** 0.5), 4)
    matrix = np.c_[times * linear, times * (shift + linear.sum(1) / 2) - 0.5]  # OpenCV counts from pixel centres
    large = cv2.warpAffine(pixels, matrix, (times * side, times * side))
    return cv2.resize(large, (side, side), interpolation=cv2.INTER_AREA) if times > 1 else large


def _frame(rng: np.random.Generator) -> np.ndarray:
    """Left, top, right and bottom of what is not blacked out, as the far side of a scene's edge is."""
    frame = np.array([0, 0, SIDE, SIDE])
    if rng.random() < EDGE_SHARE:
        side = rng.integers(4)
        frame[side] += rng.integers(SIDE // 8, SIDE * 5 // 8) * (1 if side < 2 else -1)
    return frame


def _mark(view: View, label: Known, outline: np.ndarray, keypoints: np.ndarray, frame: np.ndarray) -> None:
    inside = outline[((outline >= frame[:2]) & (outline <= frame[2:])).all(1)]
    if label.is_ignored:  # it may be larger than the view
        inside = outline.clip(frame[:2], frame[2:])
    if not len(inside):
        return
    low, high = inside.min(0), inside.max(0)
    slack = (high - low) * (label.looseness - 1) / 2
    low, high = np.maximum(low - slack, frame[:2]), np.minimum(high + slack, frame[2:])
    if not (label.has_mask and label.is_exact) or label.is_ignored:
        (left, top), (right, bottom) = low.astype(int), high.astype(int) + 1
        view.mask_counts[top:bottom, left:right] = False
    away = np.abs(CELLS - (low + high) / 2)
    if label.is_ignored or label.visible * len(inside) < LEAST_SHOWN * len(outline):
        view.presence[(away <= (high - low + STRIDE) / 2).all(1) & (view.presence < 0)] = 0
        return
    ring = (away <= np.maximum(RING * (high - low), STRIDE)).all(1) & (view.presence <= 0)
    core = (away <= np.maximum(CORE * (high - low), 0.55 * STRIDE)).all(1)
    view.presence[ring], view.presence[core] = 0, 1 / max(core.sum(), 1)
    view.classes[core] = label.class_index
    near = ring | core
    if label.is_exact:
        view.geometry[near] = encode(CELLS[near], np.r_[low, high][None], keypoints[None])
        weights = np.where(core[near], 1.0, 0.3)
        view.geometry_weight[near] = weights / weights.sum()


def random_view(piece: Piece, rng: np.random.Generator) -> View:
    (middle, zoom), turn, frame = _aim(piece, rng), _turn(piece, rng), _frame(rng)
    linear = zoom * turn
    shift = SIDE / 2 - linear @ middle
    pixels = np.zeros((SIDE, SIDE, 4), np.uint8)
    shown = np.s_[frame[1] : frame[3], frame[0] : frame[2]]
    pixels[shown] = warp(piece.pixels, linear, shift, SIDE)[shown]
    sun = np.full(3, np.nan, np.float32)
    if piece.sun:
        azimuth, elevation = np.radians(piece.sun)
        sun[:] = *turn @ (np.sin(azimuth), -np.cos(azimuth)), -np.log(np.tan(elevation))
    view = View(
        rgb=pixels[..., :3],
        mask=pixels[..., 3],
        mask_counts=np.ones((SIDE, SIDE), bool),
        presence=np.full(len(CELLS), -1, np.float32),
        geometry=np.full((len(CELLS), 12), np.nan, np.float32),
        geometry_weight=np.zeros(len(CELLS), np.float32),
        classes=np.full(len(CELLS), NO_CLASS),
        sun=sun,
    )
    order = MIRRORED if np.linalg.det(turn) < 0 else slice(None)
    for label in piece.labels:
        outline = label.outline @ linear.T + shift
        if outline.max() > 0 and outline.min() < SIDE:
            upright = label._replace(looseness=np.abs(turn) ** 2 @ label.looseness)
            _mark(view, upright, outline, label.keypoints[order] @ linear.T + shift, frame)
    return view
