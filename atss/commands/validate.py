"""`atss validate`: is a dataset whole, and do its labels make sense?"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from atss.errors import AtssError
from atss.labels.dataset import EXPORT_FORMAT, FORMAT, classes_in, read_run, read_split, split_file
from atss.pipeline.output.checks import Files, check_geometry, check_ids, check_said_empty
from atss.storage.files import read_json
from atss.storage.kinds import DATASET
from atss.storage.ownership.holdings import Holdings
from atss.storage.stores import StrPath


def validate(dataset: StrPath) -> list[str]:
    """Every problem found, each as a sentence; none for a valid dataset."""
    folder = Path(dataset)
    run = read_run(folder, (FORMAT, EXPORT_FORMAT))
    files = Files(Holdings(folder, DATASET))
    if run["format"] == FORMAT:
        problems = list(_check_dataset(files, run))
    elif run["format_version"] == 1:
        raise AtssError(f"{folder}: an export of format 1 has nothing to be checked against. Validate its dataset.")
    else:
        problems = [f"{folder / name} is not part of the export" for name in files.found.foreign()]
    if run["format_version"] > 1 and not files.found.written:
        problems.append(f"{folder / DATASET.checksums} is missing or has been edited")
    named = {problem.partition(": ")[0] for problem in problems}
    problems += [f"{folder / name} is missing" for name in files.found.missing() if str(folder / name) not in named]
    return problems + [f"{folder / name} has changed since ATSS wrote it" for name in files.changed]


def _check_dataset(files: Files, run: dict[str, Any]) -> Iterator[str]:
    splits = list(run["counts"]["images"])
    classes = run.get("classes")  # format 1 has them only in its COCO files
    splits_of = defaultdict(set)
    aircraft = set()
    for split in splits:
        path = split_file(files.folder, split)
        try:
            document = read_json(path)
            classes = classes or classes_in(document)
            aircraft |= _synthetic_in(document)
            for image in document["images"]:
                splits_of[image["scene"]].add(split)
            yield from (f"{path}: {problem}" for problem in _check_coco(document, split, run, classes))
            yield from _check_files(files, split, document, run, classes)
        except AtssError as error:
            yield str(error)
        except (KeyError, TypeError, ValueError) as error:
            yield f"{path}: not COCO as ATSS writes it ({type(error).__name__}: {error})"
    for name in run["manifest"]["output"]["formats"]:
        if name.startswith("yolo") and classes:
            yield from files.check_yolo_config(name, splits, classes)
    for name, found in splits_of.items():
        if len(found) > 1:
            yield f"the scene {name} is in {' and '.join(sorted(found))}"
    if len(aircraft) != (planned := sum(run["counts"]["aircraft"].values())):
        yield f"{len(aircraft)} synthetic aircraft are labelled, and run.json says {planned}"


def _synthetic_in(document: dict[str, Any]) -> set[int]:
    return {entry.get("aircraft_id") for entry in document["annotations"] if entry.get("synthetic")}


def _check_coco(document: dict[str, Any], split: str, run: dict[str, Any], classes: list[str]) -> Iterator[str]:
    yield from check_ids(document)
    yield from check_geometry(document)
    if [(entry["id"], entry["name"]) for entry in document["categories"]] != list(enumerate(classes, 1)):
        yield f"its classes are {classes_in(document)}, and the dataset's are {classes}, numbered from 1"
    if unnamed := run["counts"]["aircraft"].keys() - set(classes):
        yield f"has no class {sorted(unnamed)}, which run.json counts"
    if len(document["images"]) != (count := run["counts"]["images"][split]):
        yield f"lists {len(document['images'])} images, and run.json says {count}"
    if split != "train" and (synthetic := _synthetic_in(document)):
        yield f"has {len(synthetic)} synthetic aircraft, and a held-out split must stay real"


def _check_files(
    files: Files, split: str, document: dict[str, Any], run: dict[str, Any], classes: list[str]
) -> Iterator[str]:
    # Without the annotations first, so that a broken one does not hide a missing image.
    images = read_split(files.folder, split, document | {"annotations": []})
    yield from files.check_images(split, images)
    yield from files.check_strays(f"images/{split}", {image.path.name for image in images})
    yield from check_said_empty(files.folder, split, document, run)
    if formats := sorted(set(run["manifest"]["output"]["formats"]) - {"coco"}):
        images = read_split(files.folder, split, document)
    for name in formats:
        yield from files.check_format(name, split, images, classes)
