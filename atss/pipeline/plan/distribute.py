"""Dealing the counted aircraft out to layouts until all stand somewhere, or no room is left."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from atss.pipeline.job.load import Job
from atss.pipeline.plan import parking
from atss.pipeline.plan.table import GROUNDS
from atss.pipeline.survey.blocks import Block
from atss.pipeline.survey.grid import OPEN, PREFERRED, Survey
from atss.scenes.window import Window

PAVED = 0.8  # of the ground under an aircraft that stands on pavement
IN_ROWS = {"single": 0.0, "mixed": 0.7, "rows": 1.0}
ROUNDS, LAST_ROUNDS = 80, 2000  # of dealing; many more where failing would be a shortfall
CACHED_CELLS = 2**22
MOST_REFUSALS = 5  # by one lot, which then counts as full
ODDS_AFTER_REFUSAL = 0.3  # so that the next round goes mostly to emptier lots


class Site(NamedTuple):
    """What the layouts of a block share, which is usually everything but their aircraft."""

    block: int
    tiles: tuple[int, ...]  # those that may show aircraft
    kept_empty: tuple[Window, ...]


def _lots_of(surveys: Sequence[Survey], tiles: np.ndarray) -> tuple[list[Site], np.ndarray]:
    """The distinct sites, and for each lot a row of its block, its layout and its site."""
    kept_empty = defaultdict(list)
    for block, layout, index, _ in tiles[tiles["empty"]].tolist():
        kept_empty[surveys[block].block.scene, layout].append(surveys[block].block.tiles[index])
    sites: dict[Site, int] = {}
    lots = []
    for (block, layout), run in groupby(tiles.tolist(), itemgetter(0, 1)):
        shown = tuple(index for _, _, index, empty in run if not empty)
        site = Site(block, shown, tuple(kept_empty.get((surveys[block].block.scene, layout), ())))
        lots.append((block, layout, sites.setdefault(site, len(sites))))
    return list(sites), np.array(lots)


def _standing_in(block: Block, fixed: np.ndarray) -> np.ndarray:
    """The exact placements of a block's scene, as parked aircraft in that block's pixels."""
    rows = fixed[fixed["scene"] == block.scene]
    x, y = rows["x"] - block.window.x, rows["y"] - block.window.y
    return np.column_stack([x, y, rows["heading"], rows["length"], rows["span"], np.zeros(len(rows))])


class Lots:
    """A lot is one layout of one training block. This holds the aircraft that stand in each so far."""

    def __init__(self, job: Job, surveys: Sequence[Survey], tiles: np.ndarray, fixed: np.ndarray) -> None:
        self.job, self.surveys = job, surveys
        training = np.array([job.scenes[survey.block.scene].split == "train" for survey in surveys])
        self.sites, lots = _lots_of(surveys, tiles[training[tiles["block"]]])
        self.blocks, self.layouts, self.site_of = lots.T
        first_layouts = np.flatnonzero(self.layouts == 0)
        standing = [_standing_in(surveys[block].block, fixed) for block in self.blocks[first_layouts]]
        self.standing = np.concatenate(standing)
        self.standing_lots = first_layouts.repeat([len(rows) for rows in standing])
        self._inverses = np.linalg.inv([survey.frame for survey in surveys])
        self._spots = lru_cache(max(8, CACHED_CELLS // max(one.grid.size for one in surveys)))(self._find_spots)

    def _find_spots(self, block: int, tiles: tuple[int, ...], fallback: bool) -> tuple[np.ndarray, np.ndarray]:
        survey = self.surveys[block]
        shown = np.zeros(survey.grid.shape, bool)
        for index in tiles:
            shown[survey.cells(survey.block.tiles[index])] = True
        if fallback and survey.line_spots is not None:  # zones are strict
            return np.zeros((0, 4)), shown
        rows, columns = np.nonzero(shown & (survey.grid >= (OPEN if fallback else PREFERRED)))
        axes = np.full(len(rows), -1) if survey.axes is None else np.nan_to_num(survey.axes[rows, columns], nan=-1)
        spots = np.c_[(columns + 0.5) * survey.cell, (rows + 0.5) * survey.cell, axes, np.zeros(len(rows))]
        if survey.line_spots is not None:
            # A line counts as a strip ten cells wide, or any apron would take nearly all the aircraft.
            lines = survey.line_spots - (*survey.block.window[:2], 0, 0)
            spots = np.concatenate([spots, lines.repeat(10, axis=0)])
        return spots, shown

    def room(self, fallback: bool) -> np.ndarray:
        """Square metres, roughly."""
        cell_area = [(survey.cell * self.job.scenes[survey.block.scene].gsd) ** 2 for survey in self.surveys]
        areas = [len(self._spots(block, tiles, fallback)[0]) * cell_area[block] for block, tiles, _ in self.sites]
        return np.array(areas)[self.site_of]

    def _setting(self, site: Site, fallback: bool) -> tuple[tuple, np.ndarray, tuple]:
        survey, rules = self.surveys[site.block], self.job.manifest.parking
        spots, shown = self._spots(site.block, site.tiles, fallback)
        grid = survey.grid.copy() if site.kept_empty else survey.grid
        for window in site.kept_empty:
            grid[survey.cells(window)] = 0
        needed = 0.0 if fallback else PAVED if survey.line_spots is None else 1.0
        ground = (grid, shown, survey.cell, survey.frame, self._inverses[site.block])
        return ground, spots, (needed, IN_ROWS[rules.arrangement], float(rules.clearance))

    def park(
        self, lots: np.ndarray, sizes: np.ndarray, fallback: bool, seeds: np.ndarray, threads: Executor
    ) -> tuple[np.ndarray, np.ndarray]:
        """Try each of `sizes` in its lot, and return which found room and where. `lots` is sorted."""
        active, counts = np.unique(lots, return_counts=True)
        there = np.flatnonzero(np.isin(self.standing_lots, active))
        there = there[np.argsort(self.standing_lots[there], kind="stable")]
        ends = [self.standing_lots[there].searchsorted(active, side) for side in ("left", "right")]
        orders = np.column_stack([seeds[active], *ends, counts.cumsum() - counts, counts.cumsum()])
        standing, placed, parked = self.standing[there], np.zeros(len(lots), bool), np.zeros((len(lots), 6))

        def fill(run: np.ndarray) -> None:
            setting = self._setting(self.sites[self.site_of[active[run[0]]]], fallback)
            parking.park_lots(*setting, orders[run], standing, sizes, placed, parked)

        list(threads.map(fill, np.split(np.arange(len(active)), np.flatnonzero(np.diff(self.site_of[active])) + 1)))
        self.standing = np.concatenate([self.standing, parked[placed]])
        self.standing_lots = np.concatenate([self.standing_lots, lots[placed]])
        return placed, parked[placed]


def distribute(lots: Lots, rows: np.ndarray, seed: int, threads: Executor) -> np.ndarray:
    """Fill in where each of `rows` stands, and return which found room."""
    rng = np.random.default_rng([seed, 3])
    sizes = np.c_[rows["length"], rows["span"]].astype(float)
    spots, lot_of, fell_back = np.zeros((len(rows), 6)), np.full(len(rows), -1), np.zeros(len(rows), bool)
    has_zones = any(survey.line_spots is not None for survey in lots.surveys)
    for fallback in (False, True):
        if lot_of.min(initial=0) >= 0:
            break
        room, refusals = lots.room(fallback), np.zeros(len(lots.blocks))
        for _ in range(LAST_ROUNDS if fallback or has_zones else ROUNDS):
            waiting = rng.permutation(np.flatnonzero(lot_of < 0))
            odds = (room * ODDS_AFTER_REFUSAL**refusals * (refusals < MOST_REFUSALS)).cumsum()
            if not (len(waiting) and odds[-1]):
                break
            # Evenly spaced draws give each lot its share to within one aircraft.
            ends = np.ceil(odds / odds[-1] * len(waiting) - rng.random()).astype(int).clip(0, len(waiting))
            chosen, seeds = np.arange(len(ends)).repeat(np.diff(ends, prepend=0)), rng.integers(2**32, size=len(ends))
            dealt = waiting[np.lexsort((-sizes[waiting].prod(1), chosen))]  # small ones fit the gaps of large ones
            placed, parked = lots.park(chosen, sizes[dealt], fallback, seeds, threads)
            spots[dealt[placed]], lot_of[dealt[placed]], fell_back[dealt[placed]] = parked, chosen[placed], fallback
            refusals[np.unique(chosen[~placed])] += 1
    blocks, layouts = lots.blocks[lot_of], lots.layouts[lot_of]
    corners = np.array([(survey.block.scene, *survey.block.window[:2]) for survey in lots.surveys])[blocks]
    zoned = np.array([survey.line_spots is not None for survey in lots.surveys])[blocks]
    rows["block"], rows["layout"], rows["scene"] = blocks, layouts, corners[:, 0]
    rows["x"], rows["y"] = spots[:, parking.X] + corners[:, 1], spots[:, parking.Y] + corners[:, 2]
    rows["heading"] = spots[:, parking.HEADING] % 360
    cases = [spots[:, parking.ON_LINE] > 0, zoned, fell_back | (lots.job.manifest.parking.ground == "any")]
    rows["ground"] = np.select(cases, list(map(GROUNDS.index, ("line", "zone", "other"))), GROUNDS.index("pavement"))
    return lot_of >= 0
