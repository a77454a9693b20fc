"""Open pavement, found from the pixels."""

import cv2
import numpy as np

from atss.scenes.look import Levels


def find_pavement(rgb: np.ndarray, cell: int, levels: Levels) -> np.ndarray:
    """For each square of `cell` pixels, whether it is smooth, lit, and neither green nor blue.

    Bare soil and a large plain roof pass too: only zones can tell those from an apron.
    """
    size = (rgb.shape[1] // cell, rgb.shape[0] // cell)
    red, green, blue = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA).astype(np.float32).transpose(2, 0, 1)
    brightness = (red + green + blue) / 3 + 1
    black, white = np.mean(levels, axis=1)
    roughness = cv2.morphologyEx(brightness, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) / (white - black)
    grey = ((green - red) / brightness < 0.06) & ((2 * green - red - blue) / brightness < 0.17) & (blue < 1.2 * red + 5)
    return grey & (brightness > black + 0.12 * (white - black)) & (roughness < 0.13)
