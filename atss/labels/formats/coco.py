"""COCO instances: read as they come, written with ids from 1."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from atss import __version__
from atss.errors import AtssError
from atss.labels.label import KEYPOINTS, Label, LabelledImage
from atss.labels.locate import ImageFinder
from atss.labels.masks import polygon_area, trace
from atss.storage.files import read_json, to_json

IMAGE_DETAILS = ("scene", "window", "layout", "sun", "crs", "transform")
LABEL_DETAILS = ("type", "source", "blend", "length", "ground", "aircraft_id")


def read(path: Path, finder: ImageFinder) -> list[LabelledImage]:
    return parse(read_json(path), path, finder)


def parse(document: Any, path: Path, finder: ImageFinder) -> list[LabelledImage]:
    if not isinstance(document, dict) or not isinstance(document.get("images"), list):
        raise AtssError(f"{path}: not a COCO file: it has no list of `images`")
    where = "categories"
    try:
        names = {str(entry["id"]): _name(entry["name"]) for entry in document.get("categories") or []}
        images: dict[str, LabelledImage] = {}
        for index, entry in enumerate(document["images"]):
            where = f"images[{index}]"
            if str(entry["id"]) in images:
                raise ValueError(f"id {entry['id']} is used twice")
            images[str(entry["id"])] = _image(entry, finder)
        for index, entry in enumerate(document.get("annotations") or []):
            where = f"annotations[{index}]"
            for key, known in (("image_id", images), ("category_id", names)):
                if str(entry[key]) not in known:
                    raise ValueError(f"{key} {entry[key]} is not defined")
            images[str(entry["image_id"])].labels.append(_label(entry, names[str(entry["category_id"])]))
    except KeyError as error:
        raise AtssError(f"{path}: {where}: the key {error} is missing") from error
    except (TypeError, ValueError, AtssError) as error:
        raise AtssError(f"{path}: {where}: {error}") from error
    return list(images.values())


def _name(given: Any) -> str:
    name = "" if given is None else str(given).strip()
    if not name or min(name) < " ":
        raise ValueError(f"{given!r} is not a class name")
    return name


def _image(entry: dict[str, Any], finder: ImageFinder) -> LabelledImage:
    return _described(finder.image(str(entry["file_name"]), entry.get("width"), entry.get("height")), entry)


def _described(image: LabelledImage, entry: dict[str, Any]) -> LabelledImage:
    if entry.get("gsd") is not None:
        image.gsd = float(entry["gsd"])
        if not image.gsd > 0:
            raise ValueError("`gsd` must be above 0")
    image.details = {key: entry[key] for key in IMAGE_DETAILS if key in entry}
    return image


def _label(entry: dict[str, Any], category: str) -> Label:
    polygons = _polygons(entry.get("segmentation"))
    keypoints = entry.get("keypoints") or []
    geometry = {
        "polygons": polygons,
        "obb": np.array(entry["obb"], float).reshape(4, 2) if entry.get("obb") else None,
        "keypoints": np.array(keypoints, float).reshape(4, 3) if len(keypoints) == 12 and any(keypoints) else None,
        "heading": entry.get("heading"),
        "visible": float(entry.get("visible", 1)),
        "synthetic": bool(entry.get("synthetic")),
        "crowd": bool(int(entry.get("iscrowd") or 0)),
        "details": {key: entry[key] for key in LABEL_DETAILS if key in entry},
    }
    if polygons and not entry.get("bbox"):
        return Label.around(category, np.concatenate(polygons), **geometry)
    x, y, width, height = map(float, entry["bbox"])
    if not (width > 0 and height > 0):
        raise ValueError(f"bbox {entry['bbox']} needs a width and a height above 0")
    return Label(category, (x, y, width, height), **geometry)  # type: ignore[arg-type]


def _polygons(segmentation: Any) -> tuple[np.ndarray, ...]:
    if not isinstance(segmentation, dict):
        return tuple(np.array(part, float).reshape(-1, 2) for part in segmentation or [] if len(part) >= 6)
    from pycocotools import mask as rle

    if isinstance(segmentation["counts"], list):
        segmentation = rle.frPyObjects(segmentation, *segmentation["size"])
    x, y, width, height = map(int, rle.toBbox(segmentation))
    return trace(rle.decode(segmentation)[y : y + height, x : x + width], x, y)


def read_stream(
    images: Iterable[bytes], annotations: Iterable[bytes], categories: Sequence[str]
) -> Iterator[LabelledImage]:
    """From ATSS's own records, which are in the order of their images, one image at a time."""
    waiting = map(orjson.loads, annotations)
    record = next(waiting, None)
    for entry in map(orjson.loads, images):
        image = _described(LabelledImage(Path(entry["file_name"]), entry["width"], entry["height"]), entry)
        while record and record["image_id"] == entry["id"]:
            image.labels.append(_label(record, categories[record["category_id"] - 1]))
            record = next(waiting, None)
        yield image


def image_record(image: LabelledImage, file_name: str, image_id: int) -> dict[str, Any]:
    record = {"id": image_id, "file_name": file_name, "width": image.width, "height": image.height}
    return record | ({"gsd": image.gsd} if image.gsd else {}) | image.details


def annotation_record(label: Label, image_id: int, category_id: int) -> dict[str, Any]:
    """Everything but the `id`, which only the finished file can give."""
    record: dict[str, Any] = {
        "image_id": image_id,
        "category_id": category_id,
        "bbox": [round(100 * value) / 100 for value in label.bbox],
        "area": label.area or polygon_area(label.polygons) or label.bbox[2] * label.bbox[3],
        "iscrowd": int(label.crowd),
        "segmentation": [polygon.ravel() for polygon in label.polygons],
        "keypoints": [0] * 12,
        "num_keypoints": 0,
        "visible": round(label.visible, 4),
        "synthetic": label.synthetic,
    }
    if label.keypoints is not None:
        points = label.keypoints.round(2).tolist()
        record["keypoints"] = [value for x, y, flag in points for value in (x, y, int(flag))]
        record["num_keypoints"] = sum(flag > 0 for _, _, flag in points)
    if label.obb is not None:
        record["obb"] = label.obb.round(2).ravel()
    if label.heading is not None:
        record["heading"] = round(label.heading, 2) % 360
    return record | label.details


def write_stream(path: Path, categories: Sequence[str], images: Iterable[bytes], annotations: Iterable[bytes]) -> None:
    """Write from records that are JSON already, one at a time, so that size costs no memory."""
    head = {
        "info": {"description": "Made with ATSS", "version": __version__},
        "licenses": [],
        "categories": [
            {
                "id": number,
                "name": name,
                "supercategory": "aircraft",
                "keypoints": KEYPOINTS,
                "skeleton": [[1, 3], [2, 4]],
            }
            for number, name in enumerate(categories, 1)
        ],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(to_json(head)[:-1] + b',\n"images":[')
        file.writelines(b"%s\n%s" % (b"," * (index > 0), record) for index, record in enumerate(images))
        file.write(b'],\n"annotations":[')
        for number, record in enumerate(annotations, 1):
            file.write(b'%s\n{"id":%d,%s' % (b"," * (number > 1), number, record[1:]))
        file.write(b"]}\n")
