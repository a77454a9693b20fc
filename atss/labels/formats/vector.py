"""Labels on the map: GeoJSON, GeoPackage and Shapefile in, with RarePlanes' and xView's columns, and GeoJSON out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from atss.errors import AtssError
from atss.labels.formats.entry import Entry, LabelFile, MapEntry, class_name, is_set, numbers, score_in
from atss.labels.keypoints import diamond
from atss.labels.label import Label, LabelledImage
from atss.scenes.ground import Ground

CLASS_COLUMNS = ("class", "class_name", "classname", "category", "label", "label_name", "role", "type")
IMAGE_COLUMNS = (
    "file_name",
    "filename",
    "image",
    "image_name",
    "image_fname",
    "image_path",
    "image_id",
    "scene",
    "file",
    "path",
)
XVIEW_AIRCRAFT = {11: "Fixed-wing Aircraft", 12: "Small Aircraft", 13: "Cargo Plane", 15: "Helicopter"}
XVIEW_OTHERS = {"vehicle": range(17, 39), "vessel": range(40, 53), "engineering vehicle": range(53, 67),
                "construction site": (79,), "vehicle lot": (83,), "helipad": (84,), "container lot": (89,)}  # fmt: skip


def is_geojson(file: LabelFile) -> bool:
    document = file.json
    return (
        isinstance(document, dict)
        and document.get("type") in ("FeatureCollection", "Feature")
        and "stac_version" not in document
    )


def is_xview(file: LabelFile) -> bool:
    features = (file.json.get("features") or [])[:20] if is_geojson(file) else []
    return any(isinstance(one, dict) and "bounds_imcoords" in (one.get("properties") or ()) for one in features)


def read_xview(file: LabelFile) -> Iterator[Entry]:
    """By its boxes in pixels, which are what its authors train on."""
    file.classes = list(XVIEW_AIRCRAFT.values())
    names = {number: name for name, some in XVIEW_OTHERS.items() for number in some} | XVIEW_AIRCRAFT
    entries: dict[str | None, Entry] = {}
    for number, feature in enumerate(file.json["features"], 1):
        properties = feature.get("properties") or {}
        entry = entries.setdefault(key := properties.get("image_id"), Entry(key))
        with entry.record(f"feature {number}") as keep:
            corners = np.array(numbers(properties["bounds_imcoords"].split(","))).reshape(2, 2)
            keep(Label.around(names.get(int(properties["type_id"]), "building"), corners))
    yield from entries.values()


def is_rareplanes(properties: Mapping[str, Any]) -> bool:
    return "wingspan" in properties and "wing_type" in properties


def rareplanes_label(name: str, ring: np.ndarray, properties: Mapping[str, Any]) -> Label:
    """The corners of a diamond that a tile's edge has cut are not an aircraft's nose and wings."""
    ring = ring[:-1] if (ring[0] == ring[-1]).all() else ring
    visible = min(float(properties.get("partialdec") or 1), 1)
    if is_set(properties.get("truncated")) or visible < 0.999 or len(ring) != 4:
        return Label.around(name, ring, visible=visible, truncated=True)
    return Label.around(name, ring, **diamond(ring))


def _label(shape: Any, properties: Mapping[str, Any]) -> Label:
    import shapely

    name = class_name(next((properties[key] for key in CLASS_COLUMNS if key in properties), None))
    rings = [
        shapely.get_coordinates(part.exterior)[:-1] for part in shapely.get_parts(shape) if part.geom_type == "Polygon"
    ]
    if not rings and shapely.get_num_coordinates(shape) != 1:
        raise ValueError(f"it is a {shape.geom_type}, and labels are polygons or single points")
    if rings and is_rareplanes(properties):
        return rareplanes_label(name, rings[0], properties)
    if len(rings) > 1:
        label = Label.around(name, np.concatenate(rings), polygons=tuple(rings))
    else:
        label = Label.outlined(name, rings[0] if rings else shapely.get_coordinates(shape))
    return replace(
        label,
        synthetic=properties.get("synthetic") is True,
        score=score_in(properties),
        crowd=is_set(properties.get("ignore")),
        difficult=is_set(properties.get("difficult")),
        truncated=is_set(properties.get("truncated")),
    )


def _image_key(properties: Mapping[str, Any]) -> str | None:
    if "cat_id" in properties and "loc_id" in properties:  # RarePlanes names its images so
        return f"{str(properties['loc_id']).removesuffix('.0')}_{properties['cat_id']}"
    return next((str(properties[key]) for key in IMAGE_COLUMNS if key in properties), None)


def read(file: LabelFile) -> Iterator[MapEntry]:
    from atss.scenes.vectors import read_features

    features = read_features(file.path, file.layer, file.crs)
    keys_bind = any("cat_id" in one and "loc_id" in one for one in features.properties)
    keys = list(map(_image_key, features.properties))
    yield MapEntry(features, lambda index, shape: _label(shape, features.properties[index]), keys, keys_bind)


def on_the_map(label: Label, ground: Ground) -> Any:
    """Cut in two at the antimeridian, as RFC 7946 asks."""
    import shapely

    parts = [shapely.make_valid(shapely.Polygon(ring)) for ring in label.polygons or [label.corners]]
    shape = shapely.transform(shapely.union_all(parts), ground.to_lonlat)
    west, _, east, _ = shape.bounds
    if east - west > 180 or east > 180 or west < -180:
        whole = shapely.transform(shape, lambda points: np.c_[points[:, 0] % 360, points[:, 1]])
        western, eastern = (shapely.clip_by_rect(whole, left, -90, left + 180, 90) for left in (0, 180))
        shape = shapely.union(western, shapely.transform(eastern, lambda points: points - (360, 0)))
    return shapely.orient_polygons(shape)


def features_of(image: LabelledImage) -> Iterator[dict[str, Any]]:
    """RFC 7946 features. Keypoints are properties, since the order of a ring is not theirs to keep."""
    if "crs" not in image.details:
        raise AtssError(f"GeoJSON needs a georeference, and {image.details.get('scene', image.path.name)} has none")
    ground = Ground(crs=image.details["crs"], transform=tuple(image.details["transform"]))
    for label in image.labels:
        properties = {"class": label.category, "image": image.path.name, "synthetic": label.synthetic}
        properties |= {"heading": label.heading, "visible": label.visible, **label.details}
        properties |= {} if label.score is None else {"score": round(label.score, 4)}
        flags = {"ignore": label.crowd, "difficult": label.difficult, "truncated": label.truncated}
        properties |= {name: True for name, flag in flags.items() if flag}
        if label.keypoints is not None:
            points = ground.to_lonlat(label.keypoints[:, :2]).tolist()
            properties["keypoints"] = [
                point if flag else None for point, flag in zip(points, label.keypoints[:, 2], strict=True)
            ]
        yield {"type": "Feature", "properties": properties, "geometry": on_the_map(label, ground).__geo_interface__}
