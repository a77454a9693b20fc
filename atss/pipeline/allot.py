"""Dealing the counted aircraft out to layouts until all stand somewhere, or no room is left."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from atss.pipeline import place
from atss.pipeline.job import Job
from atss.pipeline.rows import GROUNDS
from atss.pipeline.survey import OPEN, PREFERRED, Survey

PAVED = 0.8  # of the ground under an aircraft that stands on pavement
IN_ROWS = {"single": 0.0, "mixed": 0.7, "rows": 1.0}
ROUNDS, LAST_ROUNDS = 80, 2000  # of dealing; many more where failing would be a shortfall
CACHED_CELLS = 2**22
MOST_REFUSALS = 5  # by one layout of one block, each of which also lowers its odds


class Lots:
    """Each layout of each training block, with the aircraft that stand in it so far."""

    def __init__(self, job: Job, surveys: Sequence[Survey], tiles: np.ndarray, exact: np.ndarray) -> None:
        self.job, self.surveys = job, surveys
        training = np.array([job.scenes[survey.block.scene].split == "train" for survey in surveys])
        tiles = tiles[training[tiles["block"]]]
        self.kept_empty = defaultdict(list)
        for block, layout, index, _ in tiles[tiles["empty"]].tolist():
            self.kept_empty[surveys[block].block.scene, layout].append(surveys[block].block.tiles[index])
        self.keys: list[tuple[int, int, tuple[int, ...]]] = []  # block, layout, and the tiles that show it
        for run in np.split(tiles, np.flatnonzero(np.diff(tiles["block"]) | np.diff(tiles["layout"])) + 1):
            self.keys.append((int(run["block"][0]), int(run["layout"][0]), tuple(run["index"][~run["empty"]].tolist())))
        self.standing = [self._fixed(exact, block, layout) for block, layout, _ in self.keys]
        self._inverses = np.linalg.inv([survey.frame for survey in surveys])
        self._spots = lru_cache(max(8, CACHED_CELLS // max(one.grid.size for one in surveys)))(self._find_spots)

    def _fixed(self, exact: np.ndarray, block: int, layout: int) -> np.ndarray:
        if layout or not len(exact):
            return np.zeros((0, 6))
        scene, window, _ = self.surveys[block].block
        rows = exact[exact["scene"] == scene]
        return np.c_[
            rows["x"] - window.x, rows["y"] - window.y, rows["heading"], rows["length"], rows["span"], 0 * rows["x"]
        ]

    def _find_spots(self, block: int, tiles: tuple[int, ...], fallback: bool) -> tuple[np.ndarray, np.ndarray]:
        survey = self.surveys[block]
        shown = np.zeros(survey.grid.shape, bool)
        for index in tiles:
            shown[survey.cells(survey.block.tiles[index])] = True
        if fallback and survey.line_spots is not None:  # zones are strict
            return np.zeros((0, 4)), shown
        rows, columns = np.nonzero(shown & (survey.grid >= (OPEN if fallback else PREFERRED)))
        axes = np.full(len(rows), np.nan) if survey.axes is None else survey.axes[rows, columns]
        spots = np.c_[(columns + 0.5) * survey.cell, (rows + 0.5) * survey.cell, axes, np.zeros(len(rows))]
        if survey.line_spots is not None:
            # A line counts as a strip ten cells wide, or any apron would take nearly all the aircraft.
            lines = np.c_[survey.line_spots - (*survey.block.window[:2], 0), np.ones(len(survey.line_spots))]
            spots = np.concatenate([spots, lines.repeat(10, axis=0)])
        return spots, shown

    def room(self, fallback: bool) -> np.ndarray:
        """Square metres, roughly."""
        cell_area = [(survey.cell * self.job.scenes[survey.block.scene].gsd) ** 2 for survey in self.surveys]
        return np.array(
            [len(self._spots(block, tiles, fallback)[0]) * cell_area[block] for block, _, tiles in self.keys]
        )

    def park(self, lot: int, sizes: np.ndarray, fallback: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
        block, layout, tiles = self.keys[lot]
        survey, parking = self.surveys[block], self.job.manifest.parking
        spots, shown = self._spots(block, tiles, fallback)
        grid = survey.grid
        if windows := self.kept_empty.get((survey.block.scene, layout)):
            grid = grid.copy()
            for window in windows:
                grid[survey.cells(window)] = 0
        needed = 0.0 if fallback else PAVED if survey.line_spots is None else 1.0
        ground = (grid, shown, survey.cell, survey.frame, self._inverses[block])
        rules = (needed, IN_ROWS[parking.arrangement], float(parking.clearance))
        placed, parked = place.park(ground, spots, self.standing[lot], sizes, rules, seed)
        self.standing[lot] = np.concatenate([self.standing[lot], parked])
        return placed, parked


def allot(lots: Lots, rows: np.ndarray, seed: int) -> np.ndarray:
    """Fill in where each of `rows` stands, and return which found room."""
    rng = np.random.default_rng([seed, 3])
    sizes = np.c_[rows["length"], rows["span"]].astype(float)
    spots, lot_of, fell_back = np.zeros((len(rows), 6)), np.full(len(rows), -1), np.zeros(len(rows), bool)
    has_zones = any(survey.line_spots is not None for survey in lots.surveys)
    for fallback in (False, True):
        if lot_of.min(initial=0) >= 0:
            break
        room, refusals = lots.room(fallback), np.zeros(len(lots.keys))
        for _ in range(LAST_ROUNDS if fallback or has_zones else ROUNDS):
            waiting = rng.permutation(np.flatnonzero(lot_of < 0))
            odds = room * 0.3**refusals * (refusals < MOST_REFUSALS)
            if not (len(waiting) and odds.any()):
                break
            # Evenly spaced draws give each lot its share to within one aircraft.
            ends = np.ceil(odds.cumsum() / odds.sum() * len(waiting) - rng.random()).astype(int).clip(0, len(waiting))
            starts, seeds = np.r_[0, ends[:-1]], rng.integers(2**32, size=len(ends)).tolist()
            for lot in np.flatnonzero(ends > starts).tolist():
                dealt = waiting[starts[lot] : ends[lot]]
                dealt = dealt[np.argsort(-sizes[dealt].prod(1))]  # small ones fit the gaps that large ones leave
                placed, parked = lots.park(lot, sizes[dealt], fallback, seeds[lot])
                spots[dealt[placed]], lot_of[dealt[placed]], fell_back[dealt[placed]] = parked, lot, fallback
                refusals[lot] += len(placed) < len(dealt)
    blocks, layouts = np.array([key[:2] for key in lots.keys])[lot_of].T.reshape(2, -1)
    corners = np.array([(survey.block.scene, *survey.block.window[:2]) for survey in lots.surveys])[blocks]
    zoned = np.array([survey.line_spots is not None for survey in lots.surveys])[blocks]
    rows["block"], rows["layout"], rows["scene"] = blocks, layouts, corners[:, 0]
    rows["x"], rows["y"] = spots[:, place.X] + corners[:, 1], spots[:, place.Y] + corners[:, 2]
    rows["heading"] = spots[:, place.HEADING] % 360
    cases = [spots[:, place.ON_LINE] > 0, zoned, fell_back | (lots.job.manifest.parking.ground == "any")]
    rows["ground"] = np.select(cases, list(map(GROUNDS.index, ("line", "zone", "other"))), GROUNDS.index("pavement"))
    return lot_of >= 0
