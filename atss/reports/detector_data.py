"""Labelled imagery as the detector takes it: at one resolution, and in pieces."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from atss.labels.label import Label, LabelledImage
from atss.models.detector import TYPICAL_BOX, Detector, Example
from atss.pictures import resize
from atss.scenes.raster import Raster
from atss.scenes.window import Window

PIECE, MARGIN = 1280, 192  # pixels as the detector sees them: of a piece of a scene, and around it
MOST_PIXELS = 6e8  # kept in memory for each set of training data; the rest is read again each time it is drawn

log = logging.getLogger(__name__)


class Zoom:
    """Brings every image to one ground resolution, at which the real aircraft are a size that the detector suits."""

    def __init__(self, real: Sequence[LabelledImage], others: Sequence[LabelledImage], gsd: float | None) -> None:
        self.metres = {image.path: image.gsd or image.open().gsd or gsd for image in (*real, *others)}
        if not all(self.metres.values()):
            log.warning("Some images have no resolution, so all are taken to share one. --gsd gives it.")
            self.metres = dict.fromkeys(self.metres, 1.0)
        sizes = [max(label.bbox[2:]) * (self.metres[image.path] or 1) for image in real for label in image.labels]
        self.wanted = float(np.median(sizes)) / TYPICAL_BOX

    def of(self, image: LabelledImage) -> float:
        return (self.metres[image.path] or 1) / self.wanted


def _pieces(image: LabelledImage, zoom: float) -> Iterator[tuple[Window, Window]]:
    """Cores that cover the image once, each with the larger window to read for it."""
    side, whole = math.ceil(PIECE / zoom), Window(0, 0, image.width, image.height)
    for y in range(0, image.height, side):
        for x in range(0, image.width, side):
            core = Window(x, y, side, side)
            yield core, core.grown(round(MARGIN / zoom)).overlap(whole) or whole


def _read(raster: Raster, window: Window, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    width, height = (max(16, round(extent * zoom)) for extent in window[2:])
    return resize(raster.read_rgb(window), width, height), np.array([width / window.width, height / window.height] * 2)


class Pool(Sequence[Example]):
    """Every piece that has a label, and up to as many bare ones, since a large scene is mostly bare."""

    def __init__(self, images: Sequence[LabelledImage], zoom: Zoom, classes: list[str]) -> None:
        self._zoom = zoom
        self._classes = classes
        self._kept: dict[int, Example] = {}
        self._kept_pixels = 0
        labelled: list[tuple[LabelledImage, Window, list[Label]]] = []
        bare: list[tuple[LabelledImage, Window, list[Label]]] = []
        for image in images:
            for _, window in _pieces(image, zoom.of(image)):
                labels = [label for label in image.labels if label.window.overlap(window) and not label.crowd]
                (labelled if labels else bare).append((image, window, labels))
        chosen = np.random.default_rng(0).permutation(len(bare))[: len(labelled)]
        self._pieces = labelled + [bare[index] for index in chosen]
        self.counts = {"images": len(images), "pieces": len(self), "bare_left_out": len(bare) - len(chosen)}

    def __len__(self) -> int:
        return len(self._pieces)

    def __getitem__(self, index: Any) -> Any:
        if index in self._kept:
            return self._kept[index]
        image, window, labels = self._pieces[index]
        rgb, scale = _read(image.open(), window, self._zoom.of(image))
        boxes = np.array([label.bbox for label in labels]).reshape(-1, 4)
        corners = (np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]] - window[:2] * 2) * scale
        example = Example(rgb, corners, np.array([self._classes.index(label.category) for label in labels], int))
        if self._kept_pixels < MOST_PIXELS:
            self._kept[index] = example
            self._kept_pixels += rgb.size // 3
        return example


def detect(model: Detector, image: LabelledImage, zoom: float) -> list[list[float]]:
    raster, found = image.open(), []
    for core, window in _pieces(image, zoom):
        rgb, scale = _read(raster, window, zoom)
        rows = model.detect(rgb)
        for (left, top, right, bottom), rest in zip(
            (rows[:, :4] / scale + window[:2] * 2).tolist(), rows[:, 4:].tolist(), strict=True
        ):
            if core.holds((left + right) / 2, (top + bottom) / 2):
                found.append([left, top, right - left, bottom - top, *rest])
    return found
