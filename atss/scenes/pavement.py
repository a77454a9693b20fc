"""Open pavement, found from the pixels."""

import cv2
import numpy as np

from atss.scenes.look import Levels

# Colour, as shares of a cell's brightness. Concrete and asphalt are warm or neutral, and plants are not.
MOST_GREEN_OVER_RED = 0.06
MOST_EXCESS_GREEN = 0.17  # twice green, less red and blue, which also catches dry grass
# Water and shade are bluer than this many times their red. The slack, in levels, is for noise in dark cells.
MOST_BLUE, BLUE_SLACK = 1.2, 5
# As shares of the range from the scene's black to its white.
DARKEST = 0.12  # below it lies shadow
ROUGHEST = 0.13  # between neighbouring cells; painted lines and slab joints stay under it, and a roof's edge does not


def find_pavement(rgb: np.ndarray, cell: int, levels: Levels) -> np.ndarray:
    """For each square of `cell` pixels, whether it is smooth, lit, and neither green nor blue.

    Bare soil and a large plain roof pass too: only zones can tell those from an apron.
    """
    size = (rgb.shape[1] // cell, rgb.shape[0] // cell)
    red, green, blue = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA).astype(np.float32).transpose(2, 0, 1)
    brightness = (red + green + blue) / 3 + 1
    black, white = np.mean(levels, axis=1)
    roughness = cv2.morphologyEx(brightness, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) / (white - black)
    not_green = (green - red) / brightness < MOST_GREEN_OVER_RED
    not_green &= (2 * green - red - blue) / brightness < MOST_EXCESS_GREEN
    not_blue = blue < MOST_BLUE * red + BLUE_SLACK
    lit = brightness > black + DARKEST * (white - black)
    return not_green & not_blue & lit & (roughness < ROUGHEST)
