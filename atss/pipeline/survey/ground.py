"""Reading each block once, which also finds a corrupt scene before anything is written."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from atss.manifest import Parking
from atss.pipeline.job.load import Job
from atss.pipeline.job.scenes import Scene
from atss.pipeline.survey.blocks import Block, Tiling, blocks_of
from atss.pipeline.survey.grid import NODATA, OPEN, PREFERRED, TAKEN, Survey
from atss.pipeline.survey.measuring import frame_of, measure
from atss.scenes.window import Window

CELL_METRES, ZONE_CELL_METRES = 4.0, 1.5
TASK_PIXELS = 2**22


def survey_tasks(job: Job, tiling: Tiling) -> Iterator[Callable[[], list[Survey]]]:
    parking = job.manifest.parking
    group: list[tuple[Block, Scene]] = []
    pixels = 0
    for index, scene in enumerate(job.scenes):
        for block in blocks_of(index, scene.raster.extent, tiling):
            if pixels >= TASK_PIXELS:
                yield partial(_survey_all, group, parking, tiling)
                group, pixels = [], 0
            near = [label for label in scene.labels if label.window.overlap(block.window)]
            others = [label for label in scene.others if label.window.overlap(block.window)]
            group.append((block, replace(scene, labels=near, others=others)))
            pixels += block.window.width * block.window.height
    yield partial(_survey_all, group, parking, tiling)


def blank_scenes(job: Job, surveys: Sequence[Survey]) -> list[str]:
    with_data = {survey.block.scene for survey in surveys if survey.has_data}
    return [scene.name for index, scene in enumerate(job.scenes) if index not in with_data]


def _survey_all(work: Sequence[tuple[Block, Scene]], parking: Parking, tiling: Tiling) -> list[Survey]:
    return [_survey(block, scene, parking, tiling) for block, scene in work]


def _take_seams(survey: Survey) -> None:
    """No aircraft crosses a block's own edge in any case."""
    window = survey.block.window
    for tile in survey.block.tiles:
        for x in {tile.x, tile.right} - {window.x, window.right}:
            survey.grid[survey.cells(Window(x, tile.y, 1, tile.height))] = TAKEN
        for y in {tile.y, tile.bottom} - {window.y, window.bottom}:
            survey.grid[survey.cells(Window(tile.x, y, tile.width, 1))] = TAKEN


def _survey(block: Block, scene: Scene, parking: Parking, tiling: Tiling) -> Survey:
    window, sorts_ground = block.window, parking.ground == "pavement" and scene.zones is None
    cell = max(1, round((CELL_METRES if scene.zones is None else ZONE_CELL_METRES) / scene.gsd))
    has_data, look, ambient, neighbours, trace, kinds, holes = measure(block, scene, cell, sorts_ground)
    rows, columns = window.height // cell, window.width // cell  # part cells at the edge are not used
    grid = np.full((math.ceil(window.height / cell), math.ceil(window.width / cell)), TAKEN, np.uint8)
    if not sorts_ground:
        grid[:rows, :columns] = PREFERRED if scene.zones is None else OPEN
    elif kinds:
        grid[:rows, :columns] = OPEN + np.array(kinds)
    kept = np.array(has_data) | tiling.are_pieces
    found = Survey(block, look, frame_of(block, scene), cell, grid, any(has_data), kept, trace, ambient, neighbours)
    if scene.zones is not None:
        from atss.pipeline.survey.zones import apply_zones

        found = apply_zones(found, scene.zones)
    for label in scene.labels + scene.others:
        grid[found.cells(label.window)] = TAKEN
    if not (parking.across_tiles or tiling.are_pieces):
        _take_seams(found)
    if holes:
        grid[np.array(holes)] = NODATA
    return found
