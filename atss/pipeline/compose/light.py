"""Sunlight on a target: shading from its relief, and the shadow it casts on itself and on the ground.

Both results are `shrink` times coarser than the target, whose heights are in its own pixels.
"""

import numpy as np

from atss.aircraft.target import NORMAL_X, NORMAL_Y, TOP, UNDERSIDE, Target
from atss.kernels import channel, f32, kernel, runs_in, unsigned

# The rows of a surface, which has a column for each coarse pixel that shows anything. Colours are times the cover.
ROW, COLUMN, COVER, MASK, HIGH, LOW, TILT_X, TILT_Y, RED, GREEN, BLUE, SURFACE_ROWS = range(12)


@kernel
def _surface(colour: np.ndarray, mask: np.ndarray, cover: np.ndarray, relief: np.ndarray, shrink: int) -> tuple:
    """With the number of its columns that are filled, and the coarse height and width."""
    height, width = -(-cover.shape[0] // shrink), -(-cover.shape[1] // shrink)
    colours, reliefs, covers, masks = colour.reshape(-1), relief.reshape(-1), cover.reshape(-1), mask.reshape(-1)
    surface, count = np.empty((SURFACE_ROWS, height * width), np.float32), 0
    runs, last_seen_in, scale = runs_in(cover), np.full(width, -1), f32(1 / shrink)
    for number in range(len(runs)):
        row = np.int64(runs[number, 0]) // shrink
        for column in range(runs[number, 1] // shrink, (runs[number, 2] - 1) // shrink + 1):
            if last_seen_in[unsigned(column)] == row:
                continue
            last_seen_in[unsigned(column)] = row
            covered = own = high = low = tilt_x = tilt_y = red = green = blue = f32(0)
            for y in range(row * shrink, min((row + 1) * shrink, cover.shape[0])):
                for x in range(column * shrink, min((column + 1) * shrink, cover.shape[1])):
                    at = unsigned(y * cover.shape[1] + x)
                    alpha = covers[at]
                    if alpha > 0:
                        covered, own, high = covered + alpha, own + masks[at], max(high, reliefs[channel(at, 4, TOP)])
                        low += alpha * reliefs[channel(at, 4, UNDERSIDE)]
                        tilt_x += alpha * reliefs[channel(at, 4, NORMAL_X)]
                        tilt_y += alpha * reliefs[channel(at, 4, NORMAL_Y)]
                        red += alpha * colours[channel(at, 3, 0)]
                        green += alpha * colours[channel(at, 3, 1)]
                        blue += alpha * colours[channel(at, 3, 2)]
            to, mean, share = unsigned(count), f32(1) / max(covered, f32(1e-12)), scale * scale
            surface[ROW, to], surface[COLUMN, to] = row, column
            surface[COVER, to], surface[MASK, to] = covered * share, own * share
            surface[HIGH, to], surface[LOW, to] = high * scale, low * mean * scale
            surface[TILT_X, to], surface[TILT_Y, to] = tilt_x * mean, tilt_y * mean
            surface[RED, to], surface[GREEN, to], surface[BLUE, to] = red * share, green * share, blue * share
            count += 1
    return surface, count, height, width


def surface_of(target: Target, shrink: int) -> tuple:
    if shrink not in target.surfaces:
        colour, mask, cover, relief = (
            np.ascontiguousarray(layer, np.float32)
            for layer in (target.colour, target.mask, target.cover, target.relief)
        )
        target.surfaces[shrink] = _surface(colour, mask, cover, relief, shrink)
    return target.surfaces[shrink]


@kernel
def _cast_shadow(surface: np.ndarray, count: int, sun: tuple, height: int, width: int) -> tuple[np.ndarray, int, int]:
    """For each point of the ground, the height of the highest thing between it and the sun, or 0.

    The map is larger than the target; the two numbers are where the target's corner lies in it.
    """
    tallest = f32(0)
    for number in range(count):
        tallest = max(tallest, surface[HIGH, number])
    run_x, run_y = -sun[0], -sun[1]  # of the shadow, for each pixel of height
    extra_x, extra_y = int(abs(run_x) * tallest) + 2, int(abs(run_y) * tallest) + 2
    left, top = extra_x if run_x < 0 else 0, extra_y if run_y < 0 else 0
    blockers = np.zeros((height + extra_y + 2, width + extra_x + 2), np.float32)
    heights, stride = blockers.reshape(-1), blockers.shape[1]
    rise = f32(1 / max(abs(run_x), abs(run_y), 1e-3))  # that moves the shadow one pixel
    step_x, step_y = np.int64(run_x * rise * 2**16), np.int64(run_y * rise * 2**16)  # whole numbers are quicker
    for number in range(count):
        if surface[COVER, number] < 0.5:
            continue
        down, across = surface[ROW, number] + f32(top + 0.5), surface[COLUMN, number] + f32(left + 0.5)
        z, lowest = surface[HIGH, number], max(surface[LOW, number] - rise, f32(0))
        x, y = np.int64((across + run_x * z) * f32(2**16)), np.int64((down + run_y * z) * f32(2**16))
        while z > lowest:
            at = unsigned((y >> 16) * stride + (x >> 16))
            heights[at] = max(heights[at], z)
            x, y, z = x - step_x, y - step_y, z - rise
    return blockers, left, top


@kernel
def _brightness(surface: np.ndarray, count: int, shadow: tuple, sun: tuple, light: tuple, slack: float) -> np.ndarray:
    """Of each point of a surface, against a level one in the sun."""
    blockers, left, top = shadow
    (sun_x, sun_y), ambient, strength = sun, f32(light[0]), f32(light[1])
    levels = np.empty(count, np.float32)
    for number in range(count):
        z = surface[HIGH, number]
        y = unsigned(np.int32(surface[ROW, number] + f32(top + 0.5) - sun_y * z))
        x = unsigned(np.int32(surface[COLUMN, number] + f32(left + 0.5) - sun_x * z))
        levels[number] = blockers[y, x] <= z + f32(slack)
    for number in range(count):
        tilt_x, tilt_y = surface[TILT_X, number], surface[TILT_Y, number]
        up = np.sqrt(max(f32(1) - tilt_x * tilt_x - tilt_y * tilt_y, f32(0)))
        direct = levels[number] * min(max(tilt_x * sun_x + tilt_y * sun_y + up, f32(0)), f32(1.6))
        # Light adds linearly, and pixel values go about as its square root.
        level = np.sqrt(ambient * (f32(0.7) + f32(0.3) * up) + (f32(1) - ambient) * direct)
        levels[number] = f32(1) + strength * (level - f32(1))
    return levels


@kernel
def shade(points: tuple, sun: tuple, light: tuple, tone: tuple, shrink: int) -> tuple:
    """Lit colour times cover, with the cover as a fourth channel; where there is any; and the shadow that it casts.

    `points` is from `surface_of`. `light` is the ambient share and the strength of the shading. `tone` has three
    parts, each for red, green and blue: the black that the colours come with, and the gain and the black that they
    are to have.
    """
    surface, count, height, width = points
    slope = f32(sun[0] / sun[2]), f32(sun[1] / sun[2])
    shadow = _cast_shadow(surface, count, slope, height, width)
    slack = (1.5 + 1.5 / max(np.hypot(*slope), 0.2)) * (0.5 + 0.5 / shrink)  # or a curve would shadow itself
    levels, (old_black, gain, black) = _brightness(surface, count, shadow, slope, light, slack), tone
    lit, cover = np.zeros(height * width * 4, np.float32), np.zeros(height * width, np.bool_)
    for number in range(count):
        at = unsigned(np.int32(surface[ROW, number]) * width + np.int32(surface[COLUMN, number]))
        alpha = surface[COVER, number]
        for band in range(3):
            own = (surface[RED + band, number] - f32(old_black[band]) * alpha) * f32(gain[band])
            lit[channel(at, 4, band)] = own * levels[number] + f32(black[band]) * alpha
        lit[channel(at, 4, 3)], cover[at] = alpha, True
    heights = shadow[0].reshape(-1)
    for point in range(len(heights)):
        heights[point] = heights[point] > 0
    return lit.reshape(height, width, 4), cover.reshape(height, width), shadow


@kernel
def own_mask(points: tuple) -> np.ndarray:
    """How much of each pixel is the aircraft itself."""
    surface, count, height, width = points
    mask = np.zeros((height, width), np.float32)
    for number in range(count):
        row, column = np.int32(surface[ROW, number]), np.int32(surface[COLUMN, number])
        mask[unsigned(row), unsigned(column)] = surface[MASK, number]
    return mask
