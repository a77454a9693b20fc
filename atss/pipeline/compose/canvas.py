"""A window of a scene, in its own bands and depth, that sprites are painted on."""

from functools import cache

import numpy as np

from atss.kernels import channel, f32, inlined, kernel, unsigned
from atss.pipeline.compose import poisson
from atss.pipeline.compose.photograph import FAINTEST, compress, photograph
from atss.pipeline.compose.sprite import Sprite, soften
from atss.scenes.look import Look
from atss.scenes.raster import Raster
from atss.scenes.sensor import BLOCK
from atss.scenes.window import Window

VISIBLE = 12.0  # mean levels of 255 under the mask; the promise is 8, and JPEG needs some to spare
NOISE_WRAP = 255
FAINTEST_SHADOW = 0.01
STRETCH = 16  # pixels of a row that are passed over together, or worked on together


@cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((NOISE_WRAP + 1, NOISE_WRAP + 1), np.float32)


@inlined
def _stored(value: float, limits: tuple) -> float:
    lowest, highest, whole = limits
    value = min(max(value, lowest), highest)
    return np.rint(value) if whole else value


@inlined
def _either(condition: bool, one: float, other: float) -> float:
    return one if condition else other


@inlined
def _overlap(valid: np.ndarray, shape: tuple, left: int, top: int) -> tuple[int, int, int, int]:
    return max(0, -top), min(shape[0], valid.shape[0] - top), max(0, -left), min(shape[1], valid.shape[1] - left)


# Values for each band come as tuples, whose length is known when compiling, so that those loops unroll.


@kernel
def _darken(canvas: tuple, left: int, top: int, shadow: np.ndarray, black: tuple, ambient: float) -> None:
    pixels, bare, valid, limits = canvas
    first_row, last_row, first_column, last_column = _overlap(valid, shadow.shape, left, top)
    values, grounds, known = pixels.reshape(-1), bare.reshape(-1), valid.reshape(-1).view(np.uint8)
    depths, lost, bands = shadow.reshape(-1), f32(1 - ambient), len(black)
    for row in range(first_row, last_row):
        for column in range(first_column, last_column, STRETCH):
            column = max(min(column, last_column - STRETCH), first_column)  # doing a pixel twice changes nothing
            own, start = (
                unsigned(row * shadow.shape[1] + column),
                unsigned((top + row) * valid.shape[1] + left + column),
            )
            count, deepest = unsigned(min(last_column - column, STRETCH)), f32(0)
            for step in range(count):
                deepest = max(deepest, depths[own + step])
            for step in range(count if deepest > FAINTEST_SHADOW else unsigned(0)):
                depth, at = depths[own + step], start + step
                is_shaded = (depth > f32(FAINTEST_SHADOW)) & (known[at] > 0)
                # Light adds linearly, and pixel values go about as its square root.
                share = f32(1) - np.sqrt(max(f32(1) - depth * lost, f32(0)))
                for band in range(bands):
                    # From the bare ground, so that two shadows are no darker than one.
                    ground, now = grounds[channel(at, bands, band)], values[channel(at, bands, band)]
                    shaded = _stored(ground - max(ground - f32(black[band]), f32(0)) * share, limits)
                    values[channel(at, bands, band)] = _either(is_shaded & (shaded < now), shaded, now)


@kernel
def _paint(canvas: tuple, left: int, top: int, colour: np.ndarray, grain: tuple) -> None:
    pixels, _, valid, limits = canvas
    noise, strength, levels, shift_x, shift_y = grain
    first_row, last_row, first_column, last_column = _overlap(valid, colour.shape, left, top)
    values, known, paints, bands = pixels.reshape(-1), valid.reshape(-1).view(np.uint8), colour.reshape(-1), len(levels)
    for row in range(first_row, last_row):
        own, start = row * colour.shape[1] + first_column, (top + row) * valid.shape[1] + left + first_column
        specks = noise[(row + shift_y) & NOISE_WRAP]
        for step in range(unsigned(max(last_column - first_column, 0))):
            pixel, at = unsigned(own) + step, unsigned(start) + step
            cover = paints[channel(pixel, bands + 1, bands)]
            if cover >= f32(FAINTEST) and known[at]:
                speck = specks[(step + unsigned(first_column + shift_x)) & unsigned(NOISE_WRAP)] * cover * f32(strength)
                for band in range(bands):
                    under = values[channel(at, bands, band)] * (f32(1) - cover)
                    paint = paints[channel(pixel, bands + 1, band)] + speck * f32(levels[band])
                    values[channel(at, bands, band)] = _stored(under + paint, limits)


