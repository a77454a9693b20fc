"""Found aircraft as one file, for a GIS or a labelling tool. Each such file can be read back as labels."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from atss.errors import AtssError
from atss.labels.formats import coco
from atss.labels.formats.vector import on_the_map
from atss.labels.label import DOUBTFUL_CLASS, Label, LabelledImage
from atss.labels.matching.by_name import plain
from atss.scenes.raster import Raster
from atss.storage.files import to_json
from atss.storage.ownership.seal import BLANK
from atss.storage.stores import is_url

SUFFIXES = (".json", ".gpkg", ".geojson")
COLUMNS = {"class": object, "score": float, "doubt": float, "image": object, "heading": float, "length": float,
           "span": float, "synthetic": bool}  # fmt: skip


def _class_of(label: Label) -> str:
    return DOUBTFUL_CLASS if label.is_doubtful else label.category


def repeated_name(rasters: Sequence[Raster]) -> Path | None:
    """A scene that a file's name alone cannot tell from another."""
    first: dict[str, Path] = {}
    return next((one.path for one in rasters if first.setdefault(plain(one.path.stem), one.path) != one.path), None)


def why_not(suffix: str, rasters: Sequence[Raster]) -> str | None:
    """Why these scenes' aircraft cannot go into such a file."""
    bare = next((raster.path for raster in rasters if not raster.ground.crs), None)
    if suffix == ".geojson" and bare:
        return f"GeoJSON needs a georeference, and {bare} has none. Write .gpkg or .json."
    if suffix == ".gpkg" and bare and (twin := repeated_name(rasters)):
        return f"scenes with no georeference are told apart by name, and {twin} shares its own. Write .json."
    return None


def _coco(images: Sequence[LabelledImage], classes: Sequence[str], path: Path, folder: Path) -> None:
    names = list(dict.fromkeys([*classes, *(_class_of(label) for image in images for label in image.labels)]))

    def name_of(image: LabelledImage) -> str:
        return str(image.path) if is_url(image.path) else Path(os.path.relpath(image.path, folder)).as_posix()

    records = (coco.image_record(image, name_of(image), number) for number, image in enumerate(images, 1))
    annotations = (
        coco.annotation_record(label, number, names.index(_class_of(label)) + 1)
        for number, image in enumerate(images, 1)
        for label in image.labels
    )
    coco.write_stream(path, names, map(to_json, records), map(to_json, annotations), seal=BLANK)


def _rows(images: Sequence[LabelledImage]) -> Iterator[tuple[Raster, Label, dict[str, Any]]]:
    """Upright boxes, which are quick to correct and are read back as they are.

    A doubtful one's score goes under another name, so that changing its class is enough to accept it.
    """
    for image in images:
        for label in image.labels:
            score = None if label.score is None else round(label.score, 4)
            row = dict.fromkeys(COLUMNS) | {"class": _class_of(label), "doubt" if label.is_doubtful else "score": score}
            row |= {key: label.details.get(key) for key in ("length", "span")}
            row |= {"image": image.path.name, "heading": label.heading, "synthetic": False}
            yield image.open(), replace(label, polygons=(), obb=None), row


def _geopackage(images: Sequence[LabelledImage], path: Path) -> None:
    """In the scenes' own CRS if they share one."""
    import shapely
    from pyogrio import raw

    from atss.scenes.vectors import IMAGE_PLANE

    systems = {image.open().ground.crs for image in images}
    crs = None if None in systems else systems.pop() if len(systems) == 1 else "EPSG:4326"
    shapes, rows = [], []
    for raster, label, row in _rows(images):
        shapes.append(shapely.Polygon(raster.ground.to_crs(label.corners, crs) if crs else label.corners * (1, -1)))
        rows.append(row)
    raw.write(
        path,
        shapely.to_wkb(np.array(shapes, object)),
        [np.array([row[name] for row in rows], kind) for name, kind in COLUMNS.items()],
        list(COLUMNS),
        layer="aircraft",
        geometry_type="Polygon",
        crs=crs or f'LOCAL_CS["{IMAGE_PLANE}",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]',
        layer_options={"DESCRIPTION": BLANK},
        dataset_options={"VERSION": "1.3"},  # older releases of QGIS warn of later ones
    )


def found_file(images: Sequence[LabelledImage], classes: Sequence[str], path: Path) -> bytes:
    """What to write at `path`, with a blank for its seal."""
    suffix = path.suffix.lower()
    if reason := why_not(suffix, [image.open() for image in images]):
        raise AtssError(f"{path}: {reason}")
    if suffix == ".geojson":
        features = [
            {"type": "Feature", "properties": row, "geometry": on_the_map(label, raster.ground).__geo_interface__}
            for raster, label, row in _rows(images)
        ]
        return to_json({"type": "FeatureCollection", "seal": BLANK, "features": features})
    with TemporaryDirectory() as folder:
        draft = Path(folder, f"found{suffix}")
        if suffix == ".gpkg":
            _geopackage(images, draft)
        else:
            _coco(images, classes, draft, path.parent)
        return draft.read_bytes()
