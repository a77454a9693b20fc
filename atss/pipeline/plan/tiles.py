"""Which tiles are written, and in which layout. A layout is one arrangement of aircraft on a scene."""

from collections.abc import Sequence

import numpy as np

from atss.errors import AtssError
from atss.pipeline.job.load import Job
from atss.pipeline.survey.grid import OPEN, PREFERRED, Survey
from atss.scenes.window import Window

TILE = np.dtype([("block", "i4"), ("layout", "i4"), ("index", "i4"), ("empty", "?")])
ROOMY = 0.1  # the share of a tile that must be pavement for it to be worth revisiting


# How much a tile is wanted, from least to most.
NO_ROOM, SOME_ROOM, GOOD_ROOM, SHOWS_FIXED = range(4)


def _room(survey: Survey, tile: Window) -> int:
    cells = survey.grid[survey.cells(tile)]
    if survey.line_spots is not None:
        x, y = survey.line_spots.T[:2]
        return GOOD_ROOM if (cells == PREFERRED).any() or tile.holds(x, y).any() else NO_ROOM
    if (cells == PREFERRED).mean() >= ROOMY:
        return GOOD_ROOM
    return SOME_ROOM if (cells >= OPEN).any() else NO_ROOM


def _first_layout(job: Job, surveys: Sequence[Survey], fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every tile once, with its room and whether it shows an exact placement."""
    output = job.manifest.output
    tiles, room, shows_fixed = [], [], []
    for number, survey in enumerate(surveys):
        near = fixed[fixed["scene"] == survey.block.scene]
        reach = np.hypot(near["length"], near["span"]) / 2 / job.scenes[survey.block.scene].gsd
        for index in np.flatnonzero(survey.kept).tolist():
            tile = survey.block.tiles[index]
            tiles.append((number, 0, index, False))
            room.append(_room(survey, tile) if output.tiles or output.empty else NO_ROOM)
            shows_fixed.append(tile.reached_from(near["x"], near["y"], reach).any())
    return np.array(tiles, TILE), np.array(room, int), np.array(shows_fixed, bool)


def _further_layouts(roomiest: np.ndarray, count: int, block_order: np.ndarray) -> np.ndarray:
    # Whole blocks at a time, so that the last, partial layout is not scattered tiles.
    roomiest = roomiest[np.argsort(block_order[roomiest["block"]], kind="stable")]
    extra = np.resize(roomiest, count)
    extra["layout"] = 1 + np.arange(count) // len(roomiest)
    return extra


def _keep_some_empty(tiles: np.ndarray, rank: np.ndarray, share: float, rng: np.random.Generator) -> None:
    """Those with no room first, and never one that shows an exact placement."""
    order = np.argsort((rank > NO_ROOM).astype(int) + (rank == SHOWS_FIXED) + rng.random(len(tiles)))
    count = min(round(share * len(tiles)), (rank < SHOWS_FIXED).sum())
    tiles["empty"][order[:count]] = True


def choose_tiles(job: Job, surveys: Sequence[Survey], fixed: np.ndarray, seed: int) -> np.ndarray:
    """Sorted by block and layout. Held-out scenes are written once, whatever `tiles` says."""
    wanted = job.manifest.output.tiles
    rng = np.random.default_rng([seed, 2])
    tiles, room, shows_fixed = _first_layout(job, surveys, fixed)
    training = np.array([job.scenes[survey.block.scene].split == "train" for survey in surveys])[tiles["block"]]
    if not training.any():
        raise AtssError(f"{job.manifest.origin}: scenes: no usable ground: every pixel to train on is nodata")
    held_out = tiles[~training]
    tiles, room = tiles[training], room[training]
    rank = np.where(shows_fixed[training], SHOWS_FIXED, room)
    if wanted and wanted < len(tiles):
        if (needed := int((rank == SHOWS_FIXED).sum())) > wanted:
            raise AtssError(f"{job.manifest.origin}: output.tiles: the exact placements alone show in {needed} tiles")
        kept = np.argsort(-rank + rng.random(len(tiles)))[:wanted]
        tiles, rank = tiles[kept], rank[kept]
    elif wanted:
        extra = _further_layouts(tiles[room == room.max()], wanted - len(tiles), rng.random(len(surveys)))
        tiles = np.concatenate([tiles, extra])
        rank = np.r_[rank, np.full(len(extra), GOOD_ROOM)]
    _keep_some_empty(tiles, rank, job.manifest.output.empty, rng)
    return np.sort(np.concatenate([tiles, held_out]), order=["block", "layout", "index"])
