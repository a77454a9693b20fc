"""Labels drawn over their picture."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from atss.labels.label import Label
from atss.pictures import resize, write_on
from atss.scenes.radiometry import displayed
from atss.scenes.raster import Raster
from atss.scenes.window import Window

IGNORED = (170, 170, 170)
SYNTHETIC, REAL, NOSE = (60, 255, 90), (60, 190, 255), (255, 60, 60)


def draw_labels(rgb: np.ndarray, labels: Iterable[Label], side: int) -> np.ndarray:
    """Scaled to fit `side`. Boxes are green if synthetic, blue if real and grey if ignored. A red dot is the nose."""
    scale = side / max(rgb.shape[:2])
    picture = resize(rgb, max(1, round(rgb.shape[1] * scale)), max(1, round(rgb.shape[0] * scale)))
    for label in labels:
        x, y, width, height = (round(value * scale) for value in label.bbox)
        cv2.rectangle(
            picture, (x, y, width, height), IGNORED if label.crowd else SYNTHETIC if label.synthetic else REAL
        )
        if label.keypoints is not None and label.keypoints[0, 2]:
            cv2.circle(picture, np.rint(label.keypoints[0, :2] * scale).astype(int).tolist(), 2, NOSE, cv2.FILLED)
        write_on(picture, label.details.get("type", label.category), x, max(y - 3, 9))
    return picture


def cards_of(raster: Raster, labels: Sequence[Label], side: int) -> list[np.ndarray]:
    """Each label drawn on its surroundings."""
    middles = (np.clip(label.centre, 0, (raster.width, raster.height)) for label in labels)
    windows = [
        Window.square(x, y, round(1.8 * max(*label.bbox[2:], 16)))
        for label, (x, y) in zip(labels, middles, strict=True)
    ]
    return [
        draw_labels(displayed(raster.stretch, *patch), [label.moved(-window.x, -window.y)], side)
        for label, window, patch in zip(labels, windows, raster.read_many(windows), strict=True)
    ]
