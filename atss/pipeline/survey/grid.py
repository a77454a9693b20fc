"""What the survey finds in a block: a grid of what its ground allows, and how the sensor saw it."""

import math
from dataclasses import dataclass, field

import numpy as np

from atss.pipeline.survey.blocks import Block
from atss.pipeline.survey.neighbours import Neighbour
from atss.scenes.look import Look
from atss.scenes.traces import Trace
from atss.scenes.window import Window

# From OPEN up, an aircraft could stand there, and the kinds are those of `classify_ground`. With zones, PREFERRED is
# their area and OPEN is the rest.
NODATA, TAKEN, OPEN, PLAIN, FIELD, PAVEMENT, PREFERRED = range(7)
EITHER_WAY, ONE_WAY, ANY_WAY = 1, 2, 3  # how an aircraft may face on a line, a stand's lead-in, and a stand's point


@dataclass(frozen=True)
class Survey:
    block: Block
    look: Look
    frame: np.ndarray  # metres to pixels, at the centre
    cell: int  # pixels
    grid: np.ndarray
    has_data: bool
    kept: np.ndarray  # for each tile, whether it is worth writing
    trace: Trace | None  # of the whole scene, on its first block
    ambient: float | None = None  # the sky's share of the light, where the shadows show it
    neighbours: list[Neighbour] = field(default_factory=list)  # the real aircraft
    axes: np.ndarray | None = None  # for each cell of a zone, the heading of that zone's long side
    line_spots: np.ndarray | None = None  # x, y, heading and way of facing, on the zones' lines and points

    def cells(self, window: Window) -> tuple[slice, slice]:
        """The cells that a window of the scene touches."""
        left, top = window.x - self.block.window.x, window.y - self.block.window.y
        rows = slice(max(top // self.cell, 0), max(math.ceil((top + window.height) / self.cell), 0))
        return rows, slice(max(left // self.cell, 0), max(math.ceil((left + window.width) / self.cell), 0))
