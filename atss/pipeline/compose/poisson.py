"""Poisson blending on a rectangle, by sine transforms as matrix products. Any depth, any number of bands."""

from functools import cache

import numpy as np

from atss.kernels import channel, f32, kernel, unsigned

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
    inside = region.astype(np.float32)
    for band in range(len(field)):
        for row in range(found.shape[1]):
            above, here, below = field[band, row], field[band, row + 1], field[band, row + 2]
            for x in range(1, found.shape[2] + 1):
                across = inside[row + 1, x - 1] * (here[x - 1] - here[x]) + inside[row + 1, x + 1] * (
                    here[x + 1] - here[x]
                )
                down = inside[row, x] * (above[x] - here[x]) + inside[row + 2, x] * (below[x] - here[x])
                found[band, row, x - 1] = inside[row + 1, x] * (across + down)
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
    # The pixels at a quarter, a half and three quarters of each cell.
    downs = ((np.arange(4 * rows) / 4) * height / rows).astype(np.uint64).reshape(rows, 4)
    acrosses = ((np.arange(4 * columns) / 4) * width / columns).astype(np.uint64).reshape(columns, 4)
    values, known = bare.reshape(-1), valid.reshape(-1)
    for row in range(rows):
        for column in range(columns):
            if colour[downs[row, 2], acrosses[column, 2], bands] > 0.004:
                for y in range(max(row - 1, 0), min(row + 2, rows)):
                    for x in range(max(column - 1, 0), min(column + 2, columns)):
                        region[unsigned(y), unsigned(x)] = True
    for row in range(rows):
        for down in (1, 3):
            start = unsigned((top + np.int64(downs[row, down])) * valid.shape[1] + left)
            for column in range(columns):
                one, other = start + acrosses[column, 1], start + acrosses[column, 3]
                first, second = f32(0.25) * f32(known[one]), f32(0.25) * f32(known[other])
                for band in range(bands):
                    wanted = f32(surround[band])
                    difference[band, row, column] += (
                        first * (wanted - f32(values[channel(one, bands, band)])) if first else f32(0)
                    ) + (second * (wanted - f32(values[channel(other, bands, band)])) if second else f32(0))
    return difference, region


@kernel
def _add_under(colour: np.ndarray, change: np.ndarray, surround: tuple) -> None:
    bands, (_, rows, columns), (height, width, _) = len(surround), change.shape, colour.shape
    across = np.clip((np.arange(width) + 0.5) * columns / width - 0.5, 0, columns - 1.001)
    lefts, furthers = across.astype(np.uint64), (across % 1).astype(np.float32)
    line, values = np.empty((bands, columns), np.float32), colour.reshape(height, -1)
    for row in range(height):
        down = min(max((row + 0.5) * rows / height - 0.5, 0), rows - 1.001)
        y, lower = unsigned(down), f32(down - np.floor(down))
        for band in range(bands):
            for x in range(columns):
                line[band, x] = change[band, y, x] + lower * (change[band, y + unsigned(1), x] - change[band, y, x])
        for column in range(width):
            cover = values[row, channel(column, bands + 1, bands)]
            if cover > 0:
                left = lefts[column]
                for band in range(bands):
                    added = line[band, left] + furthers[column] * (line[band, left + unsigned(1)] - line[band, left])
                    values[row, channel(column, bands + 1, band)] += cover * added


def blend(colour: np.ndarray, ground: tuple, surround: tuple[float, ...]) -> None:
    """Correct a sprite's colour for the `surround` that it was seen on not being this `ground`.

    The correction goes under the aircraft only, so the ground around it keeps its values and has no halo.
    `ground` is pixels, where they are valid, and the sprite's left and top in them.
    """
    _add_under(colour, membrane(*_coarsen(colour, ground, surround)), surround)
