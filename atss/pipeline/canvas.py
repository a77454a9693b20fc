"""A window of a scene, in its own bands and depth, that sprites are painted on."""

from functools import cache

import cv2
import numba
import numpy as np

from atss.pipeline import poisson
from atss.pipeline.sprite import Sprite
from atss.scenes.look import Look
from atss.scenes.raster import Raster
from atss.scenes.window import Window

VISIBLE = 12.0  # mean levels of 255 under the mask; the promise is 8, and JPEG needs some to spare
NOISE_SIDE = 256
MEMBRANE_SIDE = 48


@cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((NOISE_SIDE, NOISE_SIDE), np.float32)


@numba.njit(cache=True, inline="always")
def _stored(value: float, limits: tuple) -> float:
    lowest, highest, whole = limits
    value = min(max(value, lowest), highest)
    return np.floor(value + 0.5) if whole else value


@numba.njit(cache=True, inline="always")
def _overlap(valid: np.ndarray, shape: tuple, left: int, top: int) -> tuple[int, int, int, int]:
    return max(0, -top), min(shape[0], valid.shape[0] - top), max(0, -left), min(shape[1], valid.shape[1] - left)


@numba.njit(cache=True)
def _darken(canvas: tuple, left: int, top: int, shadow: np.ndarray, black: np.ndarray, loss: float) -> None:
    pixels, bare, valid, limits = canvas
    first_row, last_row, first_column, last_column = _overlap(valid, shadow.shape, left, top)
    for row in range(first_row, last_row):
        for column in range(first_column, last_column):
            y, x = top + row, left + column
            if shadow[row, column] > 0.01 and valid[y, x]:
                for band in range(pixels.shape[2]):
                    # From the bare ground, so that two shadows are no darker than one.
                    value = bare[y, x, band] - max(bare[y, x, band] - black[band], 0.0) * loss * shadow[row, column]
                    pixels[y, x, band] = min(_stored(value, limits), pixels[y, x, band])


@numba.njit(cache=True)
def _paint(canvas: tuple, left: int, top: int, colour: np.ndarray, grain: tuple) -> None:
    pixels, _, valid, limits = canvas
    noise, strengths, shift_x, shift_y = grain
    bands = pixels.shape[2]
    first_row, last_row, first_column, last_column = _overlap(valid, colour.shape, left, top)
    for row in range(first_row, last_row):
        for column in range(first_column, last_column):
            y, x, cover = top + row, left + column, colour[row, column, bands]
            if cover > 0.004 and valid[y, x]:
                speck = noise[(row + shift_y) % NOISE_SIDE, (column + shift_x) % NOISE_SIDE] * cover
                for band in range(bands):
                    value = pixels[y, x, band] * (1 - cover) + colour[row, column, band] + speck * strengths[band]
                    pixels[y, x, band] = _stored(value, limits)


@numba.njit(cache=True, fastmath=True)
def _take_hue(colour: np.ndarray, spread: np.ndarray, ground: np.ndarray) -> None:
    """Keep the brightness, and take the hue of the aircraft and its ground as they look blurred together."""
    for row in range(colour.shape[0]):
        for column in range(colour.shape[1]):
            cover = colour[row, column, 3]
            if cover > 0.004:
                here, wide, under = colour[row, column], spread[row, column], ground[row, column]
                red = wide[0] + under[0] * (1 - wide[3])
                green, blue = wide[1] + under[1] * (1 - wide[3]), wide[2] + under[2] * (1 - wide[3])
                brightness = (here[0] + here[1] + here[2] - cover * (red + green + blue)) / 3
                here[0], here[1], here[2] = (
                    brightness + cover * red,
                    brightness + cover * green,
                    brightness + cover * blue,
                )


@numba.njit(cache=True, fastmath=True)
def _add_under(colour: np.ndarray, change: np.ndarray) -> None:
    for row in range(colour.shape[0]):
        for column in range(colour.shape[1]):
            cover = colour[row, column, -1]
            if cover > 0:
                for band in range(colour.shape[2] - 1):
                    colour[row, column, band] += cover * change[row, column, band]


@numba.njit(cache=True)
def _stand_out(canvas: tuple, left: int, top: int, mask: np.ndarray, shown: tuple) -> None:
    """Move the aircraft away from its ground's brightness until it differs by VISIBLE in a displayed band."""
    pixels, bare, valid, limits = canvas
    rgb, low, level = shown
    first_row, last_row, first_column, last_column = _overlap(valid, mask.shape, left, top)
    direction = 0.0
    for _ in range(16):
        change, signed, brightness, count = np.zeros(3), 0.0, 0.0, 0
        for row in range(first_row, last_row):
            for column in range(first_column, last_column):
                y, x = top + row, left + column
                if mask[row, column] and valid[y, x]:
                    count += 1
                    for channel in range(3):
                        band = rgb[channel]
                        now = min(max((pixels[y, x, band] - low[band]) / level[band], 0.0), 255.0)
                        before = min(max((bare[y, x, band] - low[band]) / level[band], 0.0), 255.0)
                        change[channel] += abs(now - before)
                        signed, brightness = signed + now - before, brightness + before
        if change.max() >= VISIBLE * count:
            return
        if direction == 0:
            brightness /= 3 * count
            direction = 1.0 if brightness < 40 or (signed >= 0 and brightness < 215) else -1.0
        for row in range(first_row, last_row):
            for column in range(first_column, last_column):
                y, x = top + row, left + column
                if mask[row, column] and valid[y, x]:
                    for band in range(pixels.shape[2]):
                        inside = min(max(pixels[y, x, band], low[band]), low[band] + 255 * level[band])
                        pixels[y, x, band] = _stored(inside + direction * 4 * level[band], limits)


