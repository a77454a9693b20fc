"""Poisson blending on a rectangle, by sine transforms as matrix products. Any depth, any number of bands."""

from functools import cache

import numpy as np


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


def membrane(difference: np.ndarray, region: np.ndarray) -> np.ndarray:
    """What to add to a source so that it meets the ground, given source minus ground as (band, row, column).

    The blend keeps the source's gradients within `region`, and the ground's outside it.
    """
    across = np.diff(difference, axis=-1) * (region[..., 1:] & region[..., :-1])
    down = np.diff(difference, axis=-2) * (region[..., 1:, :] & region[..., :-1, :])
    change = np.zeros_like(difference)
    change[..., 1:-1, 1:-1] = solve(np.diff(across[..., 1:-1, :], axis=-1) + np.diff(down[..., 1:-1], axis=-2))
    return change - difference