@kernel
def _raise_contrast(canvas: tuple, left: int, top: int, mask: np.ndarray, area: int, shown: tuple) -> None:
    """Move the aircraft away from its ground's brightness until it differs by VISIBLE in a displayed band."""
    pixels, bare, valid, limits = canvas
    rgb, low, level = shown
    first_row, last_row, first_column, last_column = _overlap(valid, mask.shape, left, top)
    direction, plenty, change = 0.0, VISIBLE * area, np.zeros(3)
    for _ in range(16):
        change[:], signed, brightness, count = 0, 0.0, 0.0, 0
        for row in range(first_row, last_row):
            for column in range(first_column, last_column):
                y, x = unsigned(top + row), unsigned(left + column)
                if mask[unsigned(row), unsigned(column)] and valid[y, x]:
                    count += 1
                    for shade in range(3):
                        band = rgb[shade]
                        now = min(max((pixels[y, x, band] - low[band]) / level[band], 0.0), 255.0)
                        before = min(max((bare[y, x, band] - low[band]) / level[band], 0.0), 255.0)
                        change[shade] += abs(now - before)
                        signed, brightness = signed + now - before, brightness + before
            if change[1] >= plenty:  # as is usual, long before the last row
                return
        if change.max() >= VISIBLE * count:
            return
        if direction == 0:
            brightness /= 3 * count
            direction = 1.0 if brightness < 40 or (signed >= 0 and brightness < 215) else -1.0
        for row in range(first_row, last_row):
            for column in range(first_column, last_column):
                y, x = unsigned(top + row), unsigned(left + column)
                if mask[row, column] and valid[y, x]:
                    for band in range(len(low)):
                        inside = min(max(pixels[y, x, band], low[band]), low[band] + 255 * level[band])
                        pixels[y, x, band] = _stored(inside + direction * 4 * level[band], limits)


@cache
def _limits(dtype: np.dtype, nodata: float | None) -> tuple[np.floating, np.floating, bool]:
    """What a pixel may hold. Paint must not land on the nodata value, or it would make a hole."""
    exact = np.promote_types(dtype, np.float32).type
    if dtype.kind == "f":
        return exact(np.finfo(dtype).min), exact(np.finfo(dtype).max), False
    lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    return exact(lowest + (nodata == lowest)), exact(highest - (nodata == highest)), True


class Canvas:
    def __init__(self, raster: Raster, window: Window, bare: np.ndarray, valid: np.ndarray) -> None:
        bare, valid = np.ascontiguousarray(bare), np.ascontiguousarray(valid)
        self.window, self.stretch, self.bare, self.valid = window, raster.stretch, bare, valid
        self.pixels, self._is_rgb = bare.copy(), raster.stretch.is_identity
        self._arrays = (self.pixels, bare, valid, _limits(bare.dtype, raster.bands.nodata))
        self._low = tuple(map(float, self.stretch.low))
        # One displayed level, in each band.
        self._level = tuple((high - low) / 255 for low, high in zip(self._low, self.stretch.high, strict=True))

    def _corner(self, window: Window) -> tuple[int, int]:
        return window.x - self.window.x, window.y - self.window.y

    def _native(self, rgb: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(map(float, rgb if self._is_rgb else self.stretch.native(np.array(rgb, np.float32))))

    def shadow(self, sprite: Sprite, black: tuple[float, ...], ambient: float) -> None:
        _darken(self._arrays, *self._corner(sprite.shadow_window), sprite.shadow, self._native(black), ambient)

    def paint(self, sprite: Sprite, look: Look, seed: int, surround: tuple[float, ...] | None, matched: bool) -> None:
        """If `matched`, it is put through the scene's sensor. With its own `surround`, it is Poisson-blended."""
        corner = self._corner(sprite.window)
        if matched:
            ground = self.stretch.display(self.pixels[sprite.window.within(self.window)])
            colour = photograph(sprite, ground, look)
        else:
            colour = soften(sprite.colour, max(sprite.blur**2 - sprite.blurred**2, 0) ** 0.5)
        if not self._is_rgb:
            offset, cover = self.stretch.native(np.zeros(3, np.float32)), colour[..., 3:]
            colour = np.concatenate([self.stretch.native(colour[..., :3]) - offset * (1 - cover), cover], axis=2)
        if surround is not None:
            poisson.blend(colour, (self.bare, self.valid, *corner), self._native(surround))
        _paint(self._arrays, *corner, colour, (_noise(), look.noise, self._level, seed, seed >> 16))
        if matched and look.jpeg:
            # The scene's own blocks. The canvas holds them whole, since it has room for the refiner's reach.
            left, top = (sprite.window.x - look.jpeg.x) % BLOCK, (sprite.window.y - look.jpeg.y) % BLOCK
            blocks = (corner[0] - left, corner[1] - top, sprite.window.width + left, sprite.window.height + top)
            compress(self._arrays, blocks, (self.stretch.rgb, self._low, self._level), look.jpeg.quality)

    def add(self, window: Window, change: np.ndarray) -> None:
        """Add a change in displayed RGB to every band."""
        change = self.stretch.native(change) - self.stretch.native(np.zeros(3, np.float32))
        touched = (np.abs(change).max(2, keepdims=True) > 0).astype(np.float32)
        colour = np.concatenate(
            [(self.pixels[window.within(self.window)] + change) * touched, touched], 2, dtype=np.float32
        )
        _paint(self._arrays, *self._corner(window), colour, (_noise(), 0.0, self._level, 0, 0))

    def make_visible(self, sprite: Sprite) -> None:
        area, shown = int(np.count_nonzero(sprite.mask)), (self.stretch.rgb, self._low, self._level)
        _raise_contrast(self._arrays, *self._corner(sprite.window), sprite.mask, area, shown)
