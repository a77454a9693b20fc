"""Labels on the map: GeoJSON, GeoPackage and Shapefile in, with RarePlanes' diamonds, and GeoJSON out."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from atss.errors import AtssError
from atss.labels.label import DEFAULT_CLASS, Label, LabelledImage
from atss.scenes.ground import Ground
from atss.scenes.raster import Raster
from atss.scenes.vectors import Features, read_features

CLASS_COLUMNS = ("class", "class_name", "classname", "category", "label", "role", "type")
RAREPLANES_COLUMNS = {"wingspan", "wing_type"}


def read(files: Sequence[Path], rasters: Sequence[Raster], layer: str | None, crs: str | None) -> list[LabelledImage]:
    if not rasters:
        raise AtssError(f"{files[0]}: no images lie beside it: say which folder they are in")
    images = [LabelledImage(raster.path, raster.width, raster.height) for raster in rasters]
    stems = {raster.path.stem for raster in rasters}
    one_each, seen = len(files) > 1 and any(path.stem in stems for path in files), None
    for path in files:
        mine = [pair for pair in zip(rasters, images, strict=True) if not one_each or pair[0].path.stem == path.stem]
        if not mine:
            continue
        features = read_features(path, layer, crs)
        seen = features if len(features.shapes) else seen
        if features.crs == "pixels" and len(mine) > 1:
            raise AtssError(f"{path}: `crs: pixels` can label only one scene")
        for raster, image in mine:
            if raster.ground.crs or features.crs == "pixels" or len(mine) == 1:
                image.labels += _labels(features, raster, len(mine) > 1)
            elif len(features.shapes):
                raise AtssError(f"{path}: is on the map, but {raster.path} has no georeference")
    if seen and not any(image.labels for image in images):
        raise seen.missed("labels")
    return images


def _labels(features: Features, raster: Raster, shared: bool) -> Iterator[Label]:
    for index, shape in features.seen_in(raster):
        properties = features.properties[index]
        if (
            shared
            and Path(str(properties.get("image", raster.path))).name != raster.path.name
            and "synthetic" in properties
        ):
            continue  # ATSS wrote it for another layout of the same ground
        rings = [shapely.get_coordinates(part.exterior)[:-1] for part in shapely.get_parts(shape) if part.area]
        if not rings:
            raise AtssError(
                f"{features.path}: feature {index + 1} is a {shape.geom_type} with no area; labels are polygons"
            )
        category = next((str(properties[key]) for key in CLASS_COLUMNS if key in properties), DEFAULT_CLASS)
        geometry: dict[str, Any] = {"polygons": tuple(rings)}
        if len(rings) == 1 and len(rings[0]) == 4:
            geometry = _diamond(rings[0]) if properties.keys() >= RAREPLANES_COLUMNS else {"obb": rings[0]}
        label = Label.around(category, np.concatenate(rings), synthetic=properties.get("synthetic") is True, **geometry)
        if label.window.overlap(raster.extent):
            yield label


def _diamond(corners: np.ndarray) -> dict[str, Any]:
    """Nose, a wing, tail, the other wing. Writers reverse rings, so which wing is left comes from the geometry."""
    nose, wing, tail, other = corners
    forward = (nose - tail) / np.linalg.norm(nose - tail)
    right = np.array([-forward[1], forward[0]])
    left_wing, right_wing = sorted((wing, other), key=lambda point: point @ right)
    sides, ends = (left_wing @ right, right_wing @ right), (nose @ forward, tail @ forward)
    obb = np.array([sides[side] * right + ends[end] * forward for side, end in ((0, 0), (1, 0), (1, 1), (0, 1))])
    return {"obb": obb, "keypoints": np.c_[[nose, left_wing, tail, right_wing], np.full(4, 2)]}


def features_of(image: LabelledImage) -> Iterator[dict[str, Any]]:
    """RFC 7946 features. Keypoints are properties, since the order of a ring is not theirs to keep."""
    if "crs" not in image.details:
        raise AtssError(f"GeoJSON needs a georeference, and {image.details.get('scene', image.path.name)} has none")
    ground = Ground(crs=image.details["crs"], transform=tuple(image.details["transform"]))
    for label in image.labels:
        parts = [shapely.make_valid(shapely.Polygon(ring)) for ring in label.polygons or [label.corners]]
        shape = shapely.orient_polygons(shapely.transform(shapely.union_all(parts), ground.to_lonlat))
        properties = {"class": label.category, "image": image.path.name, "synthetic": label.synthetic}
        properties |= {"heading": label.heading, "visible": label.visible, **label.details}
        if label.keypoints is not None:
            points = ground.to_lonlat(label.keypoints[:, :2]).tolist()
            properties["keypoints"] = [
                point if flag else None for point, flag in zip(points, label.keypoints[:, 2], strict=True)
            ]
        yield {"type": "Feature", "properties": properties, "geometry": shape.__geo_interface__}
