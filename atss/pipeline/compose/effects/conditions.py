"""Haze, thin cloud, a coarser sensor and its noise, over a whole tile. No pixel moves, so labels stay true."""

import cv2
import numpy as np

from atss.manifest import Conditions
from atss.scenes.raster import Raster

AIRLIGHT = ((195, 205, 220), (240, 240, 240))  # displayed; from a blue haze to white cloud
LEAST_CLEAR = 0.35  # of the ground's contrast always comes through, so that what is labelled can be seen
CLOUD_METRES = (60, 200)  # across its largest wisps
OCTAVES = 4


def _cloud(height: int, width: int, wisp: float, rng: np.random.Generator) -> np.ndarray:
    """Thickness from 0 to 1, in patches of about `wisp` pixels with finer ones on them."""
    field = np.zeros((height, width), np.float32)
    for octave in range(OCTAVES):
        step = max(wisp / 2**octave, 2)
        coarse = rng.standard_normal((int(height / step) + 2, int(width / step) + 2), np.float32)
        field += cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC) / 2**octave
    return np.clip(0.45 + 0.35 * field, 0, 1)


def _resized(image: np.ndarray, size: tuple[int, int], method: int) -> np.ndarray:
    """OpenCV takes at most four bands."""
    return np.dstack([cv2.resize(band, size, interpolation=method) for band in np.moveaxis(image, 2, 0)])


def _sensed(
    light: np.ndarray, valid: np.ndarray, coarser: float, noise: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """As a sensor with larger pixels would see it, on the same grid. `light` is 0 where it is not valid."""
    height, width = valid.shape
    small = (max(round(width / coarser), 1), max(round(height / coarser), 1))
    layers = _resized(np.dstack([light, valid.astype(np.float32)]), small, cv2.INTER_AREA)
    if noise.any():
        layers[..., :-1] += layers[..., -1:] * noise * rng.standard_normal(layers[..., :-1].shape, np.float32)
    layers = _resized(layers, (width, height), cv2.INTER_LINEAR)
    return layers[..., :-1] / np.maximum(layers[..., -1:], 1e-6)  # so that nodata does not bleed in


def under_conditions(
    pixels: np.ndarray, valid: np.ndarray, raster: Raster, gsd: float, conditions: Conditions, rng: np.random.Generator
) -> np.ndarray:
    """In the scene's own bands and depth."""
    if rng.random() >= conditions.share:
        return pixels
    ranges = (conditions.haze, conditions.cloud, conditions.noise, conditions.coarser)
    haze, cloud, noise, coarser = (rng.uniform(*one) for one in ranges)
    stretch = raster.stretch
    thickness = _cloud(valid.shape[0], valid.shape[1], rng.uniform(*CLOUD_METRES) / gsd, rng)
    clear = np.maximum((1 - haze) * (1 - cloud * thickness), LEAST_CLEAR)[..., None]
    blue, white = np.array(AIRLIGHT, np.float32)
    airlight = stretch.native(blue + rng.random() * (white - blue))
    # Koschmieder's law: what the air takes from the ground's light, it makes up with its own.
    light = np.where(valid[..., None], pixels * clear + airlight * (1 - clear), 0).astype(np.float32)
    light = _sensed(light, valid, coarser, noise * np.subtract(stretch.high, stretch.low) / 255, rng)
    if pixels.dtype.kind != "f":
        light = np.rint(light).clip(np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max)
    changed = light.astype(pixels.dtype)
    # A pixel that landed on the nodata value would be a hole.
    return np.where(valid[..., None] & (changed != raster.bands.nodata), changed, pixels)
