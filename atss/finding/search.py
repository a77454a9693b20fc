"""Running a detector over whole scenes, a piece at a time. Each piece's result is cached, so a search resumes."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson

from atss import __version__
from atss.errors import AtssError
from atss.finding.shapes import label_of
from atss.finding.sight import Sight
from atss.labels.formats import coco
from atss.labels.label import Label
from atss.models.detector import looking
from atss.models.detector.stored import WITHOUT_TORCH, Detector
from atss.options import DOUBTFUL
from atss.scenes.raster import Raster
from atss.scenes.window import Window
from atss.storage.files import cache_folder, digest, to_json, write_whole
from atss.workers import Workers, is_gpu

PIECE = 1344  # of the detector's pixels
SEAM = 12  # of them, past its core, within which a piece follows up a candidate too
COARSEST = 5  # times the detector's resolution
FOLLOWED_UP = 0.5  # of the least score wanted, since a close look may raise a score
MANY_PIXELS = 12e6  # are worth starting workers for

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SearchPiece:
    detector: Detector
    sight: Sight
    core: Window
    window: Window
    least: float
    device: str
    content: str  # the scene's key

    @property
    def cached(self) -> Path:
        recipe = [__version__, self.detector.weights_digest, self.content, self.core, self.least]
        return cache_folder("found") / f"{digest(to_json(recipe))}.json"

    @property
    def pixels(self) -> float:
        """As the detector sees them."""
        return self.window.width * self.window.height * np.prod(self.sight.steps) / self.sight.gsd**2

    def __call__(self) -> bytes:
        rgb, scale = self.sight.read(self.window)
        if not rgb.any():  # nodata
            return b"[]"
        # On a CPU, ONNX Runtime takes far less memory than torch.
        device = WITHOUT_TORCH if self.device in ("auto", "cpu") and not is_gpu(self.device) else self.device
        run, least = self.detector.runner(device), FOLLOWED_UP * min(self.least, DOUBTFUL)
        boxes = looking.candidates(run, rgb, self.sight.zoom, least)
        x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2 / scale + self.window[:2]).T
        is_own = self.core.reached_from(x, y, SEAM * self.sight.gsd / min(self.sight.steps))
        seen = looking.examine(run, rgb, boxes[is_own], self.detector.knows_shapes, least)
        to_scene = np.c_[np.diag(1 / scale), self.window[:2]]
        labels = ((label_of(one, to_scene, self.sight.raster), one) for one in seen if one.score >= self.least)
        return to_json(
            [
                coco.annotation_record(label, 0, one.class_index)
                for label, one in labels
                if label and (label.score or 0) >= self.least
            ]
        )

    def labels(self, result: bytes) -> list[Label]:
        return [coco.own_label(one, self.detector.classes[one["category_id"]]) for one in orjson.loads(result)]


def is_too_coarse(sight: Sight) -> bool:
    return max(sight.steps) > COARSEST * sight.gsd


def pieces_of(detector: Detector, sight: Sight, side: int, least: float, device: str) -> Iterator[SearchPiece]:
    content = sight.raster.content_key()
    for core, window in sight.pieces(side):
        yield SearchPiece(detector, sight, core, window, least, device, content)


def _merged(labels: list[Label]) -> list[Label]:
    """An aircraft at a seam is found from both sides."""
    boxes = np.array([label.bbox for label in labels]).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return [labels[index] for index in looking.distinct(boxes, np.array([label.score for label in labels]))]


def search(
    detector: Detector, rasters: Sequence[Raster], least: float, workers: Workers, device: str
) -> list[list[Label]]:
    """For each scene, the aircraft that score at least `least`, surest first."""
    pieces: list[tuple[int, SearchPiece]] = []
    for number, raster in enumerate(rasters):
        if is_too_coarse(sight := Sight.of(raster, detector.gsd)):
            raise AtssError(
                f"{raster.path}: at {max(sight.steps):.3g} m per pixel it is too coarse for this detector, "
                f"which takes up to {COARSEST * detector.gsd:.3g}"
            )
        pieces += [(number, one) for one in pieces_of(detector, sight, PIECE, least, device)]
    if waiting := [piece for _, piece in pieces if not piece.cached.is_file()]:
        log.info("Looking for aircraft in %d of %d pieces of %d scenes", len(waiting), len(pieces), len(rasters))
        is_long = sum(piece.pixels for piece in waiting) > MANY_PIXELS
        with workers.for_model(device, is_long, __name__) as pool:
            for index, result in pool.each("Finding aircraft", waiting, len(waiting), gpu=True):
                write_whole(waiting[index].cached, result)
    found: list[list[Label]] = [[] for _ in rasters]
    for number, piece in pieces:
        found[number] += piece.labels(piece.cached.read_bytes())
    return list(map(_merged, found))
