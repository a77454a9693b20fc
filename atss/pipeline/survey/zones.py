"""Zones laid onto a survey's grid."""

from dataclasses import replace

import numpy as np
import shapely
from rasterio import Affine
from rasterio.features import rasterize

from atss.pipeline.survey.grid import ANY_WAY, EITHER_WAY, ONE_WAY, OPEN, PREFERRED, TAKEN, Survey
from atss.scenes.ground import heading_of
from atss.scenes.zones import Zones


def apply_zones(survey: Survey, zones: Zones) -> Survey:
    window, cell, grid = survey.block.window, survey.cell, survey.grid
    transform = Affine(cell, 0, window.x, 0, cell, window.y)
    bounds = shapely.box(window.x, window.y, window.right, window.bottom)
    axes = np.full(grid.shape, np.nan, np.float32)
    if areas := [area for area in zones.areas if area.intersects(bounds)]:
        sides = [np.diff(shapely.get_coordinates(shapely.oriented_envelope(area))[:3], axis=0) for area in areas]
        headings = heading_of(np.array([max(pair, key=np.linalg.norm) for pair in sides]), survey.frame)
        rasterize(zip(areas, headings, strict=True), out=axes, transform=transform)
        edge = rasterize([shapely.union_all(areas).boundary], grid.shape, transform=transform, all_touched=True)
        grid[np.isfinite(axes) & (edge == 0) & (grid == OPEN)] = PREFERRED
    if obstacles := [shape for shape in zones.obstacles if shape.intersects(bounds)]:
        rasterize(obstacles, out=grid, default_value=TAKEN, transform=transform, all_touched=True)
    spots = [np.zeros((0, 4))]
    for lines, facing in ((zones.lines, EITHER_WAY), (zones.lead_ins, ONE_WAY)):
        for line in shapely.get_parts([shapely.clip_by_rect(line, *bounds.bounds) for line in lines]):
            if line.length:
                points = shapely.get_coordinates(shapely.segmentize(shapely.remove_repeated_points(line), cell))
                headings = heading_of(np.diff(points, axis=0), survey.frame)
                spots.append(np.c_[(points[1:] + points[:-1]) / 2, headings, np.full(len(headings), facing)])
    spots += [np.array([(stand.x, stand.y, 0, ANY_WAY)]) for stand in zones.stands if window.holds(stand.x, stand.y)]
    return replace(survey, axes=axes.astype(np.float16), line_spots=np.concatenate(spots))
