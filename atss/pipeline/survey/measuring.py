"""All that the survey takes from a block's pixels. It is cached by their content, so a scene is measured once."""

from typing import NamedTuple

import cv2
import numpy as np
from pydantic import TypeAdapter

from atss import __version__
from atss.pipeline.job.scenes import Scene
from atss.pipeline.survey.blocks import Block
from atss.pipeline.survey.light import measure_light
from atss.pipeline.survey.neighbours import Neighbour, find_neighbours
from atss.scenes.look import Look, measure_look
from atss.scenes.pavement import classify_ground
from atss.scenes.traces import Trace, trace_of
from atss.scenes.window import Window
from atss.storage.files import cache_folder, digest, to_json, write_whole


class Measures(NamedTuple):
    has_data: list[bool]  # for each tile
    look: Look
    ambient: float | None
    neighbours: list[Neighbour]
    trace: Trace | None
    kinds: list[list[int]] | None  # of ground, for each whole cell, if that was asked for
    holes: list[list[bool]] | None  # the cells that touch nodata, if any do


STORED = TypeAdapter(Measures)


def frame_of(block: Block, scene: Scene) -> np.ndarray:
    window = block.window
    return scene.raster.ground.frame(window.x + window.width / 2, window.y + window.height / 2)


def _measure(block: Block, scene: Scene, cell: int, sorts_ground: bool) -> Measures:
    window, raster = block.window, scene.raster
    reach = Window.covering(window.x, window.y, block.tiles[-1].right, block.tiles[-1].bottom)
    pixels, valid = raster.read(reach)
    has_data = [bool(valid[tile.within(reach)].any()) for tile in block.tiles]
    rgb = raster.stretch.display(pixels)
    look = measure_look(rgb, valid)
    if look.jpeg:
        look = look._replace(jpeg=look.jpeg._replace(x=look.jpeg.x + window.x, y=look.jpeg.y + window.y))
    near = [label.window.overlap(reach) for label in scene.labels if not label.crowd]
    look, ambient = measure_light(look, rgb, valid, [box.within(reach) for box in near if box], scene.gsd)
    neighbours = find_neighbours(scene.labels, rgb, window, frame_of(block, scene), scene.gsd)
    kinds = holes = None
    if sorts_ground and min(window[2:]) >= cell:
        aircraft = np.array([(one.x, one.y, one.length / scene.gsd) for one in neighbours])
        whole_cells = rgb[: window.height // cell * cell, : window.width // cell * cell]
        kinds = classify_ground(whole_cells, cell, look.levels, aircraft).tolist()
    if not valid.all():
        grown = cv2.dilate((~valid).view(np.uint8), np.ones((cell, cell), np.uint8), anchor=(0, 0))
        holes = (grown[: window.height : cell, : window.width : cell] > 0).tolist()
    trace = trace_of(raster, rgb if reach == raster.extent else None) if window[:2] == (0, 0) else None
    return Measures(has_data, look, ambient, neighbours, trace, kinds, holes)


def measure(block: Block, scene: Scene, cell: int, sorts_ground: bool) -> Measures:
    raster = scene.raster
    key = [__version__, raster.content_key(), raster.path.name, block[1:], scene.labels, cell, sorts_ground]
    if not (cached := cache_folder("surveys") / f"{digest(to_json(key))}.json").is_file():
        write_whole(cached, to_json(_measure(block, scene, cell, sorts_ground)))
    return STORED.validate_json(cached.read_bytes())
