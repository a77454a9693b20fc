"""Rows for the exact placements that can stand where they were put."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from atss.pipeline.job.load import Job
from atss.pipeline.job.scenes import Scene
from atss.pipeline.plan.table import ROW, draw_rows
from atss.pipeline.survey.grid import NODATA, Survey
from atss.scenes.ground import body_axes
from atss.scenes.window import Window

# Nose, right wing, tail and left wing, as shares of span and length. Real stands interlock, so these
# diamonds may touch, but no more than this share of one may be covered.
DIAMOND = np.array([(0, -0.5), (0.5, 0.1), (0, 0.5), (-0.5, 0.1)])
MOST_COVERED = 0.05


def _cell_under(surveys: Sequence[tuple[int, Survey]], x: float, y: float) -> tuple[int, int] | None:
    """The block at a point, and what its grid says there."""
    point = Window.covering(x, y, x + 1e-6, y + 1e-6)
    for index, survey in surveys:
        if survey.block.window.overlap(point):
            return index, survey.grid[survey.cells(point)].min()
    return None


def _row_for(job: Job, number: int, seed: int) -> np.ndarray:
    place, index = job.fixed[number]
    fleet = job.fleets[index]
    row = draw_rows(index, fleet, 1, np.random.default_rng([seed, 1, number]))
    if not fleet.length:  # one put by hand has its type's own size
        row["length"] = fleet.sizes.lengths[row["variant"]]
        row["span"] = row["length"] * fleet.sizes.aspects[row["variant"]]
    if place.placement.heading is not None:
        row["heading"] = place.placement.heading % 360
    row["scene"], row["x"], row["y"] = place.scene, place.x, place.y
    return row


def _outline(row: np.ndarray, scene: Scene) -> np.ndarray:
    x, y = row["x"][0], row["y"][0]
    axes = scene.raster.ground.frame(x, y) @ body_axes(row["heading"])[0]
    return DIAMOND * (row["span"][0], row["length"][0]) @ axes.T + (x, y)


def _crowded_out(scene: Scene, outlines: dict[int, np.ndarray], replaces: dict[int, frozenset[int]]) -> set[int]:
    """Which of a scene's placements would stand on a real aircraft, or on an earlier placement."""
    import shapely

    # A real aircraft fills about the diamond inside its box.
    real = [shapely.Polygon((one.corners + np.roll(one.corners, 1, 0)) / 2).convex_hull for one in scene.labels]
    shapes = np.array(real + [shapely.Polygon(outline) for outline in outlines.values()])
    own, other = shapely.STRtree(shapes).query(shapes[len(real) :], "intersects")
    own += len(real)
    covering = shapely.area(shapely.intersection(shapes[own], shapes[other])) > MOST_COVERED * shapely.area(shapes[own])
    covered_by = defaultdict(set)
    for index, by in zip(own[covering].tolist(), other[covering].tolist(), strict=True):
        covered_by[index].add(by)
    # A replacement that fails leaves its aircraft, which may be in the way of others, so the rest are tried again.
    failed: set[int] = set()
    while True:
        gone = {label for number, labels in replaces.items() if number not in failed for label in labels}
        standing, refused = set(range(len(real))) - gone, set()
        for index, number in enumerate(outlines, len(real)):
            if number in failed or not standing.isdisjoint(covered_by[index]):
                refused.add(number)
            else:
                standing.add(index)
        if refused & replaces.keys() == failed:
            return refused
        failed = refused & replaces.keys()


def fixed_rows(job: Job, surveys: Sequence[Survey], seed: int) -> tuple[np.ndarray, dict[int, str]]:
    """The rows, and the reason for each of `job.fixed` that has none."""
    blocks = defaultdict(list)
    for index, survey in enumerate(surveys):
        blocks[survey.block.scene].append((index, survey))
    rows, refused = {}, {}
    outlines: dict[int, dict[int, np.ndarray]] = defaultdict(dict)  # by scene
    for number, (place, _) in enumerate(job.fixed):
        rows[number] = row = _row_for(job, number, seed)
        outline = _outline(row, job.scenes[place.scene])
        under = [_cell_under(blocks[place.scene], *point) for point in [(place.x, place.y), *outline]]
        if under[0] is None or any(cell and cell[1] == NODATA for cell in under):
            refused[number] = "it would stand on nodata"
        else:
            row["block"] = under[0][0]
            outlines[place.scene][number] = outline
    for scene, own in outlines.items():
        replaces = {number: old.labels for number in own if (old := job.fixed[number][0].replaces)}
        refused |= dict.fromkeys(_crowded_out(job.scenes[scene], own, replaces), "it would stand on another aircraft")
    placed = [row for number, row in rows.items() if number not in refused]
    return np.concatenate([np.zeros(0, ROW), *placed]), dict(sorted(refused.items()))
