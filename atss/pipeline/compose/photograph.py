"""Putting a drawn aircraft through what its scene went through.

Its light is mixed with the ground's before the tone curve, so white paint blooms. Brightness is blurred and
sharpened, which leaves a dark rim. Colour is seen more coarsely, so thin wings take on the ground's hue. Last comes
the scene's compression.
"""

from functools import cache

import cv2
import numpy as np

from atss.kernels import f32, inlined, kernel, unsigned
from atss.pipeline.compose.sprite import Sprite
from atss.scenes.look import Look
from atss.scenes.sensor import BLOCK, BURNT, COSINES, KNEE, jpeg_steps, light_of, point_spread, value_of

FAINTEST = 0.004  # cover; less would not change a level
RED, GREEN, BLUE = 0.299, 0.587, 0.114  # shares of brightness, as JPEG has them
GREY, WHITE = 0.6, 0.95  # shares of the scene's white, between which paint comes to glare
# Edges are measured after the tone curve and made before it. These give drawn aircraft the edge profile of real
# ones, on Pléiades airports.
BLUR_GAIN, SHARPENING_GAIN = 1.1, 0.7
COLOUR_REACH = 2  # sigmas
LEAST_CHANGE = 3.0  # levels; a block that nothing has changed by more is left as it is


@kernel
def _separate(colour: np.ndarray, glare: tuple, white: float) -> tuple[np.ndarray, np.ndarray]:
    """Light and cover; and at half size, red and blue less brightness, and cover. Each is times the cover."""
    height, width = colour.shape[:2]
    fine, coarse = np.zeros((height, width, 2), np.float32), np.zeros((height // 2 + 1, width // 2 + 1, 3), np.float32)
    for row in range(height):
        for column in range(width):
            cover = colour[row, column, 3]
            if cover > 0:
                red, green, blue = colour[row, column, 0], colour[row, column, 1], colour[row, column, 2]
                whiteness = min(max((green / (cover * f32(white)) - f32(GREY)) / f32(WHITE - GREY), f32(0)), f32(1))
                red += red * whiteness * f32(glare[0] - 1)
                green += green * whiteness * f32(glare[1] - 1)
                blue += blue * whiteness * f32(glare[2] - 1)
                brightness = f32(RED) * red + f32(GREEN) * green + f32(BLUE) * blue
                level = brightness / cover
                fine[row, column, 0], fine[row, column, 1] = brightness * level, cover
                # Colour fades as the tone curve flattens.
                weight = f32(0.25) * min(max((f32(BURNT) - level) / f32(BURNT - KNEE), f32(0.25)), f32(1))
                y, x = unsigned(row >> 1), unsigned(column >> 1)
                coarse[y, x, 0] += (red - brightness) * weight
                coarse[y, x, 1] += (blue - brightness) * weight
                coarse[y, x, 2] += cover * f32(0.25)
    return fine, coarse


@kernel
def _develop(fine: np.ndarray, coarse: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """What must be laid over `ground`, as colour times cover and cover, for it to look as the sensor would see it."""
    colour = np.zeros((fine.shape[0], fine.shape[1], 4), np.float32)
    for row in range(fine.shape[0]):
        for column in range(fine.shape[1]):
            cover, hue_cover = fine[row, column, 1], coarse[row, column, 2]
            if abs(cover) < f32(FAINTEST) and hue_cover < f32(10 * FAINTEST):
                continue
            red, green, blue = f32(ground[row, column, 0]), f32(ground[row, column, 1]), f32(ground[row, column, 2])
            under = f32(RED) * red + f32(GREEN) * green + f32(BLUE) * blue
            brightness = value_of(fine[row, column, 0] + light_of(under) * (f32(1) - cover))
            redness = coarse[row, column, 0] + (red - under) * (f32(1) - hue_cover)
            blueness = coarse[row, column, 1] + (blue - under) * (f32(1) - hue_cover)
            greenness = -f32(RED / GREEN) * redness - f32(BLUE / GREEN) * blueness
            cover = min(max(cover, f32(FAINTEST)), f32(1))
            colour[row, column, 0] = brightness + redness - red * (f32(1) - cover)
            colour[row, column, 1] = brightness + greenness - green * (f32(1) - cover)
            colour[row, column, 2] = brightness + blueness - blue * (f32(1) - cover)
            colour[row, column, 3] = cover
    return colour


@cache
def _colour_spread(blur: float) -> np.ndarray:
    """At half size. Halving and doubling blur by about a pixel themselves."""
    sigma = max(blur**2 - 1, 0.01) ** 0.5 / 2
    return cv2.getGaussianKernel(2 * max(round(COLOUR_REACH * sigma), 1) + 1, sigma, cv2.CV_32F)


def photograph(sprite: Sprite, ground: np.ndarray, look: Look) -> np.ndarray:
    """The sprite's colour, as the sensor would see it on this displayed `ground`."""
    fine, coarse = _separate(sprite.colour, look.glare, float(look.levels[1][1]))
    if sprite.blur:
        taps = point_spread(BLUR_GAIN * sprite.blur, SHARPENING_GAIN * look.sharpening, sprite.blurred)
        fine = cv2.sepFilter2D(fine, -1, taps, taps, borderType=cv2.BORDER_CONSTANT)
    taps = _colour_spread(round(look.colour_blur, 1))
    coarse = cv2.sepFilter2D(coarse, -1, taps, taps, borderType=cv2.BORDER_CONSTANT)
    return _develop(fine, cv2.resize(coarse, None, fx=2, fy=2), ground)


@inlined
def _turn(block: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """`block.T @ matrix`. Twice over, that transforms both rows and columns."""
    for row in range(BLOCK):
        a, b, c, d = block[0, row], block[1, row], block[2, row], block[3, row]
        e, f, g, h = block[4, row], block[5, row], block[6, row], block[7, row]
        for column in range(matrix.shape[1]):  # written out, so that it runs a whole row at a time
            first = a * matrix[0, column] + b * matrix[1, column] + c * matrix[2, column] + d * matrix[3, column]
            last = e * matrix[4, column] + f * matrix[5, column] + g * matrix[6, column] + h * matrix[7, column]
            out[row, column] = first + last


@kernel
def _compress(canvas: tuple, blocks: tuple, shown: tuple, steps: np.ndarray, cosines: np.ndarray) -> None:
    pixels, bare, valid, (lowest, highest, whole) = canvas
    left, top, width, height = blocks
    (red, green, blue), _, level = shown
    of_red, of_green, of_blue = f32(RED / level[red]), f32(GREEN / level[green]), f32(BLUE / level[blue])
    block, spare, forward = np.empty((BLOCK, BLOCK), np.float32), np.empty((BLOCK, BLOCK), np.float32), cosines.T.copy()
    for first_row in range(top, top + height, BLOCK):
        for first_column in range(left, left + width, BLOCK):
            change = f32(0)
            for row in range(BLOCK):
                for column in range(row % 2, BLOCK, 2):  # nothing that has been blurred is missed
                    y, x = unsigned(first_row + row), unsigned(first_column + column)
                    change = max(change, abs(f32(pixels[y, x, green]) - f32(bare[y, x, green])))
            if change < LEAST_CHANGE * level[green]:
                continue
            for row in range(BLOCK):
                for column in range(BLOCK):
                    y, x = unsigned(first_row + row), unsigned(first_column + column)
                    block[row, column] = (
                        of_red * pixels[y, x, red] + of_green * pixels[y, x, green] + of_blue * pixels[y, x, blue]
                    )
            _turn(block, forward, spare)
            _turn(spare, forward, block)
            for row in range(BLOCK):
                for column in range(BLOCK):
                    step = steps[row, column]
                    block[row, column] = np.rint(block[row, column] / step) * step - block[row, column]
            block[0, 0] = 0
            _turn(block, cosines, spare)
            _turn(spare, cosines, block)
            for row in range(BLOCK):
                for column in range(BLOCK):
                    y, x = unsigned(first_row + row), unsigned(first_column + column)
                    if valid[y, x]:
                        for band in range(len(level)):
                            value = pixels[y, x, band] + block[row, column] * f32(level[band])
                            value = min(max(value, lowest), highest)
                            pixels[y, x, band] = np.rint(value) if whole else value


def compress(canvas: tuple, blocks: tuple[int, int, int, int], shown: tuple, quality: int) -> None:
    """Give the brightness of each changed block the error that JPEG would. `blocks` is left, top, width and height."""
    _compress(canvas, blocks, shown, jpeg_steps(quality), COSINES)
