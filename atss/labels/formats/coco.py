"""COCO instances, with CVAT's and RarePlanes' habits: read as they come, written with ids from 1."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from atss import __version__
from atss.errors import AtssError
from atss.labels import keypoints
from atss.labels.formats.entry import Entry, LabelFile, class_name, is_set, numbers, score_in, size_of
from atss.labels.formats.vector import is_rareplanes, rareplanes_label
from atss.labels.label import KEYPOINTS, Label, LabelledImage
from atss.labels.masks import polygon_area, trace_runs
from atss.storage.files import to_json

IMAGE_DETAILS = ("scene", "window", "layout", "sun", "crs", "transform")
LABEL_DETAILS = ("type", "source", "blend", "length", "span", "ground", "aircraft_id")
MOST_FILLED = 0.62  # of its box, by one aircraft; a region drawn around several is more solid


def recognises(file: LabelFile) -> bool:
    return isinstance(file.json, dict) and isinstance(file.json.get("images"), list)


def _declared(categories: dict[str, Any], annotations: list[Any]) -> list[str]:
    """Less a parent that has no labels of its own, such as Roboflow adds."""
    used = {str(one.get("category_id")) for one in annotations if isinstance(one, dict)}
    parents = {one.get("supercategory") for one in categories.values() if one.get("supercategory") != one["name"]}
    return [class_name(one["name"]) for key, one in categories.items() if key in used or one["name"] not in parents]


def read(file: LabelFile) -> Iterator[Entry]:
    document = file.json
    # Labels under another key would be lost. A list of images with no aircraft has no classes either.
    if "annotations" not in document and (others := document.keys() - {"images", "info", "licenses", "categories"}):
        raise AtssError(f"{file.path}: has no `annotations`, but has {sorted(others)}")
    annotations = document.get("annotations") or []
    categories = {str(one["id"]): one for one in document.get("categories") or [] if "name" in one}
    file.classes, file.lists_every_image = _declared(categories, annotations), True
    entries: dict[str, Entry] = {}
    for index, image in enumerate(document["images"]):
        try:
            entry = Entry(str(image["file_name"]), size=size_of(image.get("width"), image.get("height")))
            entry.gsd, entry.details = _gsd(image), _details(image, IMAGE_DETAILS)
            if entries.setdefault(str(image["id"]), entry) is not entry:
                raise ValueError(f"id {image['id']} is used twice")
        except (KeyError, TypeError, ValueError) as error:
            problem = f"the key {error} is missing" if isinstance(error, KeyError) else error
            raise AtssError(f"{file.path}: images[{index}]: {problem}") from error
    orphans = Entry()
    all_crowds = all(isinstance(one, dict) and one.get("iscrowd") for one in annotations)
    for index, annotation in enumerate(annotations):
        entry = entries.get(str(annotation.get("image_id")), orphans) if isinstance(annotation, dict) else orphans
        with entry.record(f"annotations[{index}]") as keep:
            if entry is orphans:
                raise ValueError(f"image_id {annotation['image_id']} is not defined")
            keep(_foreign_label(annotation, categories, all_crowds))
    yield from entries.values()
    if orphans.faults:
        yield orphans


def _gsd(image: dict[str, Any]) -> float | None:
    if image.get("gsd") is not None and not float(image["gsd"]) > 0:
        raise ValueError("`gsd` must be above 0")
    return image.get("gsd") and float(image["gsd"])


def _details(record: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: record[key] for key in keys if key in record}


def _foreign_label(record: dict[str, Any], categories: dict[str, Any], all_crowds: bool) -> Label:
    category = categories.get(str(record.get("category_id")))
    if is_rareplanes(record) and record.get("segmentation"):
        name = class_name(category["name"] if category else record.get("role"))
        return rareplanes_label(name, _polygons(record["segmentation"])[0], {k.lower(): v for k, v in record.items()})
    if category is None:
        raise ValueError(f"category_id {record['category_id']} is not defined")
    label = _label(record, class_name(category["name"]), category.get("keypoints") or ())
    attributes = record["attributes"] if isinstance(record.get("attributes"), dict) else {}
    if label.crowd and isinstance(record.get("segmentation"), dict):  # CVAT calls every painted mask a crowd
        area = polygon_area(label.polygons)
        in_one_piece = max((polygon_area([part]) for part in label.polygons), default=0) > area / 2
        if "attributes" in record or all_crowds or (in_one_piece and area < MOST_FILLED * np.prod(label.bbox[2:])):
            label = replace(label, crowd=False)
    flags = {name: True for name in ("difficult", "truncated") if is_set(attributes.get(name))}
    label = replace(label, **flags)  # type: ignore[arg-type]
    return label if label.polygons else label.turned(float(attributes.get("rotation") or 0))


def _label(record: dict[str, Any], category: str, keypoint_names: Sequence[str]) -> Label:
    polygons = _polygons(record.get("segmentation"))
    points = np.array(record.get("keypoints") or [], float).reshape(-1, 3) if keypoint_names else ()
    facts = {
        "polygons": polygons,
        "obb": np.array(record["obb"], float).reshape(4, 2) if np.size(record.get("obb", ())) == 8 else None,
        "keypoints": keypoints.by_name(keypoint_names, points),
        "heading": None if record.get("heading") is None else float(record["heading"]),
        "visible": float(record.get("visible", 1)),
        "synthetic": bool(record.get("synthetic")),
        "crowd": is_set(record.get("iscrowd")) or is_set(record.get("ignore")),
        "difficult": is_set(record.get("difficult")),
        "truncated": is_set(record.get("truncated")),
        "score": score_in(record),
        "details": _details(record, LABEL_DETAILS),
    }
    if polygons and not record.get("bbox"):
        return Label.around(category, np.concatenate(polygons), **facts)
    x, y, width, height = numbers(record["bbox"])
    return Label(category, (x, y, width, height), **facts)  # type: ignore[arg-type]


def _polygons(segmentation: Any) -> tuple[np.ndarray, ...]:
    if isinstance(segmentation, dict):
        counts = segmentation["counts"]
        return trace_runs(counts if isinstance(counts, list) else _decompressed(counts), segmentation["size"][0])
    if segmentation and not isinstance(segmentation[0], list):  # one polygon, not in a list
        segmentation = [segmentation]
    return tuple(np.array(part, float).reshape(-1, 2) for part in segmentation or [] if np.size(part) >= 6)


def _decompressed(text: str) -> list[int]:
    """Run lengths from COCO's string: five bits a letter, each run after the third as a difference.

    pycocotools gives them only as a mask the size of the whole image.
    """
    runs: list[int] = []
    value = shift = 0
    for letter in text.encode():
        value |= (letter - 48 & 0x1F) << shift
        shift += 5
        if not letter - 48 & 0x20:  # its last letter, whose top bit is the sign
            value -= bool(letter - 48 & 0x10) << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def own_image(record: dict[str, Any]) -> LabelledImage:
    """From a record that ATSS wrote."""
    size = record["width"], record["height"]
    return LabelledImage(Path(record["file_name"]), *size, gsd=_gsd(record), details=_details(record, IMAGE_DETAILS))


def own_label(record: dict[str, Any], category: str) -> Label:
    return _label(record, category, KEYPOINTS)


def read_stream(
    images: Iterable[bytes], annotations: Iterable[bytes], categories: Sequence[str]
) -> Iterator[LabelledImage]:
    """From ATSS's own records, which are in the order of their images, one image at a time."""
    waiting = map(orjson.loads, annotations)
    record = next(waiting, None)
    for entry in map(orjson.loads, images):
        image = own_image(entry)
        while record and record["image_id"] == entry["id"]:
            image.labels.append(own_label(record, categories[record["category_id"] - 1]))
            record = next(waiting, None)
        yield image


