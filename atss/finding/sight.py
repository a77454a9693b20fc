"""A scene as a detector sees it: 8-bit RGB in square pixels, at no more detail than it can use."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from atss.errors import AtssError
from atss.pictures import resize
from atss.scenes.radiometry import displayed
from atss.scenes.raster import Raster
from atss.scenes.window import Window

DETAIL = 2.5  # times the detector's resolution, which is kept for close looks
MARGIN = 96  # of the detector's pixels, around a core: room for a close look at the largest aircraft
STRIP_PIXELS = 2**24  # of the scene's, read at a time
SQUARE_ENOUGH = 0.02


@dataclass(frozen=True)
class Sight:
    raster: Raster
    steps: tuple[float, float]  # metres per pixel of the scene, along x and y
    gsd: float  # the detector's

    @classmethod
    def of(cls, raster: Raster, gsd: float) -> Sight:
        if not raster.ground.has_scale:
            raise AtssError(f"{raster.path} has no georeference: give --gsd in metres per pixel")
        frame = raster.ground.frame(raster.width / 2, raster.height / 2)
        across, down = np.linalg.norm(np.linalg.inv(frame), axis=0).tolist()
        return cls(raster, (across, down), gsd)

    @property
    def metres(self) -> float:
        """Per pixel of what `read` gives."""
        return max(min(self.steps), self.gsd / DETAIL)

    @property
    def zoom(self) -> float:
        """From what `read` gives to the detector's resolution."""
        return self.metres / self.gsd

    def pieces(self, side: int) -> Iterator[tuple[Window, Window]]:
        """Equal cores of up to `side` of the detector's pixels that cover the scene once, each with its margin."""
        extent = self.raster.extent
        counts = np.ceil(np.multiply(extent[2:], self.steps) / self.gsd / side - 1e-3).clip(1).astype(int).tolist()
        lefts, tops = (
            [pixels * number // count for number in range(count + 1)]
            for pixels, count in zip(extent[2:], counts, strict=True)
        )
        margin = math.ceil(MARGIN * self.gsd / min(self.steps))
        for top, bottom in pairwise(tops):
            for left, right in pairwise(lefts):
                core = Window.covering(left, top, right, bottom)
                yield core, core.grown(margin).overlap(extent) or extent

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The picture, black where there is no data, and its pixels to each of the scene's, along x and y."""
        scale = np.divide(self.steps, self.metres)
        if np.allclose(scale, 1, atol=SQUARE_ENOUGH):
            return displayed(self.raster.stretch, *self.raster.read(window)), np.ones(2)
        width, height = np.maximum(np.rint(scale * window[2:]), 1).astype(int).tolist()
        strips, rows = [], max(STRIP_PIXELS // window.width, 1)
        for top in range(window.y, window.bottom, rows):  # narrowed a strip at a time, since drones see centimetres
            strip = Window(window.x, top, window.width, min(rows, window.bottom - top))
            strips.append(resize(displayed(self.raster.stretch, *self.raster.read(strip)), width, strip.height))
        method = cv2.INTER_AREA if height < window.height else cv2.INTER_LINEAR
        picture = cv2.resize(np.concatenate(strips), (width, height), interpolation=method)
        return picture, np.array([width / window.width, height / window.height])
