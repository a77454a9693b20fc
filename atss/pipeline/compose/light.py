"""Sunlight on a target: shading from its relief, and the shadow it casts on itself and on the ground.

Both results are `shrink` times coarser than the target, whose heights are in its own pixels.
"""

import numpy as np

from atss.aircraft.target import NORMAL_X, NORMAL_Y, TOP, UNDERSIDE
from atss.kernels import f32, kernel, unsigned


@kernel
def _columns(cover: np.ndarray, relief: np.ndarray, shrink: int) -> np.ndarray:
    """Row, column, top and underside of each coarse pixel that is at least half covered."""
    height, width = -(-cover.shape[0] // shrink), -(-cover.shape[1] // shrink)
    found, count, scale = np.empty((height * width, 4), np.float32), 0, f32(1 / shrink)
    band = np.empty((width, 3), np.float32)
    for coarse_row in range(height):
        band[:] = 0
        for row in range(coarse_row * shrink, min((coarse_row + 1) * shrink, cover.shape[0])):
            for column in range(cover.shape[1]):
                if cover[unsigned(row), column] > 0.5:
                    at, here = unsigned(column * scale + f32(1e-3)), unsigned(row)
                    band[at, 0] += 1
                    band[at, 1] = max(band[at, 1], relief[here, column, TOP])
                    band[at, 2] += relief[here, column, UNDERSIDE]
        for column in range(width):
            if 2 * band[column, 0] >= shrink * shrink:
                found[count, 0], found[count, 1] = coarse_row, column
                found[count, 2], found[count, 3] = band[column, 1] * scale, band[column, 2] / band[column, 0] * scale
                count += 1
    return found[:count]


@kernel
def cast_shadow(cover: np.ndarray, relief: np.ndarray, sun: tuple, shrink: int) -> tuple[np.ndarray, int, int]:
    """For each point of the ground, the height of the highest thing between it and the sun, or 0.

    The map is larger than the target; the two numbers are where the target's corner lies in it.
    """
    columns, tallest = _columns(cover, relief, shrink), f32(0)
    for number in range(len(columns)):
        tallest = max(tallest, columns[number, 2])
    run_x, run_y = f32(-sun[0] / sun[2]), f32(-sun[1] / sun[2])  # of the shadow, for each pixel of height
    extra_x, extra_y = int(abs(run_x) * tallest) + 2, int(abs(run_y) * tallest) + 2
    left, top = extra_x if run_x < 0 else 0, extra_y if run_y < 0 else 0
    blockers = np.zeros((cover.shape[0] // shrink + extra_y + 2, cover.shape[1] // shrink + extra_x + 2), np.float32)
    rise = f32(1 / max(abs(run_x), abs(run_y), 1e-3))  # that moves the shadow one pixel
    for number in range(len(columns)):
        down, across = columns[number, 0] + f32(top + 0.5), columns[number, 1] + f32(left + 0.5)
        z, lowest = columns[number, 2], max(columns[number, 3] - rise, f32(0))
        while z > lowest:
            x, y = unsigned(np.int32(across + run_x * z)), unsigned(np.int32(down + run_y * z))
            blockers[y, x] = max(blockers[y, x], z)
            z -= rise
    return blockers, left, top


@kernel
def shade(target: tuple, shadow: tuple, light: tuple, tone: tuple, shrink: int) -> tuple[np.ndarray, np.ndarray]:
    """Lit colour times cover, with the cover as a fourth channel, and the aircraft's own mask.

    A level surface in the sun keeps its colour. `tone` has three parts, each for red, green and blue: the
    black that the colours come with, and the gain and the black that they are to have.
    """
    colour, mask, cover, relief = target
    blockers, left, top = shadow
    sun_x, sun_y, ambient, strength = f32(light[0] / light[2]), f32(light[1] / light[2]), f32(light[3]), f32(light[4])
    old_black, gain, black = tone
    scale = f32(1 / shrink)
    slack = f32((1.5 + 1.5 / max(np.hypot(sun_x, sun_y), 0.2)) * (0.5 + 0.5 * scale))  # or a curve would shadow itself
    height, width = -(-cover.shape[0] // shrink), -(-cover.shape[1] // shrink)
    lit, coverage = np.zeros((height, width, 4), np.float32), np.zeros((height, width), np.float32)
    for row in range(cover.shape[0]):
        to_row = unsigned(row // shrink)
        for column in range(cover.shape[1]):
            alpha = cover[row, column]
            if alpha == 0:
                continue
            to_column = unsigned(np.int32(f32(column) * scale + f32(1e-3)))
            x, y, z = relief[row, column, NORMAL_X], relief[row, column, NORMAL_Y], relief[row, column, TOP] * scale
            up = np.sqrt(max(f32(1) - x * x - y * y, f32(0)))
            direct = min(max(x * sun_x + y * sun_y + up, f32(0)), f32(1.6))
            down, across = f32(to_row + top + 0.5) - sun_y * z, f32(to_column + left + 0.5) - sun_x * z
            if alpha > 0.5 and 0 <= down < blockers.shape[0] and 0 <= across < blockers.shape[1]:
                direct *= f32(blockers[unsigned(np.int32(down)), unsigned(np.int32(across))] <= z + slack)
            # Light adds linearly, and pixel values go about as its square root.
            level = np.sqrt(ambient * (f32(0.7) + f32(0.3) * up) + (f32(1) - ambient) * direct)
            level, weight = f32(1) + strength * (level - f32(1)), alpha * scale * scale
            for band in range(3):
                own = (colour[row, column, band] - f32(old_black[band])) * f32(gain[band])
                lit[to_row, to_column, band] += (own * level + f32(black[band])) * weight
            lit[to_row, to_column, 3] += weight
            coverage[to_row, to_column] += mask[row, column] * scale * scale
    return lit, coverage
