"""Whether scenes that are said to hold no aircraft plainly do. It samples them, and never loads torch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atss.finding.search import SearchPiece, is_too_coarse, pieces_of
from atss.finding.sight import Sight
from atss.labels.draw import cards_of
from atss.labels.label import Label
from atss.models.detector.stored import WITHOUT_TORCH, Detector
from atss.pictures import contact_sheet, encode
from atss.scenes.raster import Raster
from atss.storage.files import cache_folder, digest, write_whole
from atss.workers import THREADS

GLANCE, SURVEY = 2e6, 40e6  # square metres that are sampled: beside other work, and when checking is the task
PIECE = 384
PLAIN = 0.98  # the score of an aircraft that is plainly one
FEWEST_PIXELS = 20  # of the scene's; cars and roof fittings pass for anything smaller
EDGE = 3  # pixels; a box that ends nearer than this to the scene's edge is cut by it
ENOUGH = 12  # to show
NAMED = 3


class Sighted(NamedTuple):
    raster: Raster
    label: Label

    @property
    def is_whole(self) -> bool:
        window = self.label.window.grown(EDGE)
        return window.overlap(self.raster.extent) == window


def _shuffled(detector: Detector, sight: Sight, rng: np.random.Generator) -> Iterator[SearchPiece]:
    pieces = list(pieces_of(detector, sight, PIECE, PLAIN, WITHOUT_TORCH))
    return (pieces[index] for index in rng.permutation(len(pieces)))


def _sample(rasters: Sequence[Raster], area: float) -> list[SearchPiece]:
    """Spread over the scenes, and the same each time."""
    detector, rng = Detector.open(None), np.random.default_rng(0)
    chosen: list[SearchPiece] = []
    sights = (Sight.of(rasters[index], detector.gsd) for index in rng.permutation(len(rasters)))
    queues: Iterable[Iterator[SearchPiece]] = (
        _shuffled(detector, one, rng) for one in sights if not is_too_coarse(one)
    )
    while area > 0 and queues:
        unfinished = []
        for queue in queues:
            if piece := next(queue, None):
                chosen.append(piece)
                unfinished.append(queue)
                if (area := area - piece.pixels) <= 0:
                    break
        queues = unfinished
    return chosen


def _look(piece: SearchPiece) -> list[Label]:
    if not piece.cached.is_file():
        write_whole(piece.cached, piece())
    labels = piece.labels(piece.cached.read_bytes())
    return [one for one in labels if piece.core.holds(*one.centre) and max(one.bbox[2:]) >= FEWEST_PIXELS]


def plain_aircraft(
    rasters: Sequence[Raster], area: float, known: Mapping[Path, Sequence[Label]] | None = None, enough: int = ENOUGH
) -> list[Sighted]:
    """Those seen in a sample, whole ones first, less any that touch the labels `known` for their scene."""
    pieces = _sample(rasters, area)
    found: list[Sighted] = []
    with ThreadPoolExecutor(THREADS) as pool:
        for piece, labels in zip(pieces, pool.map(_look, pieces), strict=True):
            raster = piece.sight.raster
            own = (known or {}).get(raster.path, ())
            found += [Sighted(raster, one) for one in labels if not any(other.overlap(one) for other in own)]
            if sum(one.is_whole for one in found) >= enough:
                pool.shutdown(cancel_futures=True)
                break
    return sorted(found, key=lambda one: not one.is_whole)


def describe(found: Sequence[Sighted]) -> str:
    """Where they are, and where a picture of them is."""
    cards = [cards_of(raster, [label], 192)[0] for raster, label in found[:ENOUGH]]
    picture = encode(contact_sheet(cards, 192, 4, [raster.path.name for raster, _ in found[:ENOUGH]]), ".png")
    write_whole(path := cache_folder("sightings") / f"{digest(picture)}.png", picture)
    places = (
        f"{raster.path.name} at ({label.centre[0]:.0f}, {label.centre[1]:.0f})" for raster, label in found[:NAMED]
    )
    return f"aircraft are plainly seen in {'; '.join(places)}. Open {path} to see them"
