"""Sunlight on a target: shading from its relief, and the shadow it casts on itself and on the ground."""

import numba
import numpy as np

from atss.aircraft.target import NORMAL_X, NORMAL_Y, TOP, UNDERSIDE


@numba.njit(cache=True, fastmath=True)
def cast_shadow(cover: np.ndarray, relief: np.ndarray, sun: tuple) -> tuple[np.ndarray, int, int]:
    """For each point of the ground, the height of the highest thing between it and the sun, or 0.

    The map is larger than the target; the two numbers are where the target's corner lies in it.
    """
    height, width = cover.shape
    run_x, run_y = -sun[0] / sun[2], -sun[1] / sun[2]  # of the shadow, for each pixel of height
    tallest = 0.0
    for row in range(height):
        for column in range(width):
            if cover[row, column] > 0.5:
                tallest = max(tallest, relief[row, column, TOP])
    extra_x, extra_y = 2 * int(abs(run_x) * tallest / 2 + 1), 2 * int(abs(run_y) * tallest / 2 + 1)
    left, top = extra_x if run_x < 0 else 0, extra_y if run_y < 0 else 0
    blockers = np.zeros((height + extra_y + 2, width + extra_x + 2), np.float32)
    rise = 1 / max(abs(run_x), abs(run_y), 1e-3)  # that moves the shadow one pixel
    for row in range(height):
        for column in range(width):
            if cover[row, column] <= 0.5:
                continue
            z, lowest = relief[row, column, TOP], max(relief[row, column, UNDERSIDE] - rise, 0.0)
            while z > lowest:
                x, y = int(column + left + 0.5 + run_x * z), int(row + top + 0.5 + run_y * z)
                blockers[y, x] = max(blockers[y, x], z)
                z -= rise
    return blockers, left, top


@numba.njit(cache=True, fastmath=True)
def shade(target: tuple, shadow: tuple, sun: tuple, ambient: float, strength: float, tone: np.ndarray) -> np.ndarray:
    """Lit colour times cover, with the cover as a fourth channel.

    A level surface in the sun keeps its colour. `tone` has three rows, for red, green and blue: the black
    that the colours come with, and the gain and the black that they are to have.
    """
    colour, cover, relief = target
    blockers, left, top = shadow
    height, width = cover.shape
    run_x, run_y = -sun[0] / sun[2], -sun[1] / sun[2]
    slack = 1.5 + 1.5 / max(np.hypot(run_x, run_y), 0.2)  # or a curved skin would shadow itself
    lit = np.zeros((height, width, 4), np.float32)
    for row in range(height):
        for column in range(width):
            alpha = cover[row, column]
            if alpha == 0:
                continue
            x, y, z = relief[row, column, NORMAL_X], relief[row, column, NORMAL_Y], relief[row, column, TOP]
            up = np.sqrt(max(1 - x * x - y * y, 0.0))
            direct = max(x * sun[0] + y * sun[1] + up * sun[2], 0.0) / sun[2]
            if (
                alpha > 0.5
                and blockers[int(row + top + 0.5 + run_y * z), int(column + left + 0.5 + run_x * z)] > z + slack
            ):
                direct = 0.0
            # Light adds linearly, and pixel values go about as its square root.
            light = np.sqrt(ambient * (0.7 + 0.3 * up) + (1 - ambient) * min(direct, 1.6))
            light = 1 + strength * (light - 1)
            for channel in range(3):
                level = (colour[row, column, channel] - tone[0, channel]) * light * tone[1, channel] + tone[2, channel]
                lit[row, column, channel] = level * alpha
            lit[row, column, 3] = alpha
    return lit
