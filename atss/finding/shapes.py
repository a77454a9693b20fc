"""What the detector saw of one aircraft, as a label in its scene's pixels."""

from dataclasses import replace

import cv2
import numpy as np

from atss.labels.keypoints import diamond
from atss.labels.label import Label
from atss.models.detector.looking import Seen
from atss.scenes.ground import heading_of
from atss.scenes.raster import Raster
from atss.scenes.window import Window

JOINED = np.ones((5, 5), np.uint8)  # parts of a mask this near each other are one aircraft
LEAST_LOGIT = -1.0  # under 0, since the detector is never sure of an engine or a tailplane that is a pixel or two wide
CROSS_OVERLAPS = (0.45, 0.65)  # from an aircraft to a cross
CROSS_DOUBT = 8  # the power that such a shape's score is raised to; a plain turboprop is still sure after it


def mask_of(seen: Seen, window: Window) -> np.ndarray:
    """Less the wing tips of neighbours, which a box often takes in."""
    assert seen.mask is not None
    left, top, side = seen.square
    step = side / len(seen.mask)
    shift = np.array([left - window.x, top - window.y]) + step / 2 - 0.5
    logits = cv2.warpAffine(seen.mask, np.c_[step * np.eye(2), shift], window[2:], borderValue=(-20,))
    mask = logits > LEAST_LOGIT
    count, parts, statistics, _ = cv2.connectedComponentsWithStats(cv2.dilate(mask.view(np.uint8), JOINED))
    return mask & (parts == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()) if count > 1 else mask


def _crossness(mask: np.ndarray) -> float:
    """Its overlap with itself after a quarter turn, which is high for the mark on a closed taxiway."""
    if not mask.any():
        return 0
    padded = np.pad(mask, max(mask.shape) // 2).view(np.uint8)
    turn = cv2.getRotationMatrix2D(np.argwhere(padded).mean(0)[::-1].tolist(), 90, 1)
    turned: np.ndarray = cv2.warpAffine(padded, turn, padded.shape[::-1])
    return float((padded & turned).sum() / (padded | turned).sum())


def _with_shapes(label: Label, seen: Seen, to_scene: np.ndarray, raster: Raster) -> Label:
    from atss.labels.masks import trace

    window = Window.covering(*seen.box)
    mask = mask_of(seen, window)
    outline, score = (
        trace(mask, window.x, window.y),
        seen.score ** float(np.interp(_crossness(mask), CROSS_OVERLAPS, (1, CROSS_DOUBT))),
    )
    label = replace(label, score=score, polygons=outline, keypoints=np.c_[seen.keypoints, np.full(4, 2)]).mapped(
        to_scene
    )
    assert label.keypoints is not None
    points, size = label.keypoints[:, :2], (raster.width, raster.height)
    frame = raster.ground.frame(*np.clip(label.centre, 0, size))
    forward, across = points[0] - points[2], points[3] - points[1]
    length, span = np.linalg.norm(np.linalg.inv(frame) @ np.c_[forward, across], axis=0).round(1).tolist()
    if not (length and span):
        return replace(label, keypoints=None)
    return replace(
        label,
        polygons=tuple(ring.clip(0, size).round(2) for ring in label.polygons),
        obb=diamond(points)["obb"],
        keypoints=label.keypoints * raster.extent.holds(*points.T)[:, None],
        heading=float(heading_of(forward, frame)),
        details={"length": length, "span": span},
    )


def label_of(seen: Seen, to_scene: np.ndarray, raster: Raster) -> Label | None:
    """`to_scene` takes its picture's pixels to the scene's. None if it lies off the scene."""
    label = Label.around("", seen.box.reshape(2, 2), score=seen.score)
    label = label.mapped(to_scene) if seen.mask is None else _with_shapes(label, seen, to_scene, raster)
    x, y, width, height = label.bbox
    box = Label.around("", np.clip([(x, y), (x + width, y + height)], 0, (raster.width, raster.height))).bbox
    return replace(label, bbox=box) if min(box[2:]) >= 1 else None
