"""The one reader of imagery, so that pixels and labels always agree."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import affine
import numpy as np
import orjson
import rasterio
from rasterio.enums import Resampling
from rasterio.errors import CRSError

from atss.errors import AtssError, about
from atss.scenes.ground import Ground, resolution
from atss.scenes.radiometry import Stretch
from atss.scenes.raster.bands import Bands, bands_of
from atss.scenes.raster.collar import find_collar, sentinel_in
from atss.scenes.raster.opening import kept_open, opened, sample_windows
from atss.scenes.raster.orientation import Orientation
from atss.scenes.window import Window
from atss.storage.files import content_key, digest, read_text, stamp, to_json
from atss.storage.listing import files_in
from atss.storage.stores import store_of

IMAGE_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".vrt", ".bmp", ".webp")
MOSAICS = (".vrt", ".til", ".xml")  # are made of other files
STRETCH_TAG = "ATSS_STRETCH"  # on tiles, so that they show as their scene does
FEWEST_SAMPLES, SEARCH_PIXELS = 1000, 2**24
FROM_THE_TOP = (".jpg", ".jpeg", ".png")  # can only be decoded from their first row on
KEPT_OPEN_PIXELS = 2**23  # from this size, such a file is read in several windows
KEPT_ROWS = 3200  # those of a row of blocks, and what its aircraft reach
Nodata = float | Literal["none"] | None  # a value, that there is none, or that it is to be found


def images_in(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


def orientation_of(path: Path) -> Orientation:
    with opened(path) as dataset:
        return Orientation.of(dataset)


def image_size(path: Path) -> tuple[int, int]:
    return orientation_of(path).size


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
    orientation: Orientation
    dtype: str
    bands: Bands
    stretch: Stretch
    ground: Ground
    version: object  # of the file when it was described
    parts: tuple[Path, ...] = ()  # the files that a VRT or a delivery is made of
    patches: tuple[Patch, ...] = field(default=(), compare=False, repr=False)

    @property
    def width(self) -> int:
        return self.orientation.size[0]

    @property
    def height(self) -> int:
        return self.orientation.size[1]

    @property
    def extent(self) -> Window:
        return Window(0, 0, self.width, self.height)

    @property
    def gsd(self) -> float | None:
        """Metres per pixel at the centre."""
        return float(resolution(self.ground.frame(self.width / 2, self.height / 2))) if self.ground.has_scale else None

    def content_key(self) -> str:
        """Changes with anything that changes the pixels it shows, or their size on the ground."""
        files = [content_key(path) for path in (self.path, *self.parts)]
        return digest(to_json([files, self.orientation, self.bands, self.stretch, self.ground]))

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Native pixels (row, column, band) and where they are valid."""
        return next(self.read_many([window]))

    def read_many(self, windows: Sequence[Window]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Past the scene's edge, pixels repeat and are not valid. Each window must touch the scene."""
        stored = {window: self.orientation.stored(self._inside(window)) for window in windows}
        with self._opened() as dataset:
            # From the top down: a JPEG or PNG is decoded from its start again whenever a read goes back.
            downwards = sorted(stored, key=lambda window: stored[window].y)
            found = [self.bands.read(dataset, stored[window]) for window in downwards]
        if stamp(self.path) != self.version:
            raise AtssError(f"{self.path}: changed during the run")
        by_window = dict(zip(downwards, found, strict=True))
        for window in windows:
            pixels, valid = map(self.orientation.shown, by_window[window])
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
        method = Resampling.average if self.bands.palette is None else Resampling.nearest
        with opened(self.path) as dataset:
            stored = dataset.read(self.bands.data, out_shape=(side, side), resampling=method).transpose(1, 2, 0)
        return self.orientation.shown(self.stretch.display(self.bands.decoded(stored)))

    def _opened(self) -> AbstractContextManager[rasterio.DatasetReader]:
        if self.path.suffix.lower() in FROM_THE_TOP and self.width * self.height > KEPT_OPEN_PIXELS:
            row_bytes = self.orientation.stored_size[0] * (len(self.bands.data) + 1) * np.dtype(self.dtype).itemsize
            return kept_open(self.path, self.version, KEPT_ROWS * row_bytes)
        return opened(self.path, sidecars=self.bands.gdal_mask or self.path.suffix.lower() in MOSAICS)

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
    nodata: Nodata = "none",
) -> Raster:
    """`gsd` overrides the georeference, and `fallback_gsd` stands in for one. `nodata` adds to the file's tag."""
    with opened(path) as dataset, about(path):
        if dataset.dtypes[0].startswith("complex"):
            raise AtssError("holds complex radar samples, and ATSS draws optical imagery only")
        if (dataset.gcps[0] or dataset.rpcs) and dataset.transform.is_identity and not (gsd or fallback_gsd):
            raise AtssError("has control points or RPCs but no map grid: give `gsd`, or rectify it with gdalwarp")
        bands = _with_nodata(dataset, bands_of(dataset, band_names), nodata)
        transform = _transform(dataset, path)
        crs = _crs(dataset, transform, path, crs)
        ground = Ground(gsd or (None if crs else fallback_gsd), crs, tuple(transform)[:6] if crs else None)
        recorded = dataset.tags().get(STRETCH_TAG) if band_names is None else None
        stretch = (
            Stretch.from_record(orjson.loads(recorded))
            if recorded
            else Stretch.fit(_samples(dataset, bands), bands.rgb)
        )
        parts = tuple(filter(Path.is_file, map(Path, dataset.files[1:]))) if path.suffix.lower() in MOSAICS else ()
        return Raster(path, Orientation.of(dataset), dataset.dtypes[0], bands, stretch, ground, stamp(path), parts)


def _with_nodata(dataset: rasterio.DatasetReader, bands: Bands, nodata: Nodata) -> Bands:
    if nodata is not None:
        if nodata == "none":
            return bands
        # The file's own tag still counts, through GDAL's mask.
        return replace(bands, nodata=nodata, gdal_mask=bands.gdal_mask or dataset.nodata is not None)
    if bands.has_holes or bands.palette is not None:
        return bands
    if np.dtype(dataset.dtypes[0]).kind != "u" and (sentinel := sentinel_in(_samples(dataset, bands))):
        return replace(bands, nodata=sentinel)
    return replace(bands, collar=find_collar(dataset, bands.data))


def _samples(dataset: rasterio.DatasetReader, bands: Bands) -> np.ndarray:
    """Valid pixels to fit a stretch on, one a row. Plain 8-bit imagery needs none."""
    if dataset.dtypes[0] == "uint8" and len(bands.names) in (1, 3):
        return np.zeros((0, len(bands.names)), np.uint8)

    def valid_in(windows: Iterable[Window], most: int) -> np.ndarray:
        parts = (pixels[valid] for pixels, valid in (bands.read(dataset, window) for window in windows))
        return np.concatenate([part[:: len(part) // most + 1].copy() for part in parts])

    windows = sample_windows(dataset)
    if len(samples := valid_in(windows, SEARCH_PIXELS)) >= FEWEST_SAMPLES or len(windows) == 1:
        return samples
    rows = max(SEARCH_PIXELS // dataset.width, 1)  # nearly all of it is nodata, so the rest must be sought
    strips = (Window(0, y, dataset.width, min(rows, dataset.height - y)) for y in range(0, dataset.height, rows))
    return valid_in(strips, 50 * FEWEST_SAMPLES)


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
