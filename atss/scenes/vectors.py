"""Vector files, and their shapes in a scene's pixels."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from atss.errors import AtssError, about, suggestion
from atss.scenes.raster import Raster
from atss.storage.files import read_json, require_utf8
from atss.storage.stores import store_of

SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
NEAR = 0.02  # of a scene's size
# Pixels as QGIS shows an image that has no georeference: y runs down from 0 through the negative numbers.
IMAGE_PLANE = "ATSS image plane"
INVALID = "are not valid GeoJSON: check their `type` and `coordinates`"


@dataclass(frozen=True)
class Features:
    path: Path
    shapes: np.ndarray
    properties: list[dict[str, Any]]  # keys in lower case, with empty values left out
    crs: str  # or "pixels"
    numbers: list[int]  # of each in the file
    blank: list[int]  # the numbers of those that have no usable shape
    lost: int  # how many GDAL could not read at all

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)

    def _near(self, raster: Raster) -> np.ndarray:
        """Indexes of the features around a scene, so that each scene costs no more than its own."""
        steps = np.linspace(-NEAR, 1 + NEAR, 5)
        points = np.array(np.meshgrid(steps * raster.width, steps * raster.height)).reshape(2, -1).T
        if self.crs != "pixels":
            points = raster.ground.to_crs(points, self.crs)
        if not np.isfinite(points).all():
            return np.arange(len(self.shapes))
        (west, south), (east, north) = points.min(0), points.max(0)
        pad = NEAR * (east - west)  # which reaches the antimeridian, if the scene lies across it
        boxes = [shapely.box(west - pad + turn, south, east + pad + turn, north) for turn in (0, 360, -360)]
        return np.unique(self._tree.query(boxes)[1])

    def seen_in(self, raster: Raster) -> list[tuple[int, Any]]:
        """The index and pixel geometry of each feature that touches the scene."""
        with about(f"{self.path} over {raster.path.name}"):
            near = self._near(raster)
            shapes = self.shapes[near]
            if self.crs != "pixels" and len(near):
                shapes = shapely.transform(shapes, lambda points: raster.ground.from_crs(points, self.crs))
        finite = np.flatnonzero(np.isfinite(shapely.bounds(shapes)).all(1))
        touching = finite[shapely.intersects(shapely.envelope(shapes[finite]), shapely.box(*raster.extent))]
        return list(zip(near[touching].tolist(), shapes[touching], strict=True))

    def refuse_faults(self) -> None:
        if self.lost:
            raise AtssError(f"{self.path}: {self.lost} of its features {INVALID}")

    def missed(self, what: str) -> AtssError:
        x, y = shapely.get_coordinates(self.shapes)[0].round(5)
        return AtssError(
            f"{self.path}: none of its {what} lies on a scene. Its first point is ({x}, {y}): "
            "check its CRS, and that longitude comes before latitude."
        )


def _lost_features(path: Path, has_shape: np.ndarray) -> int:
    """GDAL skips or blanks a malformed feature in silence."""
    features = read_json(path).get("features") or []
    written = sum(not isinstance(entry, dict) or entry.get("geometry", True) is not None for entry in features)
    return max(written - int(has_shape.sum()), 0)


def read_features(path: Path, layer: str | None = None, crs: str | None = None) -> Features:
    """`crs` overrides the file's own; "pixels" says that the coordinates are the scene's x and y."""
    require_utf8(path)
    if not path.is_file():
        raise AtssError(f"{path}: no such file")
    with store_of(path).local_copy(path, SHAPEFILE_PARTS) as local:
        return _read(path, local, layer, crs)


def _read(path: Path, local: Path, layer: str | None, crs: str | None) -> Features:
    import geopandas
    from pyogrio.errors import DataLayerError, DataSourceError
    from pyproj.exceptions import CRSError

    try:
        layers = [name for name, kind in geopandas.list_layers(local).to_numpy() if isinstance(kind, str)]
        if layer is None and len(layers) > 1:
            raise AtssError(f"{path}: has the layers {', '.join(layers)}. Name one with `layer`.")
        if layer is not None and layer not in layers:
            raise AtssError(f"{path}: has no layer '{layer}'. {suggestion(layer, layers)}")
        if not layers:
            raise AtssError(f"{path}: has no geometry")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Several features with id")  # ids are not used
            warnings.filterwarnings("ignore", "invalid value|Non closed ring")  # those are counted below
            frame = geopandas.read_file(local, layer=layer or layers[0], on_invalid="fix")
        if crs and crs != "pixels":
            frame = frame.set_crs(crs, allow_override=True)
    except (DataSourceError, DataLayerError, CRSError, shapely.errors.GEOSException) as error:
        raise AtssError(f"{path}: cannot be read as vectors ({error})") from error
    if frame.crs is not None and frame.crs.name == IMAGE_PLANE:
        frame, crs = frame.set_geometry(frame.geometry.scale(1, -1, origin=(0, 0))), "pixels"
    shapes = frame.geometry.to_numpy()
    usable = ~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)
    lost = _lost_features(local, usable) if path.suffix.lower().endswith("json") else 0
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    usable[owners[~np.isfinite(points).all(1)]] = False
    frame = frame[usable]
    if crs != "pixels" and len(frame):
        if frame.crs is None:
            raise AtssError(f"{path}: states no CRS. Give `crs`, or `crs: pixels`.")
        if frame.crs.is_geographic and (np.abs(frame.total_bounds) > (360, 90, 360, 90)).any():
            raise AtssError(
                f"{path}: its coordinates reach {np.abs(frame.total_bounds).max():g}, which is no longitude and "
                "latitude. If they are projected give `crs`; if pixels, `crs: pixels`; if swapped, put longitude first."
            )
    table = frame.drop(columns=frame.geometry.name).astype(object)
    rows = table.where(table.notna(), None).to_dict("records") or [{} for _ in range(len(frame))]
    properties = [{key.lower(): value for key, value in row.items() if value is not None} for row in rows]
    name = "pixels" if crs == "pixels" or frame.crs is None else frame.crs.to_wkt()
    numbers, blank = ((np.flatnonzero(which) + 1).tolist() for which in (usable, ~usable))
    return Features(path, shapely.force_2d(frame.geometry.to_numpy()), properties, name, numbers, blank, lost)
