"""What is ATSS's own in a folder of format 1, which has no checksums. Its records say, and its files' times."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from atss.errors import AtssError
from atss.storage.files import digest, read_json, stamp
from atss.storage.kinds import DATASET, DEMO, MODEL, PAGE, REPORT, RUN, STARTER_CHIPS, OutputKind

# For each kind, the files that may vouch for it, and what they begin with.
MARKERS = {
    DATASET: {RUN: rb'\{\s*"format": "atss-(dataset|export)",\s*"format_version": 1,'},
    MODEL: {"model.json": rb'\{\s*"format": "atss-\w+",\s*"format_version": 1,', "training.json": rb'\{\s*"identity"'},
    PAGE: {REPORT: rb'\{\s*"format": "atss-[\w-]+",\s*"format_version": 1,'},
    DEMO: {"demo.yaml": rb"# Change anything here, then: atss generate"},
    STARTER_CHIPS: {"chips.zarr/zarr.json": rb'\{\s*"attributes": \{\s*"format": "atss-chips",\s*"format_version": 1,'},
}
DEMO_DIGEST = "357a655a9177b0a23848bfe3"  # of its demo.yaml
CHIP_FILE = re.compile(r"chips\.zarr/((rgba|class|length|span|score|levels)/)?(zarr\.json|c(/\d+)+)")
LABEL_FILES = {"labels": ".txt", "dota": ".txt", "voc": ".xml"}
# Writing or copying a folder touches file after file. One touched after a longer pause was edited.
LONGEST_PAUSE = 10**9  # nanoseconds


def _marker(folder: Path, kind: OutputKind, names: Collection[str]) -> str | None:
    for name, start in MARKERS.get(kind, {}).items():
        if name in names and (folder / name).is_file() and re.match(start, (folder / name).read_bytes()):
            return name
    return None


def holds(folder: Path, kind: OutputKind, names: Collection[str]) -> bool:
    return _marker(folder, kind, names) is not None


def own_files(folder: Path, kind: OutputKind, files: Collection[str]) -> tuple[str, list[str]] | None:
    """An identity for the folder, and those of `files` that ATSS wrote and that show no sign of a change."""
    if (marker := _marker(folder, kind, files)) is None:
        return None
    identity, own = "format-1", [name for name in files if name in kind.names or CHIP_FILE.fullmatch(name)]
    try:
        if kind == DATASET:
            own = _dataset_files(folder, files)
        elif kind == PAGE:
            identity = read_json(folder / REPORT)["format"]
        elif kind == DEMO and digest((folder / marker).read_bytes()) != DEMO_DIGEST:
            return None
    except AtssError, KeyError, TypeError:  # a damaged record vouches for nothing
        return None
    if marker == "training.json" and "losses.png" in own:  # unfinished, so this is what was written last
        marker = "losses.png"
    return identity, _unedited(folder, own, marker)


def _unedited(folder: Path, names: list[str], written_last: str) -> list[str]:
    times = {name: stamp(folder / name)[2] for name in names}
    end = times[written_last]
    for time in sorted(times.values()):
        if end < time <= end + LONGEST_PAUSE:
            end = time
    return [name for name in names if times[name] <= end]


def _dataset_files(folder: Path, files: Collection[str]) -> list[str]:
    run = read_json(folder / RUN)
    is_export = run["format"] == "atss-export"
    formats = [run["labels"]] if is_export else ["coco", *run["manifest"]["output"]["formats"]]
    folders = {"labels" if name.startswith("yolo") else name for name in formats}
    own = [RUN] + ["preview.png"] * (not is_export) + ["data.yaml"] * ("labels" in folders)
    for split, count in run["counts"]["images"].items():
        listing = f"annotations/instances_{split}.json"
        if "coco" in folders and listing in files:
            labels = _labels_listed(folder / listing)
            own += [listing] * (len(labels) == count and (folder / listing).read_bytes().endswith(b"]}\n"))
        else:  # only their names say which are tiles
            numbered = {name.split("/")[2] for name in files if re.match(rf"images/{split}/\d{{6,}}_", name)}
            labels = dict.fromkeys(numbered if len(numbered) <= count else ())
        own += [name for name in files if name.startswith(f"images/{split}/") and name.split("/")[2] in labels]
        own += [f"geojson/{split}.geojson"] * ("geojson" in folders)
        for image, counts in labels.items():
            for top in folders & LABEL_FILES.keys():
                name = f"{top}/{split}/{PurePosixPath(image).stem}{LABEL_FILES[top]}"
                own += [name] * (name in files and (counts is None or _has_rows(folder / name, top, counts)))
    return [name for name in own if name in files]


def _labels_listed(path: Path) -> dict[str, Counter[int] | None]:
    """For each image, how many annotations it has with each value of `iscrowd`."""
    document = read_json(path)
    counts: dict[int, Counter[int]] = {image["id"]: Counter() for image in document["images"]}
    for entry in document["annotations"]:
        counts[entry["image_id"]][entry["iscrowd"]] += 1
    return {image["file_name"]: counts[image["id"]] for image in document["images"]}


def _has_rows(path: Path, top: str, counts: Counter[int]) -> bool:
    content = path.read_bytes()
    rows = content.count(b"<object>") if top == "voc" else len(content.splitlines())
    return rows == (counts[0] if top == "labels" else counts.total())
