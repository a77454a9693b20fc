"""Between a scene's own bands and the 8-bit RGB that models and people see."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from atss.pictures import to_uint8

STRETCH_PERCENTILES = (0.1, 99.9)


@dataclass(frozen=True)
class Stretch:
    """Band `rgb[i]` shows as 0 at its `low` and 255 at its `high`. One per scene, so that tiles agree."""

    rgb: tuple[int, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    # Each band as weights on displayed red, green and blue, then a constant.
    from_display: tuple[tuple[float, ...], ...]

    @classmethod
    def fit(cls, samples: np.ndarray, rgb: tuple[int, ...]) -> Stretch:
        """From valid pixels, one a row. 8-bit scenes are shown as they are."""
        bands = samples.shape[1]
        low, high = np.zeros(bands), np.full(bands, 255.0)
        if samples.dtype != np.uint8 and len(samples):
            low, high = np.percentile(samples, STRETCH_PERCENTILES, axis=0)
            high = np.where(high > low, high, low + 1)
        weights = np.zeros((bands, 4))
        for channel, band in enumerate(rgb):
            weights[band, channel] = (high[band] - low[band]) / 255 / rgb.count(band)
            weights[band, 3] = low[band]
        if (others := [band for band in range(bands) if band not in rgb]) and len(samples):
            shown = ((samples - low) / (high - low) * 255)[:, rgb]
            weights[others] = _follow_brightness(shown, samples[:, others].astype(float))
        return cls(rgb, tuple(low.tolist()), tuple(high.tolist()), tuple(map(tuple, weights.tolist())))

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Stretch:
        rgb, low, high = (tuple(record[key]) for key in ("rgb", "low", "high"))
        return cls(rgb, low, high, tuple(map(tuple, record["from_display"])))

    @property
    def is_identity(self) -> bool:
        return self.rgb == (0, 1, 2) and self.low == (0, 0, 0) and self.high == (255, 255, 255)

    def display(self, pixels: np.ndarray) -> np.ndarray:
        if self.is_identity and pixels.dtype == np.uint8:
            return pixels
        low, high = np.take(self.low, self.rgb), np.take(self.high, self.rgb)
        return to_uint8(np.nan_to_num((pixels[..., self.rgb] - low) * (255 / (high - low))))

    def native(self, rgb: np.ndarray) -> np.ndarray:
        """Displayed colours, as floats, in every band of the scene."""
        if self.is_identity:
            return rgb
        weights = np.array(self.from_display, np.float32)
        return rgb @ weights[:, :3].T + weights[:, 3]


def displayed(stretch: Stretch, pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """8-bit RGB, black where there is no data."""
    rgb = stretch.display(pixels)
    return rgb if valid.all() else rgb * valid[..., None]


def _follow_brightness(shown: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Fit bands on the greyest pixels: paint behaves like pavement in the infrared, not like grass."""
    brightness = shown.mean(1)
    tint = np.ptp(shown, axis=1) / (np.abs(brightness) + 20)
    grey = tint <= np.quantile(tint, 0.3)
    design = np.c_[brightness[grey], np.ones(grey.sum())]
    slope, constant = np.linalg.lstsq(design, others[grey], rcond=None)[0]
    return np.c_[slope / 3, slope / 3, slope / 3, constant]