def _limits(dtype: np.dtype, nodata: float | None) -> tuple[float, float, bool]:
    """What a pixel may hold. Paint must not land on the nodata value, or it would make a hole."""
    if dtype.kind == "f":
        return -np.inf, np.inf, False
    lowest, highest = float(np.iinfo(dtype).min), float(np.iinfo(dtype).max)
    return lowest + (nodata == lowest), highest - (nodata == highest), True


class Canvas:
    def __init__(self, raster: Raster, window: Window, bare: np.ndarray, valid: np.ndarray) -> None:
        self.window, self.stretch, self.bare, self.valid = window, raster.stretch, bare, valid
        self.pixels = bare.copy()
        self._arrays = (self.pixels, bare, valid, _limits(bare.dtype, raster.bands.nodata))
        self._low = np.array(self.stretch.low)
        self._level = (np.array(self.stretch.high) - self._low) / 255  # one displayed level, in each band

    def _corner(self, window: Window) -> tuple[int, int]:
        return window.x - self.window.x, window.y - self.window.y

    def shadow(self, sprite: Sprite, black: tuple[float, ...], ambient: float) -> None:
        darkest = self.stretch.native(np.array(black, np.float32))
        _darken(self._arrays, *self._corner(sprite.shadow_window), sprite.shadow, darkest, 1 - ambient**0.5)

    def bleed_colour(self, sprite: Sprite, look: Look) -> None:
        """Satellites see colour more coarsely than brightness, so a thin wing takes on its ground's hue."""
        if (sigma := max(look.colour_blur**2 - look.blur**2, 0) ** 0.5) > 0.6:
            side = 2 * round(1.7 * sigma - 0.4) + 1  # a box of about that variance
            ground = self.stretch.display(self.bare[sprite.window.within(self.window)])
            _take_hue(sprite.colour, cv2.blur(sprite.colour, (side, side), borderType=cv2.BORDER_CONSTANT), ground)

    def paint(self, sprite: Sprite, noise: float, seed: int, surround: tuple[float, ...] | None = None) -> None:
        """With the `surround` that the aircraft was seen on, it is Poisson-blended."""
        colour, cover = sprite.colour, sprite.colour[..., 3:]
        if not self.stretch.is_identity:
            offset = self.stretch.native(np.zeros(3, np.float32))
            colour = np.concatenate([self.stretch.native(colour[..., :3]) - offset * (1 - cover), cover], axis=2)
        if surround is not None:
            colour = self._poisson(sprite.window, colour, self.stretch.native(np.array(surround, np.float32)))
        grain = (_noise(), noise * self._level, seed % NOISE_SIDE, seed // NOISE_SIDE % NOISE_SIDE)
        _paint(self._arrays, *self._corner(sprite.window), colour, grain)

    def _poisson(self, window: Window, colour: np.ndarray, surround: np.ndarray) -> np.ndarray:
        """The correction goes under the aircraft only, so the ground around it keeps its values and has no halo.

        It depends only on the ground at the region's edge and is smooth inside, so a coarse grid gives it.
        """
        place, cover = window.within(self.window), np.ascontiguousarray(colour[..., -1])
        grid = (min(window.width, MEMBRANE_SIDE), min(window.height, MEMBRANE_SIDE))
        ground, valid = self.bare[place].astype(np.float32), self.valid[place]
        ground[~valid] = surround
        difference = (surround - np.atleast_3d(cv2.resize(cv2.blur(ground, (3, 3)), grid))).transpose(2, 0, 1)
        region = cv2.dilate(cv2.resize(cover, grid), np.ones((3, 3), np.uint8)) > 0.004
        bands = [*poisson.membrane(difference, region), np.zeros(region.shape, np.float32)]
        _add_under(colour, cv2.resize(cv2.merge(bands), window[2:]))
        return colour

    def add(self, window: Window, change: np.ndarray) -> None:
        """Add a change in displayed RGB to every band."""
        change = self.stretch.native(change) - self.stretch.native(np.zeros(3, np.float32))
        touched = (np.abs(change).max(2, keepdims=True) > 0).astype(np.float32)
        colour = np.concatenate(
            [(self.pixels[window.within(self.window)] + change) * touched, touched], 2, dtype=np.float32
        )
        _paint(self._arrays, *self._corner(window), colour, (_noise(), 0 * self._level, 0, 0))

    def make_visible(self, sprite: Sprite) -> None:
        _stand_out(self._arrays, *self._corner(sprite.window), sprite.mask, (self.stretch.rgb, self._low, self._level))
