"""The plan cut into pieces that each carry all that one task needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from atss.manifest import Conditions
from atss.pipeline.compose.blots import REACH
from atss.pipeline.compose.refine import refining_with
from atss.pipeline.job.fleets import Fleet
from atss.pipeline.job.scenes import Scene
from atss.pipeline.plan.build import Plan
from atss.pipeline.render import batch_name, batches_of, renders
from atss.scenes.look import Look
from atss.scenes.window import Window
from atss.serving import Work
from atss.storage.kinds import DATASET
from atss.storage.ownership import Outbox

SHARD_PIXELS, SHARD_TILES = 2**25, 1024
FEWEST_SHARDS = 100  # so that workers finish together


@dataclass(frozen=True)
class View:
    """Some tiles of one layout of one block, with every aircraft that could touch them."""

    scene_index: int
    scene: Scene
    block: int
    layout: int
    tiles: list[tuple[int, Window]]  # each with its image id
    rows: np.ndarray


@dataclass(frozen=True)
class Shard:
    views: list[View]
    fleets: dict[int, Fleet]
    looks: dict[int, Look]  # by block
    margin: float
    min_visible: float
    shadows: bool
    equipment: float
    conditions: Conditions | None
    seed: int
    refiner: Work | None
    rendered: Path  # the folder that the render stage wrote into


def shard_ranges(plan: Plan) -> list[range]:
    """Runs of `plan.tiles`. They depend on the plan alone, so any number of workers can resume any other's work."""
    tiles = plan.tiles
    edges = [*(np.flatnonzero(np.diff(tiles["block"]) | np.diff(tiles["layout"])) + 1).tolist(), len(tiles)]
    largest = max(tile.width * tile.height for survey in plan.surveys for tile in survey.block.tiles[:1])
    size = max(1, min(SHARD_TILES, SHARD_PIXELS // largest, max(len(tiles) // FEWEST_SHARDS, 16)))
    ranges, start = [], 0
    for edge in edges:
        if edge - start >= size or edge == len(tiles):
            ranges.append(range(start, edge))
            start = edge
    return ranges


def _views(plan: Plan, numbers: Sequence[int]) -> Iterator[View]:
    grouped: dict[tuple[int, int], list[tuple[int, Window]]] = {}
    for number, (block, layout, index, _) in zip(numbers, plan.tiles[list(numbers)].tolist(), strict=True):
        grouped.setdefault((block, layout), []).append((number + 1, plan.surveys[block].block.tiles[index]))
    for (block, layout), tiles in grouped.items():
        index, scene = plan.surveys[block].block.scene, plan.scene_of(block)
        bounds = Window.around([window for _, window in tiles])
        rows = plan.layout_rows(index, layout)
        if bounds != scene.raster.extent:
            # No aircraft is taller than 0.45 of its size, which bounds its shadow.
            size = np.hypot(rows["length"], rows["span"]) * np.linalg.norm(plan.surveys[block].frame, 2)
            reach = size * (0.9 + 0.45 / np.tan(np.radians(scene.sun.elevation))) + 8
            rows = rows[bounds.reached_from(rows["x"], rows["y"], reach)]
        if scene.labels or scene.others or scene.zones is not None:
            labels, doubtful = (
                [label for label in some if label.window.overlap(bounds.grown(REACH))]
                for some in (scene.labels, scene.doubtful)
            )
            scene = replace(scene, labels=labels, doubtful=doubtful, others=[], zones=None)
        yield View(index, scene, block, layout, tiles, rows)


def make_shard(plan: Plan, numbers: Sequence[int], rendered: Path, device: str) -> Shard:
    """For the tiles at these places in `plan.tiles`."""
    views, manifest = list(_views(plan, numbers)), plan.job.manifest
    rows = np.concatenate([view.rows for view in views])
    fleets = {}
    for index in np.unique(rows["fleet"]).tolist():
        fleet = plan.job.fleets[index]
        fleets[index] = replace(
            fleet, source=fleet.source.only(np.unique(rows["variant"][rows["fleet"] == index]).tolist())
        )
    looks = {block: plan.surveys[block].look for block in np.unique(rows["block"]).tolist()}
    return Shard(
        views=views,
        fleets=fleets,
        looks=looks,
        margin=plan.job.margin.value,
        min_visible=manifest.output.min_visible,
        shadows=manifest.shadows,
        equipment=manifest.parking.equipment,
        conditions=manifest.conditions,
        seed=manifest.seed,
        refiner=refining_with(manifest.refiner, device) if manifest.refiner else None,
        rendered=rendered,
    )


def rendered_shard(plan: Plan, numbers: Sequence[int], folder: Path, device: str) -> Shard:
    """A shard that is ready to compose, with what it needs of the render stage done now, in a temporary folder."""
    shard = make_shard(plan, numbers, folder, device)
    rows = np.concatenate([view.rows for view in shard.views])
    left = [batch for batch in batches_of(rows) if not (folder / batch_name(batch)).exists()]
    for render in renders(plan, left, Outbox(folder, DATASET, "temporary"), device):
        render()
    return shard
