"""The plan: where every aircraft stands and which tiles show it, all from the seed."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from atss.pipeline.job.load import Job
from atss.pipeline.job.replacing import without_replaced
from atss.pipeline.job.scenes import Scene
from atss.pipeline.plan.distribute import Lots, distribute
from atss.pipeline.plan.fixed import fixed_rows
from atss.pipeline.plan.sizes import sized_like
from atss.pipeline.plan.table import ROW, draw_rows
from atss.pipeline.plan.tiles import choose_tiles
from atss.pipeline.survey.grid import FIELD, OPEN, Survey
from atss.workers import Workers

RENDER_BATCH = 128
TIMES_OVER = 4  # no more than once can fit; the rest is so that the choice of sizes stays wide
ALWAYS_TRIED = 2000

log = logging.getLogger(__name__)


class Shortfall(NamedTuple):
    key: str  # in the manifest
    missing: int
    reason: str


@dataclass(frozen=True)
class Plan:
    job: Job
    scenes: list[Scene]  # the job's, less the aircraft that have been replaced, and with the light that was measured
    surveys: list[Survey]
    tiles: np.ndarray  # sorted by block and layout; a tile's image id is its place here, plus 1
    rows: np.ndarray  # sorted by scene and layout
    shortfalls: list[Shortfall]

    def scene_of(self, block: int) -> Scene:
        return self.scenes[self.surveys[block].block.scene]

    @cached_property
    def _keys(self) -> np.ndarray:
        return self.rows["scene"].astype(np.int64) << 32 | self.rows["layout"]

    def layout_rows(self, scene: int, layout: int) -> np.ndarray:
        key = scene << 32 | layout
        return self.rows[slice(*self._keys.searchsorted((key, key + 1)))]


def make_plan(job: Job, surveys: list[Survey], seed: int, workers: Workers) -> Plan:
    fixed, refused = fixed_rows(job, surveys, seed)
    tiles = choose_tiles(job, surveys, fixed, seed)
    counted = np.concatenate([np.zeros(0, ROW), *_counted(job, surveys, _worth_trying(job, surveys, tiles), seed)])
    kinds = distribute(Lots(job, surveys, tiles, fixed), counted, seed, workers)
    placed = kinds > 0
    _warn_of_fallbacks(kinds[placed])
    zoned = any(scene.zones is not None for scene in job.scenes)
    reason = f"no free {'zone' if zoned else 'ground'} is left that is large enough: add scenes or raise `output.tiles`"
    counts = np.bincount(counted["fleet"][placed], minlength=len(job.fleets)).tolist()
    shortfalls = [Shortfall(job.fixed[number][0].where, 1, why) for number, why in refused.items()]
    for index, entry in enumerate(job.manifest.aircraft):
        if missing := entry.count - counts[index]:
            shortfalls.append(Shortfall(f"aircraft[{index}]", missing, reason))
    rows = np.concatenate([fixed, counted[placed]])
    rows = rows[np.lexsort((rows["block"], rows["layout"], rows["scene"]))]
    rows["id"] = np.arange(1, len(rows) + 1)
    _cut_batches(job, rows)
    scenes = without_replaced(job.scenes, (place for n, (place, _) in enumerate(job.fixed) if n not in refused))
    return Plan(job, _in_measured_light(job, scenes, surveys), surveys, tiles, rows, shortfalls)


def _warn_of_fallbacks(kinds: np.ndarray) -> None:
    places = {FIELD: "grass or other open ground", OPEN: "what may be roofs, car parks, water or cloud"}
    counts = {place: np.count_nonzero(kinds == kind) for kind, place in places.items()}
    if where := " and ".join(f"{count:,} on {place}" for place, count in counts.items() if count):
        log.warning(
            "The pavement has no room for all %s aircraft, so some stand off it: %s. "
            "Raise `output.tiles`, add scenes, or give `zones`.",
            f"{len(kinds):,}",
            where,
        )


def _in_measured_light(job: Job, scenes: list[Scene], surveys: list[Survey]) -> list[Scene]:
    """Shadows are as deep as the survey found them, unless the manifest says how deep they are."""
    stated = {entry.sun.ambient for entry in job.manifest.scenes if entry.sun}
    measured = defaultdict(list)
    for survey in surveys:
        if survey.ambient is not None:
            measured[survey.block.scene].append(survey.ambient)
    return [
        replace(scene, ambient=float(np.median(measured[index])))
        if index in measured and scene.ambient not in stated
        else scene
        for index, scene in enumerate(scenes)
    ]


def _worth_trying(job: Job, surveys: list[Survey], tiles: np.ndarray) -> list[int]:
    """Each entry's count, cut down in proportion where they would cover all the ground many times over."""
    counts = np.array([entry.count for entry in job.manifest.aircraft], int)
    shortest = [fleet.length[0] if fleet.length else fleet.sizes.lengths.min() for fleet in job.fleets]
    footprints = np.array(
        [length**2 * fleet.sizes.aspects.min() for length, fleet in zip(shortest, job.fleets, strict=True)]
    )
    blocks, uses = np.unique(tiles["block"], return_counts=True)
    ground = 0.0
    for block, count in zip(blocks.tolist(), uses.tolist(), strict=True):
        scene, _, windows = surveys[block].block
        ground += count * windows[0].width * windows[0].height * job.scenes[scene].gsd ** 2
    share = min(TIMES_OVER * ground / max(counts @ footprints[: len(counts)], 1), 1)
    return np.maximum(np.ceil(counts * share), np.minimum(counts, ALWAYS_TRIED)).astype(int).tolist()


def _counted(job: Job, surveys: list[Survey], counts: list[int], seed: int) -> Iterator[np.ndarray]:
    training = [survey for survey in surveys if job.scenes[survey.block.scene].split == "train"]
    real = [one for survey in training for one in survey.neighbours]
    for index, count in enumerate(counts):
        yield draw_rows(index, sized_like(job.fleets[index], real), count, np.random.default_rng([seed, 0, index]))


def _cut_batches(job: Job, rows: np.ndarray) -> None:
    """From the plan alone, so that the number of workers cannot change a pixel."""
    batches = 0
    for source in dict.fromkeys(fleet.source for fleet in job.fleets if fleet.source.picture_side):
        drawn = np.flatnonzero(np.array([fleet.source == source for fleet in job.fleets])[rows["fleet"]])
        numbers, slots = np.divmod(np.arange(len(drawn)), RENDER_BATCH)
        rows["batch"][drawn], rows["slot"][drawn] = batches + numbers, slots
        batches += numbers.max(initial=-1) + 1
