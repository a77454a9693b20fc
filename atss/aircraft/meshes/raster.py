"""Triangles seen from straight above, with a depth buffer."""

from typing import NamedTuple

import numpy as np

from atss.kernels import kernel


class Hits(NamedTuple):
    """For each pixel."""

    triangle: np.ndarray  # the highest, or -1
    weights: np.ndarray  # of its three corners
    top: np.ndarray
    underside: np.ndarray


@kernel
def _rasterise(corners: np.ndarray, hits: tuple) -> None:
    triangle, weights, top, underside = hits
    height, width = triangle.shape
    for number in range(len(corners)):
        (x0, y0, z0), (x1, y1, z1), (x2, y2, z2) = corners[number, 0], corners[number, 1], corners[number, 2]
        area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
        if abs(area) < 1e-9:
            continue
        for row in range(max(int(min(y0, y1, y2)), 0), min(int(max(y0, y1, y2)) + 1, height)):
            for column in range(max(int(min(x0, x1, x2)), 0), min(int(max(x0, x1, x2)) + 1, width)):
                x, y = column + 0.5 - x0, row + 0.5 - y0
                second, third = (x * (y2 - y0) - y * (x2 - x0)) / area, (y * (x1 - x0) - x * (y1 - y0)) / area
                first = 1 - second - third
                if min(first, second, third) < -1e-6:
                    continue
                z, fresh = first * z0 + second * z1 + third * z2, triangle[row, column] < 0
                if fresh or z < underside[row, column]:
                    underside[row, column] = z
                if fresh or z > top[row, column]:
                    triangle[row, column], top[row, column] = number, z
                    weights[row, column, 0], weights[row, column, 1], weights[row, column, 2] = first, second, third


def rasterise(corners: np.ndarray, height: int, width: int) -> Hits:
    """`corners` are in pixels: across, down, and towards the viewer."""
    size = (height, width)
    hits = Hits(
        np.full(size, -1, np.int32),
        np.zeros((*size, 3), np.float32),
        np.zeros(size, np.float32),
        np.zeros(size, np.float32),
    )
    _rasterise(np.ascontiguousarray(corners, np.float64), tuple(hits))
    return hits
