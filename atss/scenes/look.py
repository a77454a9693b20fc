"""What the sensor and the weather did to a piece of a scene, measured from its pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from atss.kernels import kernel

Levels = tuple[tuple[float, ...], tuple[float, ...]]  # RGB of deep shadow (haze lifts it), and of sunlit white
FULL_RANGE: Levels = ((0, 0, 0), (255, 255, 255))
MOST_PIXELS, STRIP = 2**20, 64  # a larger piece is measured on strips of this many rows
BLUR_RANGE = (0.45, 2.5)
SOFTEST = 1.3  # ground with no sharp edge in it looks softer than its sensor was
USUAL_BLUR, USUAL_NOISE = 0.7, 1.0  # of a sharp sensor; taken where there is too little to measure
FEWEST_PIXELS = 256  # to measure on
LEVEL_SAMPLES = 16_000  # enough for the outer percentiles
LEVEL_PERCENTILES = (0.5, 50, 99.8)  # shadow, ground and paint; the ends leave out dead and glinting pixels
SHADOW_SHARE = 0.35  # of the typical ground's level, which is the most that deep shadow keeps
PAINT_GAIN, PAINT_LIFT = 1.5, 60  # white paint is at least this much brighter than typical ground
WHITE_RANGE = (170, 320)  # from a dim scene to one whose paint burns out
CLIPPED = 250  # at this level a band has lost its colour
PALE_QUANTILE = 0.98  # above it, pixels show the light's colour
# The darkest and palest things have colours of their own, so only a share of their tint is the light's.
BLACK_TINT, WHITE_TINT, MOST_WHITE_TINT = 0.5, 0.7, 12
EDGE_QUANTILE, FAINTEST_EDGE = 0.99, 2  # the steepest hundredth of the pixels are edges, unless they are noise
SHARP_QUANTILE = 0.8  # of the edges, since many are soft on the ground itself


class Look(NamedTuple):
    levels: Levels
    blur: float  # Gaussian sigma, in pixels
    colour_blur: float  # wider where colour was pansharpened or compressed
    noise: float  # sigma, in levels of 255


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
    inner = cv2.erode(valid.view(np.uint8), np.ones((9, 9), np.uint8))
    inner[[0, -1]] = inner[:, [0, -1]] = 0
    if cv2.countNonZero(inner) < FEWEST_PIXELS:
        return Look(FULL_RANGE, USUAL_BLUR, USUAL_BLUR, USUAL_NOISE)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    red, _, blue = cv2.split(rgb)
    blur = _blur(grey, inner)
    colour_blur = max(_blur(cv2.subtract(red, blue, dtype=cv2.CV_32F), inner), blur)
    return Look(levels, min(blur, SOFTEST), colour_blur, _noise(grey, inner))


def _some(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Enough of the valid pixels for a quantile."""
    stride = 1 if cv2.countNonZero(valid) < 30_000 else 23
    return image.ravel()[::stride][valid.ravel()[::stride] > 0]


def _blur(grey: np.ndarray, valid: np.ndarray) -> float:
    """A step blurred by sigma is less steep by sqrt(1 + 1 / sigma²) after one more pixel of blur."""
    softened = _slopes(cv2.GaussianBlur(grey, (7, 7), 1), valid)
    edges = np.flatnonzero(softened >= max(float(np.quantile(_some(softened, valid), EDGE_QUANTILE)), FAINTEST_EDGE))
    if not len(edges):
        return USUAL_BLUR
    flat, width = grey.ravel(), grey.shape[1]
    sharp = np.hypot(flat[edges + 1] - flat[edges - 1], flat[edges + width] - flat[edges - width])
    ratio = max(float(np.quantile(sharp / softened.ravel()[edges], SHARP_QUANTILE)), 1.01)
    # A central difference is itself a blur of variance 1/3.
    return float(np.clip(max(1 / (ratio**2 - 1) - 1 / 3, 0) ** 0.5, *BLUR_RANGE))


@kernel
def _slopes(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    slopes = np.zeros_like(image)
    for row in range(1, image.shape[0] - 1):
        above, here, below, counts, found = image[row - 1], image[row], image[row + 1], valid[row], slopes[row]
        for column in range(image.shape[1] - 2):
            across, down = here[column + 2] - here[column], below[column + 1] - above[column + 1]
            found[column + 1] = np.sqrt(across * across + down * down) * counts[column + 1]
    return slopes


def _noise(grey: np.ndarray, valid: np.ndarray) -> float:
    """Immerkær's filter cancels edges and has a gain of 6 on noise; the median ignores what is left of them."""
    residue = cv2.sepFilter2D(grey, -1, np.array([1.0, -2, 1]), np.array([1.0, -2, 1]))
    return float(np.median(np.abs(_some(residue, valid))) / 0.6745 / 6)
