"""Opening image files through GDAL."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from atss.errors import AtssError
from atss.scenes.window import Window
from atss.storage.files import require_utf8
from atss.storage.stores import store_of

SAMPLE_SIDE, SAMPLES_ACROSS = 128, 8
GDAL_OPTIONS = {
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,  # or a truncated JPEG is read with a grey lower half
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # that path does not notice a truncated file
}
CACHE_BYTES = 256 * 2**20

_kept = threading.local()  # a dataset is not shared between threads
_filtering = threading.Lock()  # and the filters of warnings are


@contextmanager
def _gdal(path: Path, sidecars: bool, cache_bytes: int = CACHE_BYTES) -> Iterator[None]:
    require_utf8(path)
    if not path.is_file():
        raise AtssError(f"{path}: no such image")
    try:
        # Sidecars are sought by name, since listing a large folder is slow.
        options = {"GDAL_DISABLE_READDIR_ON_OPEN": True if sidecars else "EMPTY_DIR", "GDAL_CACHEMAX": cache_bytes}
        with rasterio.Env(**GDAL_OPTIONS, **options):
            yield
    except RasterioError as error:
        raise AtssError(f"{path}: corrupt, truncated or not an image ({error.__cause__ or error})") from error


def _open(path: Path) -> rasterio.DatasetReader:
    with _filtering, warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)  # Ground asks for `gsd` instead
        return rasterio.open(**store_of(path).for_gdal(path))


@contextmanager
def opened(path: Path, sidecars: bool = True) -> Iterator[rasterio.DatasetReader]:
    with _gdal(path, sidecars), _open(path) as dataset:
        yield dataset


@contextmanager
def kept_open(path: Path, version: object, cache_bytes: int) -> Iterator[rasterio.DatasetReader]:
    """For a large JPEG or PNG, which can only be decoded from its top. Kept open, it goes on from where it was."""
    key = (os.getpid(), path, version)  # a forked process would share the file's position
    with _gdal(path, True, max(cache_bytes, CACHE_BYTES)):
        if getattr(_kept, "key", None) != key:
            let_go()
            _kept.dataset = _open(path)
            _kept.key = key
        yield _kept.dataset


def let_go() -> None:
    """Of the file that this thread keeps open."""
    _kept.key = _kept.dataset = None


def sample_windows(dataset: rasterio.DatasetReader) -> list[Window]:
    """The whole of a small scene; a grid of patches from a large one, which may have no overviews."""

    def spans(extent: int) -> list[tuple[int, int]]:
        if extent <= SAMPLE_SIDE * SAMPLES_ACROSS:
            return [(0, extent)]
        return [(int(start), SAMPLE_SIDE) for start in np.linspace(0, extent - SAMPLE_SIDE, SAMPLES_ACROSS)]

    return [Window(x, y, width, height) for y, height in spans(dataset.height) for x, width in spans(dataset.width)]
