"""The one reader of imagery, so that pixels and labels always agree."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import affine
import numpy as np
import orjson
import rasterio
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

from atss.errors import AtssError, about
from atss.scenes.ground import Ground, resolution
from atss.scenes.radiometry import Stretch
from atss.scenes.window import Window
from atss.storage.files import read_text, require_utf8, stamp
from atss.storage.listing import files_in
from atss.storage.stores import store_of

IMAGE_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".vrt", ".bmp", ".webp")
COLOURS = ("red", "green", "blue")
STRETCH_TAG = "ATSS_STRETCH"  # on tiles, so that they show as their scene does
SAMPLE_SIDE, SAMPLES_ACROSS = 128, 8
GDAL_OPTIONS = {
    "GDAL_CACHEMAX": 256 * 2**20,
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,  # or a truncated JPEG is read with a grey lower half
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # that path does not notice a truncated file
}


def images_in(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


@contextmanager
def opened(path: Path, sidecars: bool = True) -> Iterator[rasterio.DatasetReader]:
    require_utf8(path)
    if not path.is_file():
        raise AtssError(f"{path}: no such image")
    try:
        # Sidecars are sought by name, since listing a large folder is slow.
        search = {"GDAL_DISABLE_READDIR_ON_OPEN": True if sidecars else "EMPTY_DIR"}
        with rasterio.Env(**GDAL_OPTIONS, **search), warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)  # Ground asks for `gsd` instead
            with rasterio.open(**store_of(path).for_gdal(path)) as dataset:
                yield dataset
    except RasterioError as error:
        raise AtssError(f"{path}: corrupt, truncated or not an image ({error.__cause__ or error})") from error


def image_size(path: Path) -> tuple[int, int]:
    with opened(path) as dataset:
        return dataset.width, dataset.height


@dataclass(frozen=True)
class Bands:
    """Which bands of a file hold imagery, and what marks its holes."""

    data: tuple[int, ...]  # GDAL's band numbers
    names: tuple[str, ...]
    alpha: int | None
    nodata: float | None
    has_mask: bool
    palette: np.ndarray | None = field(default=None, compare=False, repr=False)

    @property
    def rgb(self) -> tuple[int, ...]:
        if set(COLOURS) <= set(self.names):
            return tuple(map(self.names.index, COLOURS))
        return (0, 1, 2) if len(self.names) >= 3 else (0, 0, 0)

    def read(self, dataset: rasterio.DatasetReader, window: Window) -> tuple[np.ndarray, np.ndarray]:
        area = rasterio.windows.Window(*window)
        pixels = np.empty((window.height, window.width, len(self.data)), dataset.dtypes[0])
        dataset.read(self.data, window=area, out=pixels.transpose(2, 0, 1))
        valid = np.ones(pixels.shape[:2], bool)
        if self.alpha:
            valid &= dataset.read(self.alpha, window=area) > 0
        if self.has_mask:
            valid &= dataset.read_masks(1, window=area) > 0
        if self.nodata is not None:
            valid &= (pixels != self.nodata).any(-1)
        if pixels.dtype.kind == "f":
            valid &= np.isfinite(pixels).all(-1)
        return pixels if self.palette is None else self.palette[pixels[..., 0]], valid


class Patch(NamedTuple):
    """Pixels that are read in place of the file's."""

    window: Window
    packed_mask: np.ndarray
    values: np.ndarray  # a row for each pixel of the mask

    def lay_on(self, pixels: np.ndarray, window: Window) -> None:
        if self.window.overlap(window):
            rows, columns = np.divmod(np.flatnonzero(np.unpackbits(self.packed_mask)), self.window.width)
            inside = window.holds(columns + self.window.x, rows + self.window.y)
            rows, columns = rows[inside] + self.window.y - window.y, columns[inside] + self.window.x - window.x
            pixels[rows, columns] = self.values[inside]


@dataclass(frozen=True)
class Raster:
    """A description of an image file. It holds no handle, so it can travel to workers."""

    path: Path
    width: int
    height: int
    dtype: str
    bands: Bands
    stretch: Stretch
    ground: Ground
    version: object  # of the file when it was described
    parts: tuple[Path, ...] = ()  # the files that a VRT is made of
    patches: tuple[Patch, ...] = field(default=(), compare=False, repr=False)

    @property
    def extent(self) -> Window:
        return Window(0, 0, self.width, self.height)

    @property
    def gsd(self) -> float | None:
        """Metres per pixel at the centre."""
        return float(resolution(self.ground.frame(self.width / 2, self.height / 2))) if self.ground.has_scale else None

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Native pixels (row, column, band) and where they are valid."""
        return next(self.read_many([window]))

    def read_many(self, windows: Sequence[Window]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Past the scene's edge, pixels repeat and are not valid. Each window must touch the scene."""
        with opened(self.path, sidecars=self.bands.has_mask or self.path.suffix.lower() == ".vrt") as dataset:
            # From the top down: a JPEG or PNG is decoded from its start again whenever a read goes back.
            downwards = sorted(windows, key=lambda window: window.y)
            found = [self.bands.read(dataset, self._inside(window)) for window in downwards]
        if stamp(self.path) != self.version:
            raise AtssError(f"{self.path}: changed during the run")
        by_window = dict(zip(downwards, found, strict=True))
        for window in windows:
            pixels, valid = by_window[window]
            if (inside := self._inside(window)) != window:
                rows, columns = inside.within(window)
                padding = ((rows.start, window.height - rows.stop), (columns.start, window.width - columns.stop))
                pixels, valid = np.pad(pixels, (*padding, (0, 0)), "edge"), np.pad(valid, padding)
            for patch in self.patches:
                patch.lay_on(pixels, window)
            yield pixels, valid

    def read_rgb(self, window: Window) -> np.ndarray:
        return self.stretch.display(self.read(window)[0])

    def thumbnail(self, side: int) -> np.ndarray:
        """All of it as a square of 8-bit RGB, from overviews or a JPEG's coarse levels where it has them."""
        palette = self.bands.palette
        method = Resampling.average if palette is None else Resampling.nearest
        with opened(self.path) as dataset:
            pixels = dataset.read(self.bands.data, out_shape=(side, side), resampling=method).transpose(1, 2, 0)
        return self.stretch.display(pixels if palette is None else palette[pixels[..., 0]])

    def _inside(self, window: Window) -> Window:
        if inside := window.overlap(self.extent):
            return inside
        raise AtssError(f"{self.path}: {window} lies outside its {self.width}×{self.height} pixels")


