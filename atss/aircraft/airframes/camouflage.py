"""Patterns of several colours, laid over a coat of the first."""

from collections.abc import Sequence

import cv2
import numpy as np

from atss.aircraft.paint import Colour

PATCHES = (4, 8)  # fewest and most along an aircraft


def camouflage(colour: np.ndarray, cover: np.ndarray, colours: Sequence[Colour], angular: bool, seed: int) -> None:
    """In place. It multiplies, so glass stays dark and what is drawn on the skin still shows."""
    rng, (height, width) = np.random.default_rng(seed), cover.shape
    rows, columns = np.nonzero(cover)
    patch = max(height, width) / rng.uniform(*PATCHES)
    grid = (int(height / patch) + 3, int(width / patch) + 3)
    if angular:  # the cells around scattered points
        points = rng.uniform(0, (height, width), (2 * grid[0] * grid[1], 2))
        seeds = np.ones((height, width), np.uint8)
        seeds[tuple(points.astype(int).T)] = 0
        cells = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1]
        chosen = rng.integers(len(colours), size=len(points) + 1)[cells.astype(int)[rows, columns]]
    else:  # the bands between a smooth field's contours, in equal shares
        field = cv2.resize(rng.random(grid, np.float32), (width, height), interpolation=cv2.INTER_CUBIC)[rows, columns]
        levels = np.sort(field)[len(field) * np.arange(1, len(colours)) // len(colours)]
        chosen = np.searchsorted(levels, field)
    tones = np.maximum(np.array(colours, np.float32), 1)
    colour[rows, columns] = np.minimum(colour[rows, columns] * (tones / tones[0])[chosen], 255)
