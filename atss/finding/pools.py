"""Labelled images as the detector is taught them: in pieces, with only trusted geometry marked as exact."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import cv2
import numpy as np

from atss.finding.sight import DETAIL, Sight
from atss.labels.label import Label, LabelledImage
from atss.labels.masks import rasterise
from atss.models.detector.views import NO_CLASS, Known, Piece
from atss.scenes.window import Window

PIECE = 640  # of the detector's pixels
MEMORY_SHARE = 0.2  # of the machine's, for each pool; the rest is read again each time that it is drawn
BOX_POINTS = 16  # along each side of a box that stands in for an outline


class _Source(NamedTuple):
    image: LabelledImage
    window: Window
    labels: list[Label]


def _known(label: Label, class_index: int) -> Known:
    outline: np.ndarray
    if label.has_outline:
        outline = np.concatenate(label.polygons).astype(np.float32)
        looseness = np.clip(label.bbox[2:] / np.maximum(np.ptp(outline, axis=0), 1), 0.8, 1.5)
    else:
        x, y, width, height = label.bbox
        corners = np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])
        outline, looseness = np.linspace(corners, np.roll(corners, 1, 0), BOX_POINTS).reshape(-1, 2), np.ones(2)
    keypoints = np.full((4, 2), np.nan)
    if label.keypoints is not None:
        keypoints = np.where(label.keypoints[:, 2:] > 0, label.keypoints[:, :2], np.nan)
    is_exact = label.score is None and not label.crowd
    return Known(
        outline=outline,
        looseness=looseness,
        keypoints=keypoints,
        class_index=class_index if is_exact else NO_CLASS,
        visible=label.visible,
        is_exact=is_exact,
        has_mask=label.has_outline,
        is_ignored=label.crowd,
    )


class Pool(Sequence[Piece]):
    """Every piece that has a label, and up to as many bare ones, since a large scene is mostly bare."""

    def __init__(self, images: Sequence[LabelledImage], gsd: float, classes: Sequence[str]) -> None:
        """Each image must have a resolution."""
        self._gsd = gsd
        self._classes = {name: index for index, name in enumerate(classes)}
        labelled: list[_Source] = []
        bare: list[_Source] = []
        for image in images:
            is_small = image.gsd and max(image.width, image.height) * image.gsd / gsd <= PIECE
            whole = Window(0, 0, image.width, image.height)
            for window in [whole] if is_small else [window for _, window in Sight.of(image.open(), gsd).pieces(PIECE)]:
                labels = [label for label in image.labels if label.window.overlap(window)]
                (labelled if labels else bare).append(_Source(image, window, labels))
        chosen = np.random.default_rng(0).permutation(len(bare))[: len(labelled) or None]
        self._sources = labelled + [bare[index] for index in chosen]
        self._kept: dict[int, Piece] = {}
        self.counts = {"images": len(images), "pieces": len(self), "bare_left_out": len(bare) - len(chosen)}

    def load(self) -> None:
        """Read as many pieces as there is room for."""
        import psutil

        sizes = np.cumsum(
            [4 * min(one.window.width * one.window.height, (DETAIL * PIECE) ** 2) for one in self._sources]
        )
        waiting = [
            n for n in range(sizes.searchsorted(MEMORY_SHARE * psutil.virtual_memory().total)) if n not in self._kept
        ]
        with ThreadPoolExecutor() as threads:
            self._kept |= dict(zip(waiting, threads.map(self.__getitem__, waiting), strict=True))

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        if index in self._kept:
            return self._kept[index]
        image, window, labels = self._sources[index]
        sight = Sight.of(image.open(), self._gsd)
        rgb, scale = sight.read(window)
        pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
        pixels[..., 3] = 0
        whole, known = Window(0, 0, *rgb.shape[1::-1]), []
        for label in labels:
            label = label.mapped(np.c_[np.diag(scale), -scale * window[:2]])
            known.append(_known(label, self._classes.get(label.category, NO_CLASS)))
            if label.has_outline and known[-1].is_exact and (part := label.window.overlap(whole)):
                pixels[(*part.within(whole), 3)][rasterise(label.polygons, part)] = 255
        return Piece(pixels, sight.zoom, known)
