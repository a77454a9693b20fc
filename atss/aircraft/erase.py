"""Taking a real aircraft out of a scene, with its shadow."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from atss.aircraft.chips.pose import find_pose
from atss.labels.label import Label
from atss.labels.masks import rasterise
from atss.models import segment
from atss.pictures import resize
from atss.scenes.raster import Patch, Raster
from atss.scenes.window import Window

CONTEXT = 1.7  # times the box, which leaves room for a tail's shadow
FAIR_SYMMETRY = 0.6  # below it, the mask cannot say where the aircraft points
SHADOW_REACH, HALO = 0.25, 0.025  # of the box's longer side
SHADOW_LEVEL, PAINT_LEVEL = 0.8, 1.25  # of the ground's brightness


class Erasure(NamedTuple):
    patch: Patch
    x: float  # of the aircraft's middle
    y: float
    forward: np.ndarray | None  # towards its nose, in pixels


def _box(label: Label, window: Window) -> np.ndarray:
    rows, columns = np.ogrid[window.y : window.bottom, window.x : window.right]
    return label.window.grown(1).holds(columns, rows)


def _masks(rgb: np.ndarray, window: Window, labels: Sequence[Label], device: str) -> list[np.ndarray]:
    masks = [rasterise(label.polygons, window) if label.has_outline else None for label in labels]
    if boxed := [label.moved(-window.x, -window.y).corners for label in labels if not label.has_outline]:
        boxes = [np.r_[corners.min(0), corners.max(0)].clip(0, len(rgb)) for corners in boxed]
        found = iter(segment.segment([rgb] * len(boxes), boxes, device))
    return [
        (next(found) if mask is None else mask) & _box(label, window) for label, mask in zip(labels, masks, strict=True)
    ]


def _distance(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)


def _traces(rgb: np.ndarray, own: np.ndarray, others: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The mask, and what joins it: its shadow, and any paint within its box that the mask has missed."""
    side, distance, grey = len(rgb) / CONTEXT, _distance(own), rgb.mean(2)
    near = distance < np.minimum(SHADOW_REACH * side, _distance(others))
    ground = np.median(grey[box & ~own]) if (box & ~own).any() else np.median(grey)
    suspect = (distance <= 2) | near & ((grey < SHADOW_LEVEL * ground) | box & (grey > PAINT_LEVEL * ground))
    parts = cv2.connectedComponents(suspect.view(np.uint8))[1]
    return (_distance(np.isin(parts, parts[own])) <= 2 + HALO * side) & ~others


def _fill(pixels: np.ndarray, known: np.ndarray, seed: int) -> np.ndarray:
    """Smooth ground from around the hole, with the grain of the ground that is known."""
    values = np.where(known[..., None], pixels, 0).astype(np.float32)

    def blurred(sigma: float) -> tuple[np.ndarray, np.ndarray]:
        weight = cv2.GaussianBlur(known.astype(np.float32), (0, 0), sigma)[..., None]
        return np.atleast_3d(cv2.GaussianBlur(values, (0, 0), sigma)), weight

    filled = np.median(values[known], axis=0)
    for sigma in np.geomspace(len(pixels) / 10, 1.5, 4):  # each finer one takes over where it has enough to go on
        total, weight = blurred(sigma)
        filled = (total + 0.08 * filled) / (weight + 0.08)
    rng = np.random.default_rng(seed)
    grain = 1.48 * np.median(np.abs(values - filled)[known], axis=0)
    specks = sum(
        resize(rng.normal(0, 0.8, (len(pixels) // size + 1,) * 2), len(pixels), len(pixels)) for size in (1, 2, 6)
    )
    return (filled + grain * np.atleast_3d(specks)).clip(values[known].min(0), values[known].max(0))


def erase(raster: Raster, label: Label, others: Sequence[Label], device: str) -> Erasure:
    """The pixels of the `others` are left alone."""
    window = Window.square(*label.centre, round(CONTEXT * max(label.bbox[2:])) + 8)
    pixels, valid = raster.read(window)
    rgb = raster.stretch.display(pixels)
    near = sorted(
        (other for other in others if other.window.overlap(window)),
        key=lambda other: np.hypot(*np.subtract(other.centre, label.centre)),
    )
    own, *masks = _masks(rgb, window, [label, *near[: segment.BATCH - 1]], device)
    taken, box = np.zeros_like(valid), _box(label, window)
    for mask in masks:
        taken |= mask
    taken &= _distance(own) > 3
    hole = _traces(rgb, own if own.any() else box, taken, box) & valid
    known = valid & ~hole & (_distance(taken) > 3)
    values = _fill(pixels, known if known.any() else valid, int(hole.sum()))[hole]
    values = values if pixels.dtype.kind == "f" else values.round()
    patch = Patch(window, np.packbits(hole), values.astype(pixels.dtype))
    pose = find_pose(own, label.forward)
    if pose is None or pose.symmetry < FAIR_SYMMETRY or pose.doubtful:
        return Erasure(patch, *label.centre, None)
    x, y = (pose.centre + window[:2]).tolist()
    return Erasure(patch, x, y, pose.forward)
