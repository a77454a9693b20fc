"""Vector files, and their shapes in a scene's pixels."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from atss.errors import AtssError, about, suggestion
from atss.scenes.raster import Raster
from atss.storage.files import read_json, require_utf8
from atss.storage.stores import store_of

SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")


@dataclass(frozen=True)
class Features:
    path: Path
    shapes: np.ndarray
    properties: list[dict[str, Any]]  # keys in lower case, with empty values left out
    crs: str  # or "pixels"

    def seen_in(self, raster: Raster) -> list[tuple[int, Any]]:
        """The index and pixel geometry of each feature that touches the scene."""
        if self.crs == "pixels":
            shapes = self.shapes
        else:
            with about(f"{self.path} over {raster.path.name}"):
                shapes = shapely.transform(self.shapes, lambda points: raster.ground.from_crs(points, self.crs))
        finite = np.flatnonzero(np.isfinite(shapely.bounds(shapes)).all(1))
        touching = finite[shapely.intersects(shapely.envelope(shapes[finite]), shapely.box(*raster.extent))]
        return [(index, shapes[index]) for index in touching.tolist()]

    def missed(self, what: str) -> AtssError:
        x, y = shapely.get_coordinates(self.shapes)[0].round(5)
        return AtssError(
            f"{self.path}: none of its {what} lies on a scene. Its first point is ({x}, {y}): "
            "check its CRS, and that longitude comes before latitude."
        )


def _shapes_written(path: Path) -> int:
    """GDAL skips a malformed feature in silence, and a lost label is an unlabelled aircraft."""
    features = read_json(path).get("features") or []
    return sum(bool((entry.get("geometry") or {}).get("coordinates")) for entry in features if isinstance(entry, dict))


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
            frame = geopandas.read_file(local, layer=layer or layers[0])
        if crs and crs != "pixels":
            frame = frame.set_crs(crs, allow_override=True)
    except (DataSourceError, DataLayerError, CRSError, shapely.errors.GEOSException) as error:
        raise AtssError(f"{path}: cannot be read as vectors ({error})") from error
    frame = frame[frame.geometry.notna() & ~frame.geometry.is_empty]
    if path.suffix.lower().endswith("json") and (lost := _shapes_written(local) - len(frame)) > 0:
        raise AtssError(f"{path}: {lost} of its features are not valid GeoJSON: check their `type` and `coordinates`")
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
    return Features(path, shapely.force_2d(frame.geometry.to_numpy()), properties, name)
