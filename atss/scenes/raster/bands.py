"""Which bands of a file hold imagery, and what marks its holes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags

from atss.errors import AtssError
from atss.scenes.raster.collar import Collar
from atss.scenes.raster.opening import sample_windows
from atss.scenes.window import Window

COLOURS = ("red", "green", "blue")


@dataclass(frozen=True)
class Bands:
    data: tuple[int, ...]  # GDAL's band numbers
    names: tuple[str, ...]
    alpha: int | None = None
    nodata: float | None = None  # among the pixels as they are read
    gdal_mask: bool = False  # whether GDAL's mask says more than `alpha` and `nodata` do
    white: int | None = None  # of a file that stores 0 for white
    scales: tuple[float, ...] | None = None  # with `offsets`, from the stored numbers to what was measured
    offsets: tuple[float, ...] | None = None
    palette: np.ndarray | None = field(default=None, compare=False, repr=False)  # RGBA
    collar: Collar | None = field(default=None, compare=False, repr=False)

    @property
    def rgb(self) -> tuple[int, ...]:
        if set(COLOURS) <= set(self.names):
            return tuple(map(self.names.index, COLOURS))
        return (0, 1, 2) if len(self.names) >= 3 else (0, 0, 0)

    @property
    def needs_mask(self) -> bool:
        """Whether it may have holes that no nodata value shows."""
        is_clear = self.palette is not None and not self.palette[:, 3].all()
        return bool(self.alpha or self.gdal_mask or self.collar or is_clear)

    @property
    def has_holes(self) -> bool:
        return self.needs_mask or self.nodata is not None

    def decoded(self, stored: np.ndarray) -> np.ndarray:
        if self.palette is not None:
            return self.palette[stored[..., 0], :3]
        return stored if self.white is None else self.white - stored

    def read(self, dataset: rasterio.DatasetReader, window: Window) -> tuple[np.ndarray, np.ndarray]:
        area = rasterio.windows.Window(*window)
        stored = np.empty((window.height, window.width, len(self.data)), dataset.dtypes[0])
        dataset.read(self.data, window=area, out=stored.transpose(2, 0, 1))
        pixels, valid = self.decoded(stored), np.ones(stored.shape[:2], bool)
        if self.alpha:
            valid &= dataset.read(self.alpha, window=area) > 0
        if self.gdal_mask:
            valid &= dataset.read_masks(self.data, window=area).any(0)
        if self.nodata is not None:
            valid &= (pixels != self.nodata).any(-1)
        if self.palette is not None:
            valid &= self.palette[stored[..., 0], 3] > 0
        if self.collar:
            valid &= ~self.collar.covers(stored, window)
        if pixels.dtype.kind == "f":
            valid &= np.isfinite(pixels).all(-1)
        return pixels, valid


def _palette(dataset: rasterio.DatasetReader) -> np.ndarray:
    palette = np.full((np.iinfo(dataset.dtypes[0]).max + 1, 4), (0, 0, 0, 255), np.uint8)
    colours = dataset.colormap(1)
    palette[list(colours)] = list(colours.values())
    return palette


def bands_of(dataset: rasterio.DatasetReader, stated: Sequence[str] | None) -> Bands:
    flags = set(dataset.mask_flag_enums[0])
    has_mask = flags != {MaskFlags.all_valid} and MaskFlags.alpha not in flags
    if dataset.colorinterp[0] == ColorInterp.palette:
        return Bands((1,), COLOURS, gdal_mask=has_mask, palette=_palette(dataset))
    if stated and len(stated) != dataset.count:
        raise AtssError(f"has {dataset.count} bands, but `bands` names {len(stated)}")
    names = [name.lower() for name in stated] if stated else _band_names(dataset)
    data = tuple(number for number, name in enumerate(names, 1) if name != "alpha")
    if not data:
        raise AtssError("has no band but alpha")
    alpha = names.index("alpha") + 1 if "alpha" in names else None
    kept = tuple(names[number - 1] for number in data)
    if dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES" and np.dtype(dataset.dtypes[0]).kind == "u":
        bits = dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS") or np.iinfo(dataset.dtypes[0]).bits
        return Bands(data, kept, alpha, gdal_mask=has_mask, white=2 ** int(bits) - 1)
    # Whole numbers are quicker to compare here. For floats, GDAL allows for the tag's rounding.
    is_plain_value = flags == {MaskFlags.nodata} and np.dtype(dataset.dtypes[0]).kind != "f"
    scales, offsets = (tuple(values[number - 1] for number in data) for values in (dataset.scales, dataset.offsets))
    scaling = {"scales": scales, "offsets": offsets} if set(scales) != {1} or any(offsets) else {}
    return Bands(data, kept, alpha, dataset.nodata, has_mask and not is_plain_value, **scaling)  # type: ignore[arg-type]


def _band_names(dataset: rasterio.DatasetReader) -> list[str]:
    names = []
    for number, (tag, description) in enumerate(zip(dataset.colorinterp, dataset.descriptions, strict=True), 1):
        name = (description or "").lower() or tag.name
        if tag == ColorInterp.alpha:
            name = "alpha" if _is_mask(dataset, number) else "undefined"
        elif tag.name in COLOURS and name not in (*COLOURS, "nir"):
            name = tag.name
        names.append(f"band{number}" if name == "undefined" else name)
    return names


def _is_mask(dataset: rasterio.DatasetReader, band: int) -> bool:
    """A true alpha band is nearly all empty or full. NAIP's infrared, tagged as alpha, is neither."""
    windows = (rasterio.windows.Window(*window) for window in sample_windows(dataset))
    values = np.concatenate([dataset.read(band, window=window).ravel() for window in windows])
    return bool(((values == 0) | (values == values.max())).mean() > 0.8)
