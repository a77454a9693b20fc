"""What the sensor and the weather did to a piece of a scene, measured from its pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from atss.scenes.sensor import CLIPPED, Edges, Jpeg, measure_edges, measure_jpeg

Levels = tuple[tuple[float, ...], tuple[float, ...]]  # RGB of deep shadow (haze lifts it), and of sunlit white
FULL_RANGE: Levels = ((0, 0, 0), (255, 255, 255))
MOST_PIXELS, STRIP = 2**20, 64  # a larger piece is measured on strips of this many rows
SOFTEST, SOFTEST_COLOUR = 1.3, 2.5  # ground with no sharp edge in it looks softer than its sensor was
USUAL_BLUR, USUAL_NOISE = 0.7, 1.0  # of a sharp sensor; taken where there is too little to measure
FEWEST_PIXELS = 256  # to measure on
LEVEL_SAMPLES = 16_000  # enough for the outer percentiles
LEVEL_PERCENTILES = (0.5, 50, 99.8)  # shadow, ground and paint; the ends leave out dead and glinting pixels
SHADOW_SHARE = 0.35  # of the typical ground's level, which is the most that deep shadow keeps
PAINT_GAIN, PAINT_LIFT = 1.5, 60  # white paint is at least this much brighter than typical ground
WHITE_RANGE = (170, 320)  # from a dim scene to one whose paint burns out
PALE_QUANTILE = 0.98  # above it, pixels show the light's colour
# The darkest and palest things have colours of their own, so only a share of their tint is the light's.
BLACK_TINT, WHITE_TINT, MOST_WHITE_TINT = 0.5, 0.7, 12
COLOUR_GAIN = 3  # edges of colour are about this much fainter than those of brightness
WHITE_PAINT = 0.85  # of the scene's white. Darker aircraft are grey, and say nothing of how white would look
DRAWN_WHITE = 0.94  # of full white, which is what drawn paint comes to with its wear and its shading
USUAL_GLARE = 1.2  # white paint against the scene's white, which the tone curve has rolled off


class Look(NamedTuple):
    levels: Levels
    blur: float  # Gaussian sigma, in pixels
    colour_blur: float  # wider where colour was pansharpened or compressed
    noise: float  # sigma, in levels of 255
    sharpening: float = 0  # the amount of an unsharp mask, which rims bright things with dark
    jpeg: Jpeg | None = None
    glare: tuple[float, ...] = (USUAL_GLARE,) * 3


def grey_levels(dark: float, typical: float, bright: float) -> tuple[float, float]:
    """Plain ground holds nothing as dark as a shadow or as bright as paint, so its typical level bounds both.

    Where the ground itself is bright, white lies past 255: paint burns out, as it does in real scenes.
    """
    white = max(bright, PAINT_GAIN * typical + PAINT_LIFT, WHITE_RANGE[0])
    return min(dark, SHADOW_SHARE * typical), min(white, WHITE_RANGE[1])


def measure_levels(rgb: np.ndarray, valid: np.ndarray) -> Levels:
    stride = max(1, round((valid.size / LEVEL_SAMPLES) ** 0.5))
    pixels = rgb[::stride, ::stride][valid[::stride, ::stride]].astype(np.float32)
    if not len(pixels):
        return FULL_RANGE
    brightness = pixels @ np.full(3, 1 / 3, np.float32)
    dark, typical, bright = np.percentile(brightness, LEVEL_PERCENTILES)
    darkest = pixels[brightness <= dark].mean(0)
    # The light's colour shows on the brightest things that the sensor did not clip.
    unclipped = np.where(np.maximum(np.maximum(*pixels.T[:2]), pixels[:, 2]) < CLIPPED, brightness, 0)
    pale = np.median(pixels[unclipped >= np.quantile(unclipped, PALE_QUANTILE)], axis=0)
    darkest_grey, white_grey = grey_levels(darkest.mean(), typical, bright)
    black = darkest_grey + BLACK_TINT * (darkest - darkest.mean())
    white = white_grey + (WHITE_TINT * (pale - pale.mean())).clip(-MOST_WHITE_TINT, MOST_WHITE_TINT)
    return tuple(black.clip(0).tolist()), tuple(white.tolist())


def measure_look(rgb: np.ndarray, valid: np.ndarray) -> Look:
    levels = measure_levels(rgb, valid)
    if (stride := round(valid.size / MOST_PIXELS)) > 1 and len(valid) > stride * STRIP:
        rows = np.flatnonzero(np.arange(len(valid)) // STRIP % stride == 0)
        rgb, valid = rgb[rows], valid[rows]
        valid[::STRIP] = False  # where two strips meet
    inner = cv2.erode(valid.view(np.uint8), np.ones((13, 13), np.uint8))
    inner[[0, -1]] = inner[:, [0, -1]] = 0
    if cv2.countNonZero(inner) < FEWEST_PIXELS:
        return Look(FULL_RANGE, USUAL_BLUR, USUAL_BLUR, USUAL_NOISE)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    blur, sharpening = measure_edges(grey, inner) or Edges(USUAL_BLUR, 0)
    blur = min(blur, SOFTEST)
    colour_blur = max(_colour_blur(rgb, inner), blur)
    return Look(levels, blur, colour_blur, _noise(grey, inner), sharpening, measure_jpeg(grey))


def _colour_blur(rgb: np.ndarray, valid: np.ndarray) -> float:
    """Red less green hardly follows brightness, as blue does. It is measured at half size, since it is soft."""
    rows, columns = rgb.shape[0] // 2, rgb.shape[1] // 2
    half = cv2.resize(rgb[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    red, green, _ = cv2.split(half)
    redness = cv2.addWeighted(red, COLOUR_GAIN, green, -COLOUR_GAIN, 0, dtype=cv2.CV_32F)
    edges = measure_edges(redness, np.ascontiguousarray(valid[::2, ::2]))
    return min(((2 * edges.blur) ** 2 - 1 / 4) ** 0.5, SOFTEST_COLOUR) if edges else 0  # halving blurs by 1/2


def _some(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Enough of the valid pixels for a quantile."""
    stride = 1 if cv2.countNonZero(valid) < 30_000 else 23
    return image.ravel()[::stride][valid.ravel()[::stride] > 0]


def _noise(grey: np.ndarray, valid: np.ndarray) -> float:
    """Immerkær's filter cancels edges and has a gain of 6 on noise; the median ignores what is left of them."""
    residue = cv2.sepFilter2D(grey, -1, np.array([1.0, -2, 1]), np.array([1.0, -2, 1]))
    return float(np.median(np.abs(_some(residue, valid))) / 0.6745 / 6)
