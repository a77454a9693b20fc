"""A target lit, turned, scaled and softened into a scene's pixels."""

import math
from dataclasses import dataclass

import cv2
import numba
import numpy as np

from atss.aircraft.target import Target
from atss.pipeline.light import cast_shadow, shade
from atss.scenes.look import Levels
from atss.scenes.window import Window

RESAMPLING_BLUR = 0.45  # sigma that scaling and turning add by themselves


@dataclass(slots=True)
class Sprite:
    window: Window
    colour: np.ndarray  # displayed RGB times cover, then the cover
    mask: np.ndarray  # the label's, from before the sensor's blur
    shadow_window: Window
    shadow: np.ndarray
    axes: np.ndarray  # metres to starboard and aft, to pixels
    keypoints: np.ndarray
    has_equipment: bool


def _tone(seen_under: Levels | None, wanted: Levels | None, exposure: float) -> np.ndarray:
    if seen_under is None or wanted is None:
        return np.array([(0, 0, 0), (exposure,) * 3, (0, 0, 0)], np.float32)
    gains = [exposure * (w1 - w0) / max(s1 - s0, 1) for s0, s1, w0, w1 in zip(*seen_under, *wanted, strict=True)]
    return np.array([seen_under[0], gains, wanted[0]], np.float32)


def _shrunk(layer: np.ndarray, step: float) -> tuple[np.ndarray, int]:
    """Averaged down by a whole factor, where `step` scene pixels to each of its own would alias."""
    factor = int(1 / step + 0.3)
    if factor < 2:
        return layer, 1
    if (extra := (-layer.shape[0] % factor, -layer.shape[1] % factor)) != (0, 0):
        layer = cv2.copyMakeBorder(layer, 0, extra[0], 0, extra[1], cv2.BORDER_CONSTANT)
    return cv2.resize(layer, (layer.shape[1] // factor, layer.shape[0] // factor), interpolation=cv2.INTER_AREA), factor


@numba.njit(cache=True)
def _extent(layer: np.ndarray, a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    """Left, top, right and bottom of the pixels above 0, under a linear map."""
    height, width = layer.shape
    left = right = (a * width + b * height) / 2
    top = bottom = (c * width + d * height) / 2
    for row in range(height):
        first, last = 0, width - 1
        while first < width and layer[row, first] == 0:
            first += 1
        while last > first and layer[row, last] == 0:
            last -= 1
        if first < width:
            for column in (first, last):
                x, y = a * (column + 0.5) + b * (row + 0.5), c * (column + 0.5) + d * (row + 0.5)
                left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return left, top, right, bottom


class _Placing:
    """The affine map from a layer's pixels to the scene's. Plain floats: NumPy is slow on 2×2 matrices."""

    def __init__(self, linear: list[list[float]], origin: tuple[float, float], at: tuple[float, float]) -> None:
        (self.a, self.b), (self.c, self.d) = linear
        self.x, self.y = (
            at[0] - self.a * origin[0] - self.b * origin[1],
            at[1] - self.c * origin[0] - self.d * origin[1],
        )
        self.step = abs(self.a * self.d - self.b * self.c) ** 0.5

    def window(self, layer: np.ndarray, border: int) -> Window:
        """Around what is drawn in a layer: an aircraft fills little of its turned rectangle."""
        left, top, right, bottom = _extent(layer, self.a, self.b, self.c, self.d)
        reach = border + 1.5 * self.step
        return Window.covering(
            self.x + left - reach, self.y + top - reach, self.x + right + reach, self.y + bottom + reach
        )

    def warp(self, layer: np.ndarray, window: Window) -> np.ndarray:
        layer, factor = _shrunk(layer, self.step)
        a, b, c, d = self.a * factor, self.b * factor, self.c * factor, self.d * factor
        # OpenCV counts from pixel centres, and ATSS from their corners.
        matrix = [(a, b, self.x - window.x + (a + b - 1) / 2), (c, d, self.y - window.y + (c + d - 1) / 2)]
        return cv2.warpAffine(layer, np.array(matrix), window[2:])


def _soften(layer: np.ndarray, sigma: float) -> np.ndarray:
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
    blockers, left, top = shadow = cast_shadow(target.cover, target.relief, sun)
    tone = _tone(target.levels, levels, exposure)
    lit = shade((target.colour, target.cover, target.relief), shadow, sun, ambient, float(target.shading), tone)
    linear = axes * target.metres
    middle = (lit.shape[1] / 2, lit.shape[0] / 2)
    body = _Placing(linear.tolist(), middle, at)
    window = body.window(target.cover, math.ceil(2 * blur) + 2)
    colour = body.warp(lit, window)
    has_equipment = target.mask is not target.cover
    coverage = body.warp(target.mask, window) if has_equipment else colour[..., 3]
    mask = coverage >= 0.5
    if not mask.any():  # thinner than a pixel everywhere
        mask = coverage >= coverage.max() / 2
    if hard:
        solid = (mask | (colour[..., 3] >= 0.5)) / np.maximum(colour[..., 3], np.float32(1e-6))
        colour = colour * solid[..., None]
    else:
        colour = _soften(colour, math.sqrt(max(blur**2 - RESAMPLING_BLUR**2 - (target.blur * body.step) ** 2, 0)))
    ground = _Placing(linear.tolist(), (middle[0] + left, middle[1] + top), at)
    shadow_window = ground.window(blockers, math.ceil(2 * blur))
    darkness = _soften(ground.warp(cv2.threshold(blockers, 0, 1, cv2.THRESH_BINARY)[1], shadow_window), blur)
    return Sprite(window, colour, mask, shadow_window, darkness, axes, target.keypoints @ linear.T + at, has_equipment)
