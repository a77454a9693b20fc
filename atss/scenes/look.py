"""What the sensor and the weather did to a piece of a scene, measured from its pixels."""

from typing import NamedTuple

import cv2
import numpy as np

Levels = tuple[tuple[float, ...], tuple[float, ...]]  # RGB of deep shadow (haze lifts it), and of sunlit white
FULL_RANGE: Levels = ((0, 0, 0), (255, 255, 255))
BLUR_RANGE = (0.45, 2.5)
SOFTEST = 1.3  # ground with no sharp edge in it looks softer than its sensor was


class Look(NamedTuple):
    levels: Levels
    blur: float  # Gaussian sigma, in pixels
    colour_blur: float  # wider where colour was pansharpened or compressed
    noise: float  # sigma, in levels of 255


def measure_levels(rgb: np.ndarray, valid: np.ndarray) -> Levels:
    stride = max(1, round((valid.size / 16_000) ** 0.5))
    pixels = rgb[::stride, ::stride][valid[::stride, ::stride]].astype(np.float32)
    if not len(pixels):
        return FULL_RANGE
    brightness = pixels @ np.full(3, 1 / 3, np.float32)
    dark, typical, bright = np.percentile(brightness, (0.5, 50, 99.8))
    darkest = pixels[brightness <= dark].mean(0)
    # The light's colour shows on the brightest things that the sensor did not clip.
    unclipped = np.where(pixels.max(1) < 250, brightness, 0)
    pale = np.median(pixels[unclipped >= np.quantile(unclipped, 0.98)], axis=0)
    # Plain ground holds nothing as dark as a shadow or as bright as paint, so the median bounds both.
    # Where the ground itself is bright, white lies past 255: paint burns out, as it does in real scenes.
    black = min(darkest.mean(), 0.35 * typical) + 0.5 * (darkest - darkest.mean())
    white = np.clip(max(bright, 1.5 * typical + 60), 170, 320) + (0.7 * (pale - pale.mean())).clip(-12, 12)
    return tuple(black.clip(0).tolist()), tuple(white.tolist())


def measure_look(rgb: np.ndarray, valid: np.ndarray) -> Look:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    inner = cv2.erode(valid.view(np.uint8), np.ones((9, 9), np.uint8)).view(bool)
    if inner.sum() < 256:
        return Look(FULL_RANGE, 0.7, 0.7, 1.0)
    blur, warmth = _blur(grey, inner), cv2.subtract(rgb[..., 0], rgb[..., 2], dtype=cv2.CV_32F)
    colour_blur = max(_blur(warmth, inner), blur)
    return Look(measure_levels(rgb, valid), min(blur, SOFTEST), colour_blur, _noise(grey, inner))


def _blur(grey: np.ndarray, valid: np.ndarray) -> float:
    """A step blurred by sigma is less steep by sqrt(1 + 1 / sigma²) after one more pixel of blur."""

    def slope(image: np.ndarray) -> np.ndarray:
        return cv2.magnitude(cv2.Sobel(image, -1, 1, 0, ksize=1), cv2.Sobel(image, -1, 0, 1, ksize=1))[valid]

    sharp, softened = slope(grey), slope(cv2.GaussianBlur(grey, (7, 7), 1))
    edges = softened >= max(float(np.quantile(softened[::7], 0.99)), 2)
    if not edges.any():
        return 0.7
    ratio = max(float(np.quantile(sharp[edges] / softened[edges], 0.8)), 1.01)
    # A central difference is itself a blur of variance 1/3.
    return float(np.clip(max(1 / (ratio**2 - 1) - 1 / 3, 0) ** 0.5, *BLUR_RANGE))


def _noise(grey: np.ndarray, valid: np.ndarray) -> float:
    """Immerkær's filter cancels edges and has a gain of 6 on noise; the median ignores what is left of them."""
    residue = cv2.sepFilter2D(grey, -1, np.array([1.0, -2, 1]), np.array([1.0, -2, 1]))[valid]
    return float(np.median(np.abs(residue[::7])) / 0.6745 / 6)
