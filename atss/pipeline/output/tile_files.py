"""Tiles as files: PNG, JPEG, GeoTIFF and Zarr, and whole scenes as COGs."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning

from atss.errors import AtssError
from atss.pictures import encode
from atss.scenes.radiometry import Stretch, displayed
from atss.scenes.raster import STRETCH_TAG, Raster, open_raster
from atss.scenes.raster.bands import COLOURS
from atss.scenes.raster.opening import opened
from atss.scenes.window import Window
from atss.storage.files import to_json


def transform_of(raster: Raster, window: Window) -> tuple[float, ...]:
    matrix = raster.ground.affine @ [(1, 0, window.x), (0, 1, window.y), (0, 0, 1)]
    return tuple(matrix[:2].ravel().tolist())


def write_tile(path: Path, raster: Raster, window: Window, pixels: np.ndarray, valid: np.ndarray) -> None:
    if not path.parent.is_dir():  # quicker than being refused
        path.parent.mkdir(parents=True)
    if path.suffix == ".zarr":
        _write_zarr(path, raster, window, pixels, valid)
    elif path.suffix == ".tif":
        with rasterio.MemoryFile() as memory:  # on a full disk, GDAL would only log that it had failed
            with _geotiff(memory.name, raster, window) as file:
                _write_window(file, raster, pixels, valid, Window(0, 0, window.width, window.height))
            path.write_bytes(memory.read())
    else:
        path.write_bytes(encode(displayed(raster.stretch, pixels, valid), path.suffix))


@contextmanager
def _geotiff(path: Path | str, raster: Raster, window: Window, **options: Any) -> Iterator[Any]:
    names = raster.bands.names
    if raster.ground.crs:
        options |= {"crs": raster.ground.crs, "transform": rasterio.Affine(*transform_of(raster, window))}
    # Left alone, GDAL would call a fourth 8-bit band alpha.
    options |= {"photometric": "RGB" if names[:3] == COLOURS else "MINISBLACK", "alpha": "UNSPECIFIED"}
    shape = (window.width, window.height, len(names))
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_PAM_ENABLED=False), warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        with rasterio.open(
            path,
            "w",
            "GTiff",
            *shape,
            dtype=raster.dtype if raster.bands.palette is None else "uint8",
            nodata=raster.bands.nodata,
            compress="deflate",
            zlevel=1,
            **options,
        ) as file:
            file.descriptions = names
            if raster.bands.scales:
                file.scales, file.offsets = raster.bands.scales, raster.bands.offsets
            file.colorinterp = [ColorInterp[name] if name in COLOURS else ColorInterp.undefined for name in names]
            file.update_tags(**{STRETCH_TAG: to_json(raster.stretch).decode()})
            yield file


def _write_window(file: Any, raster: Raster, pixels: np.ndarray, valid: np.ndarray, window: Window) -> None:
    area = rasterio.windows.Window(*window)
    file.write(pixels.transpose(2, 0, 1), window=area)
    if raster.bands.needs_mask:
        file.write_mask(valid, window=area)


def _write_zarr(path: Path, raster: Raster, window: Window, pixels: np.ndarray, valid: np.ndarray) -> None:
    import zarr

    attributes: dict[str, Any] = {"bands": raster.bands.names, "stretch": to_json(raster.stretch).decode()}
    if raster.bands.scales:
        attributes |= {"scales": raster.bands.scales, "offsets": raster.bands.offsets}
    a, b, c, d, e, f = 1.0, 0.0, window.x, 0.0, 1.0, window.y
    if raster.ground.crs:
        attributes |= {"crs": raster.ground.crs, "transform": transform_of(raster, window)}
        a, b, c, d, e, f = attributes["transform"]
    arrays = {"image": (pixels.transpose(2, 0, 1), ("band", "y", "x")), "valid": (valid, ("y", "x"))}
    if b == d == 0:  # a rotated grid has no coordinate that belongs to one axis
        arrays["x"] = (c + a * (np.arange(window.width) + 0.5), ("x",))
        arrays["y"] = (f + e * (np.arange(window.height) + 0.5), ("y",))
    group = zarr.create_group(path, overwrite=True, attributes=attributes)
    for name, (data, dimensions) in arrays.items():
        group.create_array(name, data=data, chunks=data.shape, dimension_names=dimensions)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")  # not yet in the standard, but xarray looks for it
        zarr.consolidate_metadata(path)


def write_cog(path: Path, raster: Raster, pieces: Iterable[tuple[Window, Path]]) -> None:
    """A piece at a time, so that a scene larger than memory can be written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        scratch = Path(folder, "whole.tif")
        with _geotiff(scratch, raster, raster.extent, tiled=True, bigtiff="if_safer") as file:
            for window, piece in pieces:
                with opened(piece) as dataset:
                    _write_window(file, raster, dataset.read().transpose(1, 2, 0), dataset.dataset_mask() > 0, window)
        with rasterio.Env(GDAL_PAM_ENABLED=False):
            rasterio.shutil.copy(scratch, path, driver="COG", compress="deflate", bigtiff="if_safer")


def read_rgb(path: Path) -> np.ndarray:
    """Any tile that ATSS wrote, through its scene's stretch."""
    if path.suffix != ".zarr":
        raster = open_raster(path)
        return displayed(raster.stretch, *raster.read(raster.extent))
    import orjson
    import zarr

    try:
        group = zarr.open_group(path, mode="r")
        stretch = Stretch.from_record(orjson.loads(str(group.attrs["stretch"])))
        return displayed(stretch, np.asarray(group["image"]).transpose(1, 2, 0), np.asarray(group["valid"]))
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise AtssError(f"{path}: not a whole Zarr tile ({error})") from error
