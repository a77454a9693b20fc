"""The real aircraft in a block: which way they face, how large they are, and how far apart they park."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from atss.labels.label import Label
from atss.scenes.ground import heading_of
from atss.scenes.window import Window

SIDE, TURNS = 24, 72  # of the pictures that are compared, and the headings that are tried
# The starboard half of an airliner, as shares of its length to starboard and aft of its middle.
HALF_OUTLINE = np.array([
    (0, -0.5), (0.05, -0.42), (0.05, -0.16), (0.46, 0.1), (0.46, 0.14), (0.15, 0.05), (0.05, 0.05), (0.04, 0.36),
    (0.17, 0.46), (0.17, 0.5), (0, 0.48),
])  # fmt: skip
WINGS = slice(2, 7)  # of those points
WING_SHIFTS = (0, 0.13)  # aft, for engines under the wings and at the tail
ASPECT = 2 * HALF_OUTLINE[:, 0].max()
BOX_MARGIN = 1.06  # a drawn box's side over the aircraft's
LEAST_MATCH = 0.3  # correlation with the outline, under which the heading is not known
SMALLEST_BOX = 10  # pixels
PARALLEL = 20  # degrees between two aircraft of one row
WIDEST_GAP = 0.8  # spans between two wing tips; more is an empty stand
FEWEST_GAPS = 2


class Neighbour(NamedTuple):
    category: str
    x: float  # in the block's pixels
    y: float
    heading: float | None
    length: float  # metres


def _turned(degrees: float, wing_shift: float) -> np.ndarray:
    """The outline in pixels' axes, with its nose so far clockwise from the top."""
    sin, cos = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    half = HALF_OUTLINE.copy()
    half[WINGS, 1] += wing_shift
    return np.concatenate([half, half[::-1] * (-1, 1)]) @ [[cos, sin], [-sin, cos]]


def _unit(pictures: np.ndarray) -> np.ndarray:
    centred = pictures - pictures.mean(-1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-6)


@cache
def _templates() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each wing and each turn: the outline as it fills its box, and that box's size and middle, in lengths."""
    outlines = np.array([_turned(360 * turn / TURNS, shift) for shift in WING_SHIFTS for turn in range(TURNS)])
    sizes, middles = np.ptp(outlines, axis=1), (outlines.min(1) + outlines.max(1)) / 2
    pictures = []
    for outline in ((outlines - middles[:, None]) / sizes[:, None] / BOX_MARGIN + 0.5) * 4 * SIDE - 0.5:
        picture = cv2.fillPoly(np.zeros((4 * SIDE, 4 * SIDE), np.float32), [np.rint(outline).astype(np.int32)], 1)
        pictures.append(cv2.GaussianBlur(cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA), (3, 3), 0.6))
    return _unit(np.reshape(pictures, (len(outlines), -1))), sizes, middles


def _best_turn(rgb: np.ndarray) -> int | None:
    """Of the outline that best matches what is brighter than the ground in a box."""
    pictures, sizes, _ = _templates()
    height, width = rgb.shape[:2]
    grey = cv2.resize(rgb, (SIDE, SIDE), interpolation=cv2.INTER_AREA).mean(2, dtype=np.float32).ravel()
    matches = pictures @ _unit(np.maximum(grey - np.median(grey), 0))
    matches -= 0.3 * np.abs(np.log(sizes[:, 0] / sizes[:, 1] * height / width))  # the box's shape tells a little too
    return int(matches.argmax()) if matches.max() >= LEAST_MATCH else None


def _neighbour(label: Label, rgb: np.ndarray, window: Window, frame: np.ndarray, gsd: float) -> Neighbour:
    _, sizes, middles = _templates()
    box, (x, y) = label.window, label.centre
    forward = label.forward
    if forward is None and label.heading is not None:
        forward = frame @ (np.sin(np.radians(label.heading)), np.cos(np.radians(label.heading)))
    turn = None
    if forward is not None:
        turn = round(np.arctan2(forward[0], -forward[1]) / (2 * np.pi) * TURNS) % TURNS
    elif box.overlap(window) == box and min(box.width, box.height) >= SMALLEST_BOX:
        turn = _best_turn(rgb[box.within(window)])
    size = sizes.mean(0) if turn is None else sizes[turn]
    pixels = float(np.sum(label.bbox[2:]) / size.sum() / BOX_MARGIN)
    if turn is None:
        return Neighbour(label.category, x - window.x, y - window.y, None, pixels * gsd)
    if forward is None:
        forward = np.array([np.sin(2 * np.pi * turn / TURNS), -np.cos(2 * np.pi * turn / TURNS)])
    x, y = (np.subtract((x, y), window[:2]) - middles[turn] * pixels).tolist()
    return Neighbour(label.category, x, y, float(heading_of(forward, frame)), pixels * gsd)


def find_neighbours(
    labels: Sequence[Label], rgb: np.ndarray, window: Window, frame: np.ndarray, gsd: float
) -> list[Neighbour]:
    """Those of `labels` whose middle lies in `window`, which `rgb` shows."""
    return [_neighbour(one, rgb, window, frame, gsd) for one in labels if not one.crowd and window.holds(*one.centre)]


def usual_gap(neighbours: Sequence[Neighbour], frame: np.ndarray) -> float | None:
    """Between the wing tips of aircraft that stand side by side, in spans."""
    facing = np.array([one[1:] for one in neighbours if one.heading is not None]).reshape(-1, 4)
    places, (headings, lengths) = facing[:, :2] @ np.linalg.inv(frame).T, facing[:, 2:].T
    gaps = []
    for place, heading, length in zip(places, headings, lengths, strict=True):
        sin, cos = np.sin(np.radians(heading)), np.cos(np.radians(heading))
        right, ahead = ((places - place) @ [[cos, sin], [-sin, cos]]).T
        spans = ASPECT * (lengths + length) / 2
        beside = (np.abs((headings - heading + 180) % 360 - 180) < PARALLEL) & (np.abs(ahead) < length / 2)
        gaps.append((right / spans - 1)[beside & (right > spans / 2)].min(initial=np.inf))
    gaps = [gap for gap in gaps if gap < WIDEST_GAP]
    return max(float(np.median(gaps)), 0) if len(gaps) >= FEWEST_GAPS else None