def image_record(image: LabelledImage, file_name: str, image_id: int) -> dict[str, Any]:
    record = {"id": image_id, "file_name": file_name, "width": image.width, "height": image.height}
    return record | ({"gsd": image.gsd} if image.gsd else {}) | image.details


def _hundredths(values: Iterable[float]) -> list[float]:
    return [round(100 * value) / 100 for value in values]


def annotation_record(label: Label, image_id: int, category_id: int) -> dict[str, Any]:
    """Everything but the `id`, which only the finished file can give."""
    record: dict[str, Any] = {
        "image_id": image_id,
        "category_id": category_id,
        "bbox": _hundredths(label.bbox),
        "area": label.area or polygon_area(label.polygons) or label.bbox[2] * label.bbox[3],
        "iscrowd": int(label.crowd),
        "segmentation": [polygon.ravel() for polygon in label.polygons],
        "keypoints": [0] * 12,
        "num_keypoints": 0,
        "visible": round(label.visible, 4),
        "synthetic": label.synthetic,
    }
    if label.keypoints is not None:
        record["keypoints"] = values = _hundredths(label.keypoints.ravel().tolist())
        values[2::3] = flags = list(map(int, values[2::3]))
        record["num_keypoints"] = len(flags) - flags.count(0)
    if label.obb is not None:
        record["obb"] = _hundredths(label.obb.ravel().tolist())
    if label.heading is not None:
        record["heading"] = round(label.heading, 2) % 360
    if label.score is not None:
        record["score"] = round(label.score, 4)
    record |= {name: 1 for name in ("difficult", "truncated") if getattr(label, name)}
    return record | label.details


def write_stream(
    path: Path, categories: Sequence[str], images: Iterable[bytes], annotations: Iterable[bytes], **info: str
) -> None:
    """Write from records that are JSON already, one at a time, so that size costs no memory."""
    head = {
        "info": {"description": "Made with ATSS", "version": __version__} | info,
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
