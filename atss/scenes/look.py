"""What the sensor and the weather did to a piece of a scene, measured from its pixels."""

from typing import NamedTuple

import cv2
import numpy as np

Levels = tuple[tuple[float, ...], tuple[float, ...]]  # RGB of deep shadow (haze lifts it), and of sunlit white
FULL_RANGE: Levels = ((0, 0, 0), (255, 255, 255))
BLUR_RANGE = (0.45, 1.6)


class Look(NamedTuple):
    levels: Levels
    blur: float  # Gaussian sigma, in pixels
    noise: float  # sigma, in levels of 255


def measure_levels(rgb: np.ndarray, valid: np.ndarray) -> Levels:
    stride = max(1, round((valid.size / 60_000) ** 0.5))
    pixels = rgb[::stride, ::stride][valid[::stride, ::stride]].astype(np.float32)
    if not len(pixels):
        return FULL_RANGE
    brightness = pixels @ np.full(3, 1 / 3, np.float32)
    dark, typical, bright = np.percentile(brightness, (0.5, 50, 99.8))
    darkest, brightest = pixels[brightness <= dark].mean(0), pixels[brightness >= bright].mean(0)
    # Plain ground holds nothing as dark as a shadow or as bright as paint, so the median bounds both.
    black = min(darkest.mean(), 0.4 * typical) + 0.4 * (darkest - darkest.mean())
    white = np.clip(max(brightest.mean(), 1.5 * typical + 30), 150, 255) + 0.3 * (brightest - brightest.mean())
    return tuple(black.clip(0).tolist()), tuple(white.tolist())


def measure_look(rgb: np.ndarray, valid: np.ndarray) -> Look:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    inner = cv2.erode(valid.view(np.uint8), np.ones((9, 9), np.uint8)).view(bool)
    if inner.sum() < 256:
        return Look(FULL_RANGE, 0.7, 1.0)
    return Look(measure_levels(rgb, valid), _blur(grey, inner), _noise(grey, inner))


def _blur(grey: np.ndarray, valid: np.ndarray) -> float:
    """A step blurred by sigma is less steep by sqrt(1 + 1 / sigma²) after one more pixel of blur."""

    def slope(image: np.ndarray) -> np.ndarray:
        return cv2.magnitude(cv2.Sobel(image, -1, 1, 0, ksize=1), cv2.Sobel(image, -1, 0, 1, ksize=1))[valid]

    sharp, softened = slope(grey), slope(cv2.GaussianBlur(grey, (7, 7), 1))
    edges = softened >= max(float(np.quantile(softened[::7], 0.995)), 4)
    if not edges.any():
        return 0.7
    ratio = max(float(np.median(sharp[edges] / softened[edges])), 1.01)
    # A central difference is itself a blur of variance 1/3.
    return float(np.clip(max(1 / (ratio**2 - 1) - 1 / 3, 0) ** 0.5, *BLUR_RANGE))


def _noise(grey: np.ndarray, valid: np.ndarray) -> float:
    """Immerkær's filter cancels edges and has a gain of 6 on noise; the median ignores what is left of them."""
    residue = cv2.sepFilter2D(grey, -1, np.array([1.0, -2, 1]), np.array([1.0, -2, 1]))[valid]
    return float(np.median(np.abs(residue[::7])) / 0.6745 / 6)
