"""Poisson blending on a rectangle, by sine transforms as matrix products. Any depth, any number of bands."""

from functools import cache

import numpy as np

from atss.kernels import f32, kernel, unsigned

GRID = 36  # cells across the membrane, which depends only on the ground at the region's edge and is smooth inside


@cache
def _sines(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvectors (an orthogonal, symmetric matrix) and eigenvalues of the second difference."""
    angles = np.pi * np.arange(1, size + 1) / (size + 1)
    vectors = np.sqrt(2 / (size + 1)) * np.sin(np.outer(np.arange(1, size + 1), angles))
    return vectors.astype(np.float32), (2 * np.cos(angles) - 2).astype(np.float32)


def solve(laplacian: np.ndarray) -> np.ndarray:
    """The fields, zero just outside the rectangle, that have these Laplacians. Leading axes are a batch."""
    (rows, row_values), (columns, column_values) = map(_sines, laplacian.shape[-2:])
    return rows @ (rows @ laplacian @ columns / (row_values[:, None] + column_values)) @ columns


@kernel
def _divergence(field: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Of a field's gradients within `region`, for all but the outermost cells."""
    found = np.zeros((len(field), region.shape[0] - 2, region.shape[1] - 2), np.float32)
    for row in range(found.shape[1]):
        for column in range(found.shape[2]):
            if region[row + 1, column + 1]:
                for down, across in ((0, 1), (2, 1), (1, 0), (1, 2)):
                    y, x = unsigned(row + down), unsigned(column + across)
                    for band in range(len(field) * region[y, x]):
                        found[band, row, column] += field[band, y, x] - field[band, row + 1, column + 1]
    return found


def membrane(difference: np.ndarray, region: np.ndarray) -> np.ndarray:
    """What to add to a source so that it meets the ground, given source minus ground as (band, row, column).

    The blend keeps the source's gradients within `region`, and the ground's outside it.
    """
    change = -difference
    change[..., 1:-1, 1:-1] += solve(_divergence(difference, region))
    return change


@kernel
def _coarsen(colour: np.ndarray, ground: tuple, surround: tuple) -> tuple[np.ndarray, np.ndarray]:
    """Surround minus ground on the coarse grid, and the cells on and beside the aircraft."""
    bare, valid, left, top = ground
    height, width, bands = colour.shape[0], colour.shape[1], len(surround)
    rows, columns = min(height, GRID), min(width, GRID)
    difference, region = np.zeros((bands, rows, columns), np.float32), np.zeros((rows, columns), np.bool_)
    for row in range(rows):
        for column in range(columns):
            if colour[unsigned((row + 0.5) * height / rows), unsigned((column + 0.5) * width / columns), bands] > 0.004:
                for y in range(max(row - 1, 0), min(row + 2, rows)):
                    for x in range(max(column - 1, 0), min(column + 2, columns)):
                        region[unsigned(y), unsigned(x)] = True
    for row in range(rows):
        for column in range(columns):
            for down, across in ((0.25, 0.25), (0.25, 0.75), (0.75, 0.25), (0.75, 0.75)):
                y, x = (
                    unsigned(top + int((row + down) * height / rows)),
                    unsigned(left + int((column + across) * width / columns)),
                )
                if valid[y, x]:
                    for band in range(bands):
                        difference[band, row, column] += f32(0.25) * (f32(surround[band]) - f32(bare[y, x, band]))
    return difference, region


@kernel
def _add_under(colour: np.ndarray, change: np.ndarray) -> None:
    bands, rows, columns = change.shape
    step = f32(columns / colour.shape[1])
    for row in range(colour.shape[0]):
        down = min(max((row + 0.5) * rows / colour.shape[0] - 0.5, 0), rows - 1.001)
        y, lower = unsigned(down), f32(down % 1)
        line = change[:, y] * (f32(1) - lower) + change[:, y + unsigned(1)] * lower
        for column in range(colour.shape[1]):
            cover = colour[row, column, bands]
            if cover > 0:
                across = min(max((f32(column) + f32(0.5)) * step - f32(0.5), f32(0)), f32(columns - 1.001))
                x, further = unsigned(np.int32(across)), across - np.floor(across)
                for band in range(bands):
                    colour[row, column, band] += cover * (
                        line[band, x] + further * (line[band, x + unsigned(1)] - line[band, x])
                    )


def blend(colour: np.ndarray, ground: tuple, surround: tuple[float, ...]) -> None:
    """Correct a sprite's colour for the `surround` that it was seen on not being this `ground`.

    The correction goes under the aircraft only, so the ground around it keeps its values and has no halo.
    `ground` is pixels, where they are valid, and the sprite's left and top in them.
    """
    _add_under(colour, membrane(*_coarsen(colour, ground, surround)))