def open_raster(
    path: Path,
    *,
    gsd: float | None = None,
    fallback_gsd: float | None = None,
    crs: str | None = None,
    band_names: Sequence[str] | None = None,
) -> Raster:
    """`gsd` overrides the georeference; `fallback_gsd` counts only where there is none."""
    with opened(path) as dataset, about(path):
        if dataset.dtypes[0].startswith("complex"):
            raise AtssError("holds complex radar samples, and ATSS draws optical imagery only")
        if (dataset.gcps[0] or dataset.rpcs) and dataset.transform.is_identity:
            raise AtssError("has control points or RPCs but no map grid: rectify it first, for example with gdalwarp")
        bands = _bands(dataset, band_names)
        samples = np.zeros((0, len(bands.names)), np.uint8)
        if dataset.dtypes[0] != "uint8" or len(bands.names) not in (1, 3):
            parts = (bands.read(dataset, window) for window in _sample_windows(dataset))
            samples = np.concatenate([pixels[valid] for pixels, valid in parts])
        transform = _transform(dataset, path)
        crs = _crs(dataset, transform, path, crs)
        ground = Ground(gsd or (None if crs else fallback_gsd), crs, tuple(transform)[:6] if crs else None)
        recorded = dataset.tags().get(STRETCH_TAG) if band_names is None else None
        stretch = Stretch.from_record(orjson.loads(recorded)) if recorded else Stretch.fit(samples, bands.rgb)
        sources = tuple(filter(Path.is_file, map(Path, dataset.files[1:]))) if dataset.driver == "VRT" else ()
        return Raster(
            path, dataset.width, dataset.height, dataset.dtypes[0], bands, stretch, ground, stamp(path), sources
        )


def _sample_windows(dataset: rasterio.DatasetReader) -> list[Window]:
    """The whole of a small scene; a grid of patches from a large one, which may have no overviews."""

    def spans(extent: int) -> list[tuple[int, int]]:
        if extent <= SAMPLE_SIDE * SAMPLES_ACROSS:
            return [(0, extent)]
        return [(int(start), SAMPLE_SIDE) for start in np.linspace(0, extent - SAMPLE_SIDE, SAMPLES_ACROSS)]

    return [Window(x, y, width, height) for y, height in spans(dataset.height) for x, width in spans(dataset.width)]


def _transform(dataset: rasterio.DatasetReader, path: Path) -> affine.Affine:
    if dataset.transform.is_identity and not store_of(path).gdal_reads_world_files:
        for suffix in (f"{path.suffix[:2]}{path.suffix[-1]}w", f"{path.suffix}w", ".wld"):
            if (sidecar := path.with_suffix(suffix)).is_file():
                try:
                    return affine.loadsw(read_text(sidecar))
                except ValueError as error:
                    raise AtssError(f"{sidecar}: not a world file ({error})") from error
    return dataset.transform


def _crs(dataset: rasterio.DatasetReader, transform: affine.Affine, path: Path, stated: str | None) -> str | None:
    if transform.is_identity:
        if stated:
            raise AtssError("`crs` is given, but there is no transform or world file to go with it")
        return None
    sidecar = path.with_suffix(".prj")  # GDAL reads a PNG's or JPEG's world file, but not this
    found = stated or dataset.crs or (read_text(sidecar) if sidecar.is_file() else None)
    try:
        crs = rasterio.CRS.from_user_input(found) if found else None
    except CRSError as error:
        raise AtssError(f"unknown CRS: {error}") from error
    return crs.to_wkt() if crs and (crs.is_geographic or crs.is_projected) else None


def _bands(dataset: rasterio.DatasetReader, stated: Sequence[str] | None) -> Bands:
    has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
    if dataset.colorinterp[0] == ColorInterp.palette:
        palette = np.array([colour[:3] for colour in dataset.colormap(1).values()], np.uint8)
        return Bands((1,), COLOURS, None, dataset.nodata, has_mask, palette)
    if stated and len(stated) != dataset.count:
        raise AtssError(f"has {dataset.count} bands, but `bands` names {len(stated)}")
    names = [name.lower() for name in stated] if stated else _band_names(dataset)
    data = tuple(number for number, name in enumerate(names, 1) if name != "alpha")
    if not data:
        raise AtssError("has no band but alpha")
    alpha = names.index("alpha") + 1 if "alpha" in names else None
    return Bands(data, tuple(names[number - 1] for number in data), alpha, dataset.nodata, has_mask)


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
    windows = (rasterio.windows.Window(*window) for window in _sample_windows(dataset))
    values = np.concatenate([dataset.read(band, window=window).ravel() for window in windows])
    return bool(((values == 0) | (values == values.max())).mean() > 0.8)
