"""`atss validate`: is a dataset whole, and do its labels make sense?"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from atss.errors import AtssError
from atss.labels.dataset import EXPORT_FORMAT, FORMAT, read_run
from atss.labels.split_file import SplitFile
from atss.pipeline.output.checks import Audit, Files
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
    aircraft: set[int] = set()
    for split in splits:
        try:
            labels = SplitFile(files.folder, split)
            classes = classes or labels.classes
            with labels.understood():
                audit = Audit(labels, run)
                for image in labels.image_records:
                    splits_of[image["scene"]].add(split)
                # Before the annotations, so that a broken one does not hide a missing image.
                yield from files.check_images(split, labels)
                yield from files.check_strays(f"images/{split}", {image.path.name for image in labels.bare_images()})
                yield from (f"{labels.path}: {problem}" for problem in _check_coco(audit, split, run, classes))
                aircraft |= audit.synthetic
                yield from audit.check_said_empty()
                for name in sorted(set(run["manifest"]["output"]["formats"]) - {"coco"}):
                    yield from files.check_format(name, split, labels, classes)
        except AtssError as error:
            yield str(error)
    for name in run["manifest"]["output"]["formats"]:
        if name.startswith("yolo") and classes:
            yield from files.check_yolo_config(name, splits, classes)
    for name, found in splits_of.items():
        if len(found) > 1:
            yield f"the scene {name} is in {' and '.join(sorted(found))}"
    if len(aircraft) != (planned := sum(run["counts"]["aircraft"].values())):
        yield f"{len(aircraft)} synthetic aircraft are labelled, and run.json says {planned}"


def _check_coco(audit: Audit, split: str, run: dict[str, Any], classes: list[str]) -> Iterator[str]:
    labels = audit.labels
    yield from audit.check_records()
    if [(entry["id"], entry["name"]) for entry in labels.categories] != list(enumerate(classes, 1)):
        yield f"its classes are {labels.classes}, and the dataset's are {classes}, numbered from 1"
    if unnamed := run["counts"]["aircraft"].keys() - set(classes):
        yield f"has no class {sorted(unnamed)}, which run.json counts"
    if len(labels.image_records) != (count := run["counts"]["images"][split]):
        yield f"lists {len(labels.image_records)} images, and run.json says {count}"
    if split != "train" and audit.synthetic:
        yield f"has {len(audit.synthetic)} synthetic aircraft, and a held-out split must stay real"
