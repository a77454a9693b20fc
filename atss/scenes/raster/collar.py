"""The fill around a scene that has no nodata tag."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import rasterio

from atss.scenes.window import Window

# No sensor measures these, so they are nodata wherever they are. 0 and 255 may as well be shadow and white paint.
SENTINELS = (-9999, -32767, -32768, -99999, float(np.finfo(np.float32).min), -3.4028230607370965e38)
CORNER = 8  # pixels
MAP_SIDE = 512
LARGEST_PROBED_PNG = 2**22  # pixels; the foot of a larger one takes too long to reach, so only its top is probed
LEAST_SHARE = 0.01
MOST_VERTICES = 24  # a collar has straight edges, and glare and shadow do not


class Collar(NamedTuple):
    fill: tuple[float, ...]  # in each band
    cell: int  # pixels
    reach: np.ndarray  # the cells that it is in or beside, so that white paint elsewhere stays valid

    def covers(self, pixels: np.ndarray, window: Window) -> np.ndarray:
        rows, columns = np.arange(window.y, window.bottom), np.arange(window.x, window.right)
        near = self.reach[rows // self.cell][:, columns // self.cell]
        return near & (pixels == self.fill).all(-1) if near.any() else near


def sentinel_in(samples: np.ndarray) -> float | None:
    """Among pixels, one a row."""
    if samples.dtype.kind == "u":
        return None
    return next((float(value) for value in SENTINELS if (samples == np.float64(value)).all(1).any()), None)


def _corner_fills(dataset: Any, bands: tuple[int, ...]) -> set[tuple[float, ...]]:
    """Corners in which every band is at one end of its range."""
    dtype = np.dtype(dataset.dtypes[0])
    ends = {0, 255} | ({np.iinfo(dtype).max} if dtype.kind in "iu" else set())
    top_only = dataset.driver == "PNG" and dataset.width * dataset.height > LARGEST_PROBED_PNG
    fills = set()
    for y in (0,) if top_only else (0, dataset.height - CORNER):
        for x in (0, dataset.width - CORNER):
            # As one pixel, which a JPEG gives without being decoded in full.
            pixel = dataset.read(bands, window=rasterio.windows.Window(x, y, CORNER, CORNER), out_shape=(1, 1)).ravel()
            if ends.issuperset(pixel.tolist()):
                fills.add(tuple(pixel.tolist()))
    return fills


def find_collar(dataset: Any, bands: tuple[int, ...]) -> Collar | None:
    if min(dataset.shape) < 4 * CORNER:
        return None
    cell = -(-max(dataset.shape) // MAP_SIDE)
    shape = (-(-dataset.height // cell), -(-dataset.width // cell))
    for fill in sorted(_corner_fills(dataset, bands)):
        filled = (dataset.read(bands, out_shape=shape).transpose(1, 2, 0) == fill).all(-1)
        parts = cv2.connectedComponents(filled.view(np.uint8))[1]
        corners = parts[[0, 0, -1, -1], [0, -1, 0, -1]]
        collar = np.isin(parts, corners[corners > 0]).view(np.uint8)
        outlines = cv2.findContours(collar, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        vertices = sum(len(cv2.approxPolyDP(outline, 2, True)) for outline in outlines if cv2.contourArea(outline) > 9)
        if collar.mean() >= LEAST_SHARE and vertices <= MOST_VERTICES:
            return Collar(fill, cell, cv2.dilate(collar, np.ones((5, 5), np.uint8)).view(bool))
    return None
