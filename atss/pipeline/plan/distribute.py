"""Sharing the counted aircraft out among districts, which workers fill, from the best ground to the worst."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import count, groupby
from operator import itemgetter

import numpy as np

from atss.aircraft.airframes.equipment import seeds_at
from atss.pipeline.job.load import Job
from atss.pipeline.plan import parking
from atss.pipeline.plan.district import District, Parked, dealt, odds_of
from atss.pipeline.plan.sites import Site
from atss.pipeline.plan.table import GROUNDS
from atss.pipeline.survey.blocks import Block
from atss.pipeline.survey.grid import FIELD, OPEN, PAVEMENT, PREFERRED, Survey
from atss.workers import Workers

ROUNDS, LAST_ROUNDS = 80, 2000  # of dealing in a district; many more where failing would be a shortfall
DISTRICT_AIRCRAFT = 1024
MOST_SHARINGS = 6  # after which one district takes all that are left


def _lots_of(job: Job, surveys: Sequence[Survey], tiles: np.ndarray) -> tuple[list[Site], np.ndarray]:
    """The distinct sites, and for each lot a row of its block, its layout and its site."""
    kept_empty = defaultdict(list)
    for block, layout, index, _ in tiles[tiles["empty"]].tolist():
        kept_empty[surveys[block].block.scene, layout].append(surveys[block].block.tiles[index])
    numbers: dict[tuple, int] = {}
    lots = []
    for (block, layout), run in groupby(tiles.tolist(), itemgetter(0, 1)):
        shown = tuple(index for _, _, index, empty in run if not empty)
        key = (block, shown, tuple(kept_empty.get((surveys[block].block.scene, layout), ())))
        lots.append((block, layout, numbers.setdefault(key, len(numbers))))
    sites = [Site(surveys[block], job.scenes[surveys[block].block.scene].gsd, *rest) for block, *rest in numbers]
    return sites, np.array(lots)


def _standing_in(block: Block, fixed: np.ndarray) -> np.ndarray:
    """The exact placements of a block's scene, as parked aircraft in that block's pixels."""
    rows = fixed[fixed["scene"] == block.scene]
    x, y = rows["x"] - block.window.x, rows["y"] - block.window.y
    return np.column_stack([x, y, rows["heading"], rows["length"], rows["span"], np.zeros((len(rows), 2))])


class Lots:
    """All the lots of a job, and the aircraft that stand in each so far."""

    def __init__(self, job: Job, surveys: Sequence[Survey], tiles: np.ndarray, fixed: np.ndarray) -> None:
        self.job, self.surveys = job, surveys
        training = np.array([job.scenes[survey.block.scene].split == "train" for survey in surveys])
        self.sites, lots = _lots_of(job, surveys, tiles[training[tiles["block"]]])
        self.blocks, self.layouts, self.site_of = lots.T
        first_layouts = np.flatnonzero(self.layouts == 0)
        standing = [_standing_in(surveys[block].block, fixed) for block in self.blocks[first_layouts]]
        self.standing = Parked(first_layouts.repeat([len(rows) for rows in standing]), np.concatenate(standing))

    def fill(self, sizes: np.ndarray, least: int, seed: int, workers: Workers) -> Parked:
        """Park what can be on ground of at least this kind. The districts do not depend on the number of workers."""
        rng = np.random.default_rng([seed, 3, least])
        room = np.array([site.room(least) for site in self.sites])[self.site_of]
        is_last = least == OPEN or any(survey.line_spots is not None for survey in self.surveys)
        parked = Parked(np.full(len(sizes), -1), np.zeros((len(sizes), parking.COLUMNS)))
        refusals = np.zeros(len(room))

        def district(lots: np.ndarray, aircraft: np.ndarray, standing: Parked) -> District:
            standing = standing.some(np.arange(*standing.lots.searchsorted([lots[0], lots[-1] + 1])))
            return District(
                sites={site: self.sites[site] for site in np.unique(self.site_of[lots]).tolist()},
                site_of=self.site_of[lots],
                room=room[lots],
                refusals=refusals[lots],
                standing=Parked(standing.lots - lots[0], standing.rows),
                sizes=sizes[aircraft],
                least=least,
                rules=self.job.manifest.parking,
                rounds=LAST_ROUNDS if is_last else ROUNDS,
                seed=rng.integers(2**32, size=2).tolist(),
            )

        for sharing in count(1):
            waiting, odds = rng.permutation(np.flatnonzero(parked.lots < 0)), odds_of(room, refusals)
            if not (len(waiting) and odds.any()):
                break
            # What a district has no room for is shared out again, and at last tried everywhere.
            wanted = math.ceil(len(waiting) / DISTRICT_AIRCRAFT) if sharing < MOST_SHARINGS else 1
            shares = _shares(dealt(odds, len(waiting), rng), waiting, wanted, len(odds))
            standing = self.standing.some(np.argsort(self.standing.lots, kind="stable"))
            results = workers.run("Parking", (district(*share, standing) for share in shares), len(shares))
            for (lots, aircraft), (found, refused) in zip(shares, results, strict=True):
                parked.lots[aircraft] = np.where(found.lots < 0, -1, found.lots + lots[0])
                parked.rows[aircraft], refusals[lots] = found.rows, refused
            self.standing = self.standing.plus(parked.some(waiting[parked.lots[waiting] >= 0]))
            if len(shares) == 1:
                break
        return parked


def _shares(lot_of: np.ndarray, aircraft: np.ndarray, wanted: int, lots: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Runs of lots that were dealt about as many aircraft each, with those aircraft."""
    firsts = np.unique(lot_of[np.arange(wanted) * len(lot_of) // wanted])[1:]
    return list(zip(np.split(np.arange(lots), firsts), np.split(aircraft, lot_of.searchsorted(firsts)), strict=True))


def distribute(lots: Lots, rows: np.ndarray, seed: int, workers: Workers) -> np.ndarray:
    """Fill in where each of `rows` stands, and return the kind of ground that it settled for, or 0 if it found none."""
    sizes = np.c_[rows["length"], rows["span"]].astype(float)
    spots = np.zeros((len(rows), parking.COLUMNS))
    lot_of = np.full(len(rows), -1)
    kinds = np.zeros(len(rows), np.uint8)
    for least in (PREFERRED, PAVEMENT, FIELD, OPEN):
        if len(waiting := np.flatnonzero(kinds == 0)):
            lot_of[waiting], spots[waiting] = lots.fill(sizes[waiting], least, seed, workers)
            kinds[waiting[lot_of[waiting] >= 0]] = least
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
