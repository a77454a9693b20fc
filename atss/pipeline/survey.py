"""One look at each block before planning: what its ground allows, and how the sensor saw it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from atss.pipeline.inputs import Scene
from atss.pipeline.tiling import Block
from atss.scenes.look import Look, measure_look
from atss.scenes.pavement import find_pavement
from atss.scenes.window import Window

NODATA, TAKEN, OPEN, PREFERRED = range(4)  # PREFERRED is a zone's area, or pavement where there are no zones
CELL_METRES, ZONE_CELL_METRES = 4.0, 1.5


@dataclass(frozen=True)
class Survey:
    block: Block
    look: Look
    frame: np.ndarray  # metres to pixels, at the centre
    cell: int  # pixels
    grid: np.ndarray
    has_data: np.ndarray  # for each tile
    axes: np.ndarray | None = None  # for each cell of a zone, the heading of that zone's long side
    line_spots: np.ndarray | None = None  # x, y and heading along the zones' lines

    def cells(self, window: Window) -> tuple[slice, slice]:
        """The cells that a window of the scene touches."""
        left, top = window.x - self.block.window.x, window.y - self.block.window.y
        rows = slice(max(top // self.cell, 0), max(math.ceil((top + window.height) / self.cell), 0))
        return rows, slice(max(left // self.cell, 0), max(math.ceil((left + window.width) / self.cell), 0))


def survey_blocks(work: Sequence[tuple[Block, Scene]], prefer_pavement: bool) -> list[Survey]:
    return [_survey(block, scene, prefer_pavement) for block, scene in work]


def _survey(block: Block, scene: Scene, prefer_pavement: bool) -> Survey:
    window, raster = block.window, scene.raster
    reach = Window.covering(window.x, window.y, block.tiles[-1].right, block.tiles[-1].bottom)
    pixels, valid = raster.read(reach)
    has_data = np.array([valid[tile.within(reach)].any() for tile in block.tiles])
    rgb = raster.stretch.display(pixels)
    look = measure_look(rgb, valid)
    cell = max(1, round((CELL_METRES if scene.zones is None else ZONE_CELL_METRES) / scene.gsd))
    rows, columns = window.height // cell, window.width // cell  # part cells at the edge are not used
    grid = np.full((math.ceil(window.height / cell), math.ceil(window.width / cell)), TAKEN, np.uint8)
    if rows and columns:
        whole = np.s_[: rows * cell, : columns * cell]
        paved = scene.zones is None and (not prefer_pavement or find_pavement(rgb[whole], cell, look.levels))
        grid[:rows, :columns] = np.where(paved, PREFERRED, OPEN)
    frame = raster.ground.frame(window.x + window.width / 2, window.y + window.height / 2)
    found = Survey(block, look, frame, cell, grid, has_data)
    if scene.zones is not None:
        from atss.pipeline.zoning import apply_zones

        found = apply_zones(found, scene.zones)
    for label in scene.labels:
        grid[found.cells(label.window)] = TAKEN
    if not valid.all():
        holes = cv2.dilate((~valid).view(np.uint8), np.ones((cell, cell), np.uint8), anchor=(0, 0))
        grid[holes[: window.height : cell, : window.width : cell] > 0] = NODATA
    return found
