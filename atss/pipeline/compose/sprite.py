"""A target lit, turned and scaled into a scene's pixels."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from atss.aircraft.target import Target
from atss.kernels import channel, f32, kernel
from atss.pipeline.compose.light import own_mask, shade, surface_of
from atss.scenes.look import Levels
from atss.scenes.sensor import reach_of
from atss.scenes.window import Window

RESAMPLING_BLUR = 0.45  # sigma that scaling and turning add by themselves
HARD_SHADOWS, OVERCAST_PENUMBRA = 0.55, 3.0  # the ambient share from which shadows soften, and metres by which they do


@dataclass(slots=True)
class Sprite:
    window: Window
    colour: np.ndarray  # displayed RGB times cover, then the cover
    mask: np.ndarray  # the label's
    shadow_window: Window
    shadow: np.ndarray  # from 0 to 1
    axes: np.ndarray  # metres to starboard and aft, to pixels
    keypoints: np.ndarray
    has_equipment: bool
    blur: float  # that it is to have once it is painted, in pixels; its window has room for it
    blurred: float  # that it has already


def _tone(seen_under: Levels, wanted: Levels | None, exposure: float) -> tuple[tuple[float, ...], ...]:
    if wanted is None:
        return (0.0, 0.0, 0.0), (float(exposure),) * 3, (0.0, 0.0, 0.0)
    gains = [exposure * (w1 - w0) / max(s1 - s0, 1) for s0, s1, w0, w1 in zip(*seen_under, *wanted, strict=True)]
    return tuple(map(float, seen_under[0])), tuple(gains), tuple(map(float, wanted[0]))


@kernel
def _solid(layer: np.ndarray) -> np.ndarray:
    """Where a mask, or the cover of a colour, is at least a half; or half its most, for an aircraft that is thinner."""
    values, mask, least = layer.reshape(-1), np.empty(layer.shape[0] * layer.shape[1], np.bool_), f32(0.5)
    while True:
        most = f32(0)
        for pixel in range(len(mask)):
            cover = values[channel(pixel, 4, 3)] if layer.ndim == 3 else values[pixel]
            mask[pixel], most = cover >= least, max(most, cover)
        if most >= least:
            return mask.reshape(layer.shape[0], layer.shape[1])
        least = most / f32(2)


@kernel
def _harden(colour: np.ndarray, mask: np.ndarray) -> None:
    values, inside = colour.reshape(-1), mask.reshape(-1)
    for pixel in range(len(inside)):
        cover = values[channel(pixel, 4, 3)]
        scale = f32(inside[pixel] | (cover >= f32(0.5))) / max(cover, f32(1e-12))
        for band in range(4):
            values[channel(pixel, 4, band)] *= scale


@kernel
def _extent(layer: np.ndarray, a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    """Left, top, right and bottom of the pixels above 0, under a linear map."""
    height, width = layer.shape
    left = right = (a * width + b * height) / 2
    top = bottom = (c * width + d * height) / 2
    for row in range(height):
        first, last = np.int32(width), np.int32(-1)
        for column in range(width):  # with no branch, so that it runs several pixels at a time
            is_drawn = layer[row, column] > 0
            first, last = (
                min(first, np.int32(column if is_drawn else width)),
                max(last, np.int32(column if is_drawn else -1)),
            )
        if last >= 0:
            for end in (first, last):
                x, y = a * (end + 0.5) + b * (row + 0.5), c * (end + 0.5) + d * (row + 0.5)
                left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return left, top, right, bottom


def _step(linear: list[list[float]]) -> float:
    """Scene pixels to each of a layer's."""
    (a, b), (c, d) = linear
    return abs(a * d - b * c) ** 0.5


class _Placing:
    """The affine map from a layer's pixels to the scene's. Plain floats: NumPy is slow on 2×2 matrices."""

    def __init__(self, linear: list[list[float]], origin: tuple[float, float], at: tuple[float, float]) -> None:
        (self.a, self.b), (self.c, self.d) = linear
        self.x, self.y = (
            at[0] - self.a * origin[0] - self.b * origin[1],
            at[1] - self.c * origin[0] - self.d * origin[1],
        )
        self.step = _step(linear)

    def window(self, layer: np.ndarray, border: int) -> Window:
        """Around what is drawn in a layer: an aircraft fills little of its turned rectangle."""
        left, top, right, bottom = _extent(layer, self.a, self.b, self.c, self.d)
        reach = border + 1.5 * self.step
        return Window.covering(
            self.x + left - reach, self.y + top - reach, self.x + right + reach, self.y + bottom + reach
        )

    def warp(self, layer: np.ndarray, window: Window) -> np.ndarray:
        a, b, c, d = self.a, self.b, self.c, self.d
        # OpenCV counts from pixel centres, and ATSS from their corners.
        matrix = [(a, b, self.x - window.x + (a + b - 1) / 2), (c, d, self.y - window.y + (c + d - 1) / 2)]
        return cv2.warpAffine(layer, np.array(matrix), window[2:])


def soften(layer: np.ndarray, sigma: float) -> np.ndarray:
    size = 2 * math.ceil(2 * sigma) + 1
    return cv2.GaussianBlur(layer, (size, size), sigma) if sigma > 0.3 else layer


def make_sprite(
    target: Target,
    at: tuple[float, float],
    axes: np.ndarray,
    sun: tuple[float, float, float],
    ambient: float,
    *,
    levels: Levels | None,
    exposure: float,
    blur: float,
    hard: bool,
) -> Sprite:
    """`sun` is in the aircraft's own axes. Without `levels` colours are kept; `hard` leaves no soft edge."""
    linear = axes * target.metres
    step = _step(linear.tolist())
    shrink = max(1, int(1 / step + 0.3))  # averaged down by a whole factor first, or the warp would alias
    light, tone = (ambient, float(target.shading)), _tone(target.levels, levels, exposure)
    surface = surface_of(target, shrink)
    lit, drawn, (blocked, left, top) = shade(surface, sun, light, tone, shrink)
    coarse, middle = (linear * shrink).tolist(), [extent / shrink / 2 for extent in target.cover.shape[::-1]]
    body = _Placing(coarse, (middle[0], middle[1]), at)
    has_equipment = target.mask is not target.cover
    window = body.window(drawn, reach_of(blur) - 1)
    colour = body.warp(lit, window)
    mask = _solid(body.warp(own_mask(surface), window) if has_equipment else colour)
    if hard:
        _harden(colour, mask)
    ground = _Placing(coarse, (middle[0] + left, middle[1] + top), at)
    penumbra = OVERCAST_PENUMBRA * _step(axes.tolist()) * max(ambient - HARD_SHADOWS, 0) / (1 - HARD_SHADOWS)
    shadow_blur = math.hypot(blur, penumbra)
    shadow_window = ground.window(blocked, math.ceil(2 * shadow_blur))
    darkness = soften(ground.warp(blocked, shadow_window), shadow_blur)
    keypoints = target.keypoints @ linear.T + at
    blurred = blur if hard else math.hypot(RESAMPLING_BLUR, target.blur * step)
    return Sprite(window, colour, mask, shadow_window, darkness, axes, keypoints, has_equipment, blur, blurred)
