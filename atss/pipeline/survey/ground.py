"""Reading each block once, which also finds a corrupt scene before anything is written."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from atss.pipeline.job.load import Job
from atss.pipeline.job.scenes import Scene
from atss.pipeline.survey.blocks import Block, Tiling, blocks_of
from atss.pipeline.survey.grid import NODATA, OPEN, PREFERRED, TAKEN, Survey
from atss.pipeline.survey.light import measure_light
from atss.pipeline.survey.neighbours import find_neighbours
from atss.scenes.look import measure_look
from atss.scenes.pavement import classify_ground
from atss.scenes.traces import trace_of
from atss.scenes.window import Window

CELL_METRES, ZONE_CELL_METRES = 4.0, 1.5
TASK_PIXELS = 2**22


def survey_tasks(job: Job, tiling: Tiling) -> Iterator[Callable[[], list[Survey]]]:
    prefer_pavement = job.manifest.parking.ground == "pavement"
    group: list[tuple[Block, Scene]] = []
    pixels = 0
    for index, scene in enumerate(job.scenes):
        for block in blocks_of(index, scene.raster.extent, tiling):
            if pixels >= TASK_PIXELS:
                yield partial(_survey_all, group, prefer_pavement, tiling)
                group, pixels = [], 0
            near = [label for label in scene.labels if label.window.overlap(block.window)]
            others = [label for label in scene.others if label.window.overlap(block.window)]
            group.append((block, replace(scene, labels=near, others=others)))
            pixels += block.window.width * block.window.height
    yield partial(_survey_all, group, prefer_pavement, tiling)


def blank_scenes(job: Job, surveys: Sequence[Survey]) -> list[str]:
    with_data = {survey.block.scene for survey in surveys if survey.has_data}
    return [scene.name for index, scene in enumerate(job.scenes) if index not in with_data]


def _survey_all(work: Sequence[tuple[Block, Scene]], prefer_pavement: bool, tiling: Tiling) -> list[Survey]:
    return [_survey(block, scene, prefer_pavement, tiling) for block, scene in work]


def _survey(block: Block, scene: Scene, prefer_pavement: bool, tiling: Tiling) -> Survey:
    window, raster = block.window, scene.raster
    reach = Window.covering(window.x, window.y, block.tiles[-1].right, block.tiles[-1].bottom)
    pixels, valid = raster.read(reach)
    has_data = np.array([valid[tile.within(reach)].any() for tile in block.tiles])
    rgb = raster.stretch.display(pixels)
    look = measure_look(rgb, valid)
    if look.jpeg:
        look = look._replace(jpeg=look.jpeg._replace(x=look.jpeg.x + window.x, y=look.jpeg.y + window.y))
    near = [label.window.overlap(reach) for label in scene.labels if not label.crowd]
    boxes = [box.within(reach) for box in near if box]
    look, ambient = measure_light(look, rgb, valid, boxes, scene.gsd)
    cell = max(1, round((CELL_METRES if scene.zones is None else ZONE_CELL_METRES) / scene.gsd))
    rows, columns = window.height // cell, window.width // cell  # part cells at the edge are not used
    grid = np.full((math.ceil(window.height / cell), math.ceil(window.width / cell)), TAKEN, np.uint8)
    frame = raster.ground.frame(window.x + window.width / 2, window.y + window.height / 2)
    neighbours = find_neighbours(scene.labels, rgb, window, frame, scene.gsd)
    if scene.zones is not None or not prefer_pavement:
        grid[:rows, :columns] = PREFERRED if scene.zones is None else OPEN
    elif rows and columns:
        aircraft = np.array([(one.x, one.y, one.length / scene.gsd) for one in neighbours])
        grid[:rows, :columns] = OPEN + classify_ground(
            rgb[: rows * cell, : columns * cell], cell, look.levels, aircraft
        )
    trace = trace_of(raster, rgb if reach == raster.extent else None) if window[:2] == (0, 0) else None
    kept = has_data | tiling.keeps_blank
    found = Survey(block, look, frame, cell, grid, bool(has_data.any()), kept, trace, ambient, neighbours)
    if scene.zones is not None:
        from atss.pipeline.survey.zones import apply_zones

        found = apply_zones(found, scene.zones)
    for label in scene.labels + scene.others:
        grid[found.cells(label.window)] = TAKEN
    if not valid.all():
        holes = cv2.dilate((~valid).view(np.uint8), np.ones((cell, cell), np.uint8), anchor=(0, 0))
        grid[holes[: window.height : cell, : window.width : cell] > 0] = NODATA
    return found
