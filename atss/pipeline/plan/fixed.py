"""Rows for the exact placements that can stand where they were put."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from atss.pipeline.job.load import Job
from atss.pipeline.plan.table import ROW, draw_rows
from atss.pipeline.survey.grid import NODATA, Survey
from atss.scenes.ground import body_axes
from atss.scenes.window import Window

# Nose, right wing, tail and left wing, as shares of span and length. Real stands interlock, so these
# diamonds may touch, but no more than this share of one may be covered.
DIAMOND = np.array([(0, -0.5), (0.5, 0.1), (0, 0.5), (-0.5, 0.1)])
MOST_COVERED = 0.05


def _cell_under(surveys: Sequence[tuple[int, Survey]], x: float, y: float) -> tuple[int, int] | None:
    point = Window.covering(x, y, x + 1e-6, y + 1e-6)
    for index, survey in surveys:
        if survey.block.window.overlap(point):
            return index, survey.grid[survey.cells(point)].min()
    return None


def fixed_rows(job: Job, surveys: Sequence[Survey], seed: int) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """The rows, and each refused placement with its reason."""
    rows, refused = [np.zeros(0, ROW)], []
    if not job.fixed:
        return rows[0], []
    import shapely

    by_scene, standing = defaultdict(list), {}
    for index, survey in enumerate(surveys):
        by_scene[survey.block.scene].append((index, survey))
    for number, (fixed, fleet) in enumerate(job.fixed):
        row = draw_rows(fleet, job.fleets[fleet], 1, np.random.default_rng([seed, 1, number]))
        if not job.fleets[fleet].length:  # one put by hand has its type's own size
            row["length"] = job.fleets[fleet].sizes.lengths[row["variant"]]
            row["span"] = row["length"] * job.fleets[fleet].sizes.aspects[row["variant"]]
        if fixed.placement.heading is not None:
            row["heading"] = fixed.placement.heading % 360
        scene = job.scenes[fixed.scene]
        axes = scene.raster.ground.frame(fixed.x, fixed.y) @ body_axes(row["heading"])[0]
        outline = DIAMOND * (row["span"][0], row["length"][0]) @ axes.T + (fixed.x, fixed.y)
        under = [_cell_under(by_scene[fixed.scene], *point) for point in [(fixed.x, fixed.y), *outline]]
        if fixed.scene not in standing:  # a real aircraft fills about the diamond inside its box
            middles = [(label.corners + np.roll(label.corners, 1, 0)) / 2 for label in scene.labels]
            standing[fixed.scene] = [shapely.Polygon(points).convex_hull for points in middles]
        shape = shapely.Polygon(outline)
        if under[0] is None or any(cell and cell[1] == NODATA for cell in under):
            refused.append((fixed.where, "it would stand on nodata"))
        elif (shapely.area(shapely.intersection(shape, standing[fixed.scene])) > MOST_COVERED * shape.area).any():
            refused.append((fixed.where, "it would stand on another aircraft"))
        else:
            standing[fixed.scene].append(shape)
            row["scene"], row["block"], row["x"], row["y"] = fixed.scene, under[0][0], fixed.x, fixed.y
            rows.append(row)
    return np.concatenate(rows), refused
