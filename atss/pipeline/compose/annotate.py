"""Labels as one tile shows them."""

from dataclasses import replace
from typing import Any

import cv2
import numba
import numpy as np

from atss.aircraft.shelters import Sight
from atss.labels.label import Label
from atss.labels.masks import polygon_area, rasterise, trace
from atss.pipeline.compose.sprite import Sprite
from atss.scenes.window import Window


def _clipped(left: float, top: float, right: float, bottom: float, tile: Window) -> tuple[float, float, float, float]:
    left, top = max(left, 0), max(top, 0)
    return left, top, min(right, tile.width) - left, min(bottom, tile.height) - top


@numba.njit(cache=True)
def _in_tile(points: np.ndarray, x: int, y: int, width: int, height: int) -> np.ndarray:
    """Keypoints as COCO has them: zeros for those that the tile does not show."""
    shown = np.zeros((len(points), 3))
    for index in range(len(points)):
        if 0 <= points[index, 0] - x <= width and 0 <= points[index, 1] - y <= height:
            shown[index, 0], shown[index, 1], shown[index, 2] = points[index, 0] - x, points[index, 1] - y, 2
    return shown


@numba.njit(cache=True)
def _oriented_box(outline: np.ndarray, axes: np.ndarray, margin: float) -> np.ndarray:
    """Along the fuselage: nose left, nose right, tail right, tail left."""
    determinant = axes[0, 0] * axes[1, 1] - axes[0, 1] * axes[1, 0]
    left = front = np.inf
    right = back = -np.inf
    for index in range(len(outline)):
        x, y = outline[index, 0], outline[index, 1]
        across, aft = (x * axes[1, 1] - y * axes[0, 1]) / determinant, (y * axes[0, 0] - x * axes[1, 0]) / determinant
        left, right, front, back = min(left, across), max(right, across), min(front, aft), max(back, aft)
    corners = np.empty((4, 2))
    for index, (side, end) in enumerate(((-1, -1), (1, -1), (1, 1), (-1, 1))):
        u = (right + left + side * margin * (right - left)) / 2
        v = (back + front + end * margin * (back - front)) / 2
        corners[index, 0], corners[index, 1] = axes[0, 0] * u + axes[0, 1] * v, axes[1, 0] * u + axes[1, 1] * v
    return corners


def synthetic_label(
    sprite: Sprite, shown: np.ndarray, tile: Window, margin: float, sight: Sight, **facts: Any
) -> Label | None:
    """`shown` is the sprite's mask on valid ground. The mask is clipped first, and the boxes come from what is left."""
    if not (part := sprite.window.overlap(tile)):
        return None
    mask = shown[part.within(sprite.window)]
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return None
    mask, x, y = mask[y : y + height, x : x + width], x + part.x - tile.x, y + part.y - tile.y
    polygons, area = trace(mask, x, y), int(np.count_nonzero(mask))
    loose_x, loose_y = width * (margin - 1) / 2, height * (margin - 1) / 2
    keypoints = _in_tile(sprite.keypoints, *tile)
    for index in sight.hidden:
        keypoints[index, 2] = min(keypoints[index, 2], 1)  # COCO's "labelled, but not visible"
    return Label(
        bbox=_clipped(x - loose_x, y - loose_y, x + width + loose_x, y + height + loose_y, tile),
        polygons=polygons,
        obb=_oriented_box(np.concatenate(polygons), sprite.axes, margin),
        keypoints=keypoints,
        visible=sight.share * area / int(np.count_nonzero(sprite.mask)),
        synthetic=True,
        area=area,
        **facts,
    )


def real_label(label: Label, tile: Window) -> Label | None:
    """A scene's own label, with whatever geometry it came with."""
    if not (part := label.window.overlap(tile)):
        return None
    moved = label.moved(-tile.x, -tile.y)
    if label.keypoints is not None:
        keypoints = _in_tile(np.where(label.keypoints[:, 2:] > 0, label.keypoints[:, :2], np.nan), *tile)
        keypoints[:, 2] = np.minimum(keypoints[:, 2], label.keypoints[:, 2])
        moved = replace(moved, keypoints=keypoints)
    x, y, width, height = moved.bbox
    box = _clipped(x, y, x + width, y + height, tile)
    if part == label.window:
        return moved
    if min(box[2:]) < 0.5:
        return None
    outline = label.polygons or (() if label.obb is None else (label.obb,))
    if not outline:
        return replace(moved, bbox=box, visible=label.visible * box[2] * box[3] / (width * height))
    mask = rasterise(outline, part)
    if not mask.any():
        return None
    polygons = trace(mask, part.x - tile.x, part.y - tile.y)
    visible = label.visible * min(1.0, mask.sum() / max(polygon_area(outline), 1))
    box = Label.around("", np.concatenate(polygons)).bbox
    return replace(moved, bbox=box, polygons=polygons if label.polygons else (), visible=float(visible), area=None)
