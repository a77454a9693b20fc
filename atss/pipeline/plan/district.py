"""One task of planning: dealing some aircraft out to some lots until all stand somewhere, or no room is left.

A lot is one layout of one training block.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from atss.manifest import Parking
from atss.pipeline.plan import parking
from atss.pipeline.plan.sites import Setting, Site

CACHED_CELLS = 2**22
MOST_REFUSALS = 5  # of most of what one lot was dealt, which then counts as full
ODDS_AFTER_REFUSAL = 0.3  # so that the next round goes mostly to emptier lots


class Parked(NamedTuple):
    lots: np.ndarray
    rows: np.ndarray  # as `parking` has them

    def plus(self, more: Parked) -> Parked:
        return Parked(np.concatenate([self.lots, more.lots]), np.concatenate([self.rows, more.rows]))

    def some(self, index: np.ndarray) -> Parked:
        return Parked(self.lots[index], self.rows[index])


def odds_of(room: np.ndarray, refusals: np.ndarray) -> np.ndarray:
    return room * ODDS_AFTER_REFUSAL**refusals * (refusals < MOST_REFUSALS)


def dealt(odds: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A lot for each of so many aircraft, in order. Evenly spaced draws give each its share to within one."""
    summed = odds.cumsum()
    ends = np.ceil(summed / summed[-1] * count - rng.random()).astype(int).clip(0, count)
    return np.arange(len(ends)).repeat(np.diff(ends, prepend=0))


@dataclass(frozen=True)
class District:
    """Its lots are numbered from 0."""

    sites: dict[int, Site]
    site_of: np.ndarray  # for each lot, as are the next two
    room: np.ndarray
    refusals: np.ndarray
    standing: Parked
    sizes: np.ndarray  # length and span of those to be parked
    least: int  # the kind of ground that will do
    rules: Parking
    rounds: int
    seed: list[int]

    def __call__(self) -> tuple[Parked, np.ndarray]:
        """Where each aircraft stands, with a lot of -1 if it found no room, and the lots' refusals by then."""
        rng, refusals, sizes = np.random.default_rng(self.seed), self.refusals.copy(), self.sizes
        kept = max(8, CACHED_CELLS // max(site.survey.grid.size for site in self.sites.values()))
        setting = lru_cache(kept)(lambda site: self.sites[site].setting(self.least, self.rules))
        parked, standing = Parked(np.full(len(sizes), -1), np.zeros((len(sizes), parking.COLUMNS))), self.standing
        for _ in range(self.rounds):
            waiting, odds = rng.permutation(np.flatnonzero(parked.lots < 0)), odds_of(self.room, refusals)
            if not (len(waiting) and odds.any()):
                break
            lots, seeds = dealt(odds, len(waiting), rng), rng.integers(2**32, size=len(odds))
            waiting = waiting[np.lexsort((-sizes[waiting].prod(1), lots))]  # small ones fit the gaps of large ones
            placed, rows = self._park(setting, standing, lots, sizes[waiting], seeds)
            parked.lots[waiting[placed]], parked.rows[waiting[placed]] = lots[placed], rows[placed]
            standing = standing.plus(parked.some(waiting[placed]))
            refused, taken = (np.bincount(lots[some], minlength=len(odds)) for some in (~placed, placed))
            refusals += refused > taken
        return parked, refusals

    def _park(
        self,
        setting: Callable[[int], Setting],
        standing: Parked,
        lots: np.ndarray,
        sizes: np.ndarray,
        seeds: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Try each of `sizes` in its lot, and return which found room and where. `lots` is sorted."""
        active, counts = np.unique(lots, return_counts=True)
        there = np.flatnonzero(np.isin(standing.lots, active))
        standing = standing.some(there[np.argsort(standing.lots[there], kind="stable")])
        ends = [standing.lots.searchsorted(active, side) for side in ("left", "right")]
        orders = np.column_stack([seeds[active], *ends, counts.cumsum() - counts, counts.cumsum()])
        placed, rows = np.zeros(len(lots), bool), np.zeros((len(lots), parking.COLUMNS))
        sites = self.site_of[active]
        starts = np.flatnonzero(np.diff(sites, prepend=-1))
        for site, own in zip(sites[starts].tolist(), np.split(orders, starts[1:]), strict=True):
            parking.park_lots(*setting(site), own, standing.rows, sizes, placed, rows)
        return placed, rows
