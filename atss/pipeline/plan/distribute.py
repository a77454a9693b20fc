"""Dealing the counted aircraft out to layouts until all stand somewhere, or no room is left."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import cv2
import numpy as np

from atss.aircraft.airframes.equipment import seeds_at
from atss.pipeline.job.load import Job
from atss.pipeline.plan import parking
from atss.pipeline.plan.table import GROUNDS
from atss.pipeline.survey.blocks import Block
from atss.pipeline.survey.grid import FIELD, OPEN, PAVEMENT, PREFERRED, Survey
from atss.pipeline.survey.neighbours import ASPECT, usual_gap
from atss.scenes.window import Window

GAPS = (0.05, 0.35)  # between wing tips in a row, in spans, where no real row shows it
GAP_SPREAD = 0.4  # about the gap in real rows
NEAR, NEAR_WEIGHT = 120.0, 5  # metres from a real aircraft, and how much more such ground is wanted
IN_ROWS = {"single": 0.0, "mixed": 0.7, "rows": 1.0}
ROUNDS, LAST_ROUNDS = 80, 2000  # of dealing; many more where failing would be a shortfall
CACHED_CELLS = 2**22
MOST_REFUSALS = 5  # of most of what one lot was dealt, which then counts as full
ODDS_AFTER_REFUSAL = 0.3  # so that the next round goes mostly to emptier lots


class Site(NamedTuple):
    """What the layouts of a block share, which is usually everything but their aircraft."""

    block: int
    tiles: tuple[int, ...]  # those that may show aircraft
    kept_empty: tuple[Window, ...]


class Spots(NamedTuple):
    places: np.ndarray  # as `parking` takes them
    shown: np.ndarray  # the cells that some tile shows
    room: float  # square metres, roughly, with those near real aircraft counted several times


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
    return np.column_stack([x, y, rows["heading"], rows["length"], rows["span"], np.zeros((len(rows), 2))])


def _to_follow(survey: Survey) -> tuple[np.ndarray, tuple[float, float]]:
    """The real aircraft whose headings are known, as parked ones, and the gaps to leave. Zones overrule both."""
    known = [one for one in survey.neighbours if one.heading is not None and survey.line_spots is None]
    real = np.array([(one.x, one.y, one.heading, one.length, ASPECT * one.length) for one in known], float)
    gap = usual_gap(known, survey.frame) if known else None
    return real.reshape(-1, 5), GAPS if gap is None else (gap * (1 - GAP_SPREAD), gap * (1 + GAP_SPREAD))


def _cells_from(survey: Survey, real: np.ndarray) -> np.ndarray:
    """For each cell, how many cells away the nearest real aircraft is."""
    elsewhere = np.ones(survey.grid.shape, np.uint8)
    x, y = (real[:, :2] // survey.cell).astype(int).clip(0, np.array(elsewhere.shape[::-1]) - 1).T
    elsewhere[y, x] = 0
    return cv2.distanceTransform(elsewhere, cv2.DIST_L2, 3).astype(np.uint16)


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
        self._to_follow = [_to_follow(survey) for survey in surveys]
        self._spots = lru_cache(max(8, CACHED_CELLS // max(one.grid.size for one in surveys)))(self._find_spots)

    def _find_spots(self, block: int, tiles: tuple[int, ...], least: int) -> Spots:
        survey = self.surveys[block]
        shown = np.zeros(survey.grid.shape, bool)
        for index in tiles:
            shown[survey.cells(survey.block.tiles[index])] = True
        if least < PREFERRED and survey.line_spots is not None:  # zones are strict
            return Spots(np.zeros((0, 4)), shown, 0)
        rows, columns = np.nonzero(shown & (survey.grid >= least))
        cell_metres, near = survey.cell * self.job.scenes[survey.block.scene].gsd, 0
        if len(real := self._to_follow[block][0]):
            distances = _cells_from(survey, real)[rows, columns]
            near = int(np.count_nonzero(distances < NEAR / cell_metres))
            order = np.argsort(distances, kind="stable")
            rows, columns = rows[order], columns[order]
        axes = np.full(len(rows), -1) if survey.axes is None else np.nan_to_num(survey.axes[rows, columns], nan=-1)
        spots = np.c_[(columns + 0.5) * survey.cell, (rows + 0.5) * survey.cell, axes, np.zeros(len(rows))]
        if survey.line_spots is not None:
            # A line counts as a strip ten cells wide, or any apron would take nearly all the aircraft.
            lines = survey.line_spots - (*survey.block.window[:2], 0, 0)
            spots = np.concatenate([spots, lines.repeat(10, axis=0)])
        return Spots(spots, shown, (len(spots) + (NEAR_WEIGHT - 1) * near) * cell_metres**2)

    def room(self, least: int) -> np.ndarray:
        return np.array([self._spots(block, tiles, least).room for block, tiles, _ in self.sites])[self.site_of]

    def _setting(self, site: Site, least: int) -> tuple[tuple, np.ndarray, tuple]:
        survey, rules = self.surveys[site.block], self.job.manifest.parking
        spots, shown, _ = self._spots(site.block, site.tiles, least)
        grid = survey.grid.copy() if site.kept_empty else survey.grid
        for window in site.kept_empty:
            grid[survey.cells(window)] = 0
        real, gaps = self._to_follow[site.block]
        wanted = (least, survey.line_spots is not None)
        ground = (grid, shown, survey.cell, survey.frame, self._inverses[site.block])
        return ground, spots, (wanted, IN_ROWS[rules.arrangement], (float(rules.clearance), *gaps), real)

    def park(
        self, lots: np.ndarray, sizes: np.ndarray, least: int, seeds: np.ndarray, threads: Executor
    ) -> tuple[np.ndarray, np.ndarray]:
        """Try each of `sizes` in its lot, and return which found room and where. `lots` is sorted."""
        active, counts = np.unique(lots, return_counts=True)
        there = np.flatnonzero(np.isin(self.standing_lots, active))
        there = there[np.argsort(self.standing_lots[there], kind="stable")]
        ends = [self.standing_lots[there].searchsorted(active, side) for side in ("left", "right")]
        orders = np.column_stack([seeds[active], *ends, counts.cumsum() - counts, counts.cumsum()])
        standing, placed, parked = (
            self.standing[there],
            np.zeros(len(lots), bool),
            np.zeros((len(lots), parking.COLUMNS)),
        )

        def fill(run: np.ndarray) -> None:
            setting = self._setting(self.sites[self.site_of[active[run[0]]]], least)
            parking.park_lots(*setting, orders[run], standing, sizes, placed, parked)

        list(threads.map(fill, np.split(np.arange(len(active)), np.flatnonzero(np.diff(self.site_of[active])) + 1)))
        self.standing = np.concatenate([self.standing, parked[placed]])
        self.standing_lots = np.concatenate([self.standing_lots, lots[placed]])
        return placed, parked[placed]


def distribute(lots: Lots, rows: np.ndarray, seed: int, threads: Executor) -> np.ndarray:
    """Fill in where each of `rows` stands, and return the kind of ground that it settled for, or 0 if it found none."""
    rng = np.random.default_rng([seed, 3])
    sizes = np.c_[rows["length"], rows["span"]].astype(float)
    spots = np.zeros((len(rows), parking.COLUMNS))
    lot_of = np.full(len(rows), -1)
    kinds = np.zeros(len(rows), np.uint8)
    has_zones = any(survey.line_spots is not None for survey in lots.surveys)
    for least in (PREFERRED, PAVEMENT, FIELD, OPEN):
        if kinds.all():
            break
        room, refusals = lots.room(least), np.zeros(len(lots.blocks))
        for _ in range(LAST_ROUNDS if least == OPEN or has_zones else ROUNDS):
            waiting = rng.permutation(np.flatnonzero(lot_of < 0))
            odds = (room * ODDS_AFTER_REFUSAL**refusals * (refusals < MOST_REFUSALS)).cumsum()
            if not (len(waiting) and odds[-1]):
                break
            # Evenly spaced draws give each lot its share to within one aircraft.
            ends = np.ceil(odds / odds[-1] * len(waiting) - rng.random()).astype(int).clip(0, len(waiting))
            chosen, seeds = np.arange(len(ends)).repeat(np.diff(ends, prepend=0)), rng.integers(2**32, size=len(ends))
            dealt = waiting[np.lexsort((-sizes[waiting].prod(1), chosen))]  # small ones fit the gaps of large ones
            placed, parked = lots.park(chosen, sizes[dealt], least, seeds, threads)
            spots[dealt[placed]], lot_of[dealt[placed]], kinds[dealt[placed]] = parked, chosen[placed], least
            refused, taken = (np.bincount(chosen[some], minlength=len(refusals)) for some in (~placed, placed))
            refusals += refused > taken
    blocks, layouts = lots.blocks[lot_of], lots.layouts[lot_of]
    corners = np.array([(survey.block.scene, *survey.block.window[:2]) for survey in lots.surveys])[blocks]
    zoned = np.array([survey.line_spots is not None for survey in lots.surveys])[blocks]
    rows["block"], rows["layout"], rows["scene"] = blocks, layouts, corners[:, 0]
    rows["x"], rows["y"] = spots[:, parking.X] + corners[:, 1], spots[:, parking.Y] + corners[:, 2]
    rows["heading"] = spots[:, parking.HEADING] % 360
    rows["seed"] = seeds_at(spots[:, parking.PLACE], rows["seed"])
    cases = [spots[:, parking.ON_LINE] > 0, zoned, (kinds < PAVEMENT) | (lots.job.manifest.parking.ground == "any")]
    rows["ground"] = np.select(cases, list(map(GROUNDS.index, ("line", "zone", "other"))), GROUNDS.index("pavement"))
    return kinds
