"""`atss validate`: is a dataset whole, and do its labels make sense?"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from atss.errors import AtssError
from atss.labels.read import split_file
from atss.pipeline.output.dataset_folder import read_run
from atss.pipeline.output.tile_files import read_rgb
from atss.progress import progress
from atss.scenes.raster import image_size
from atss.storage.files import StrPath, read_json, read_text

SLACK = 0.02  # pixels lost to rounding
MOST_DECODED = 2**27  # pixels; of a larger image only the header is read


def validate(dataset: StrPath) -> list[str]:
    """Every problem found, each as a sentence; none for a valid dataset."""
    folder, problems = Path(dataset), []
    run = read_run(folder)
    splits_of, aircraft = defaultdict(set), set()
    for split, count in run["counts"]["images"].items():
        path = split_file(folder, split)
        try:
            document = read_json(path)
            found = [*_ids(document), *_geometry(document), *_files(folder, split, document, run)]
            if len(document["images"]) != count:
                found.append(f"lists {len(document['images'])} images, and run.json says {count}")
            synthetic = {entry.get("aircraft_id") for entry in document["annotations"] if entry.get("synthetic")}
            if synthetic and split != "train":
                found.append(f"has {len(synthetic)} synthetic aircraft, and a held-out split must stay real")
            aircraft |= synthetic
            for image in document["images"]:
                splits_of[image["scene"]].add(split)
            problems += [f"{path}: {problem}" for problem in found]
        except AtssError as error:
            problems.append(str(error))
        except (KeyError, TypeError, ValueError) as error:
            problems.append(f"{path}: not COCO as ATSS writes it ({type(error).__name__}: {error})")
    problems += [
        f"the scene {name} is in {' and '.join(sorted(splits))}"
        for name, splits in splits_of.items()
        if len(splits) > 1
    ]
    if len(aircraft) != (planned := sum(run["counts"]["aircraft"].values())):
        problems.append(f"{len(aircraft)} synthetic aircraft are labelled, and run.json says {planned}")
    return problems


def _ids(document: dict[str, Any]) -> Iterator[str]:
    for section in ("images", "annotations", "categories"):
        for number, uses in Counter(entry["id"] for entry in document[section]).items():
            if uses > 1 or number < 1:
                yield f"{section}: id {number} " + (f"is used {uses} times" if uses > 1 else "is below 1")
    for key, section in (("image_id", "images"), ("category_id", "categories")):
        known = {entry["id"] for entry in document[section]}
        for entry in document["annotations"]:
            if entry[key] not in known:
                yield f"annotation {entry['id']}: {key} {entry[key]} is not defined"


def _geometry(document: dict[str, Any]) -> Iterator[str]:
    sizes = {image["id"]: np.array([image["width"], image["height"]]) for image in document["images"]}
    for entry in document["annotations"]:
        corner, extent = np.array(entry["bbox"], float).reshape(2, 2)
        size, faults = sizes.get(entry["image_id"], np.inf), []
        if extent.min() <= 0 or not entry["area"] > 0:
            faults.append("has no area")
        if corner.min() < -SLACK or (corner + extent > size + SLACK).any():
            faults.append("reaches outside its image")
        if not 0 < entry["visible"] <= 1:
            faults.append(f"has a visible share of {entry['visible']}")
        if entry["synthetic"]:
            points = np.concatenate(entry["segmentation"] or [[np.nan] * 2]).reshape(-1, 2)
            if not ((points >= corner - SLACK) & (points <= corner + extent + SLACK)).all():
                faults.append("has no mask, or one that leaves its box")
        yield from (f"annotation {entry['id']} {fault}" for fault in faults)


def _files(folder: Path, split: str, document: dict[str, Any], run: dict[str, Any]) -> Iterator[str]:
    images = folder / "images" / split
    for name in sorted(
        {path.name for path in images.glob("[!.]*")} - {image["file_name"] for image in document["images"]}
    ):
        yield f"does not list {images / name}"
    counts = Counter(entry["image_id"] for entry in document["annotations"] if not entry["iscrowd"])
    has_yolo = any(name.startswith("yolo") for name in run["manifest"]["output"]["formats"])
    with progress(f"Reading {split}", len(document["images"])) as advance:
        for image in document["images"]:
            path, stated = images / image["file_name"], (image["width"], image["height"])
            try:
                size = image_size(path) if stated[0] * stated[1] > MOST_DECODED else read_rgb(path).shape[1::-1]
                if size != stated:
                    yield f"{path} is {size[0]}×{size[1]}, not {stated[0]}×{stated[1]}"
                rows = folder / "labels" / split / f"{path.stem}.txt"
                if has_yolo and len(read_text(rows).splitlines()) != counts[image["id"]]:
                    yield f"{rows} does not have one row for each of its {counts[image['id']]} annotations"
            except AtssError as error:
                yield str(error)
            advance(1)
