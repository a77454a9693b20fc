"""Label Studio's JSON export. Its coordinates are percentages, and a box turns about its top left corner."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np

from atss.labels.formats.entry import Entry, LabelFile, class_name, numbers, size_of
from atss.labels.label import Label
from atss.scenes.raster import IMAGE_SUFFIXES

NOT_SHAPES = ("labels", "choices", "textarea", "rating", "number", "taxonomy", "datetime", "relation")


def recognises(file: LabelFile) -> bool:
    return isinstance(file.json, list) and any(isinstance(task, dict) and "data" in task for task in file.json[:1])


def _image_name(data: dict[str, Any]) -> str:
    """From an upload's path, a link to a local file (/data/local-files/?d=...) or a URL."""
    for value in data.values():
        name = unquote(str(value).rpartition("?d=")[2].partition("?")[0])
        if name.lower().endswith(IMAGE_SUFFIXES):
            return name
    raise ValueError(f"a task names no image among {sorted(data)}")


def _label(result: dict[str, Any], names: dict[str, Any]) -> Label:
    kind, value = result["type"], result["value"]
    name = class_name(next(iter(value.get(kind) or names.get(result.get("id", "")) or [None])))
    scale = np.array(numbers([result["original_width"], result["original_height"]])) / 100
    if kind.startswith("polygon"):
        return Label.outlined(name, np.array(value["points"], float) * scale)
    if not kind.startswith(("keypoint", "rectangle", "ellipse")):
        raise ValueError(f"{kind} cannot be read: export it as COCO")
    at, rotation = numbers([value["x"], value["y"]]) * scale, float(value.get("rotation") or 0)
    if kind.startswith("keypoint"):
        return Label.outlined(name, at)
    if kind.startswith("ellipse"):
        radii = numbers([value["radiusX"], value["radiusY"]]) * scale
        return Label.around(name, np.array([at - radii, at + radii])).turned(rotation)
    extent = numbers([value["width"], value["height"]]) * scale
    return Label.around(name, np.array([at, at + extent])).turned(rotation, tuple(at))


def read(file: LabelFile) -> Iterator[Entry]:
    file.lists_every_image = True
    for number, task in enumerate(file.json, 1):
        entry, where = Entry(_image_name(task["data"])), f"task {task.get('id', number)}"
        done = [one for one in task.get("annotations", task.get("completions")) or [] if not one.get("was_cancelled")]
        if not done:
            entry.faults.append((where, "it has not been labelled"))
        # Of several people's work, the one marked as the truth, or else the last.
        results = max(reversed(done), key=lambda one: bool(one.get("ground_truth")))["result"] if done else []
        names = {one.get("id"): one["value"]["labels"] for one in results if one.get("type") == "labels"}
        for index, result in enumerate((one for one in results if one.get("type") not in NOT_SHAPES), 1):
            with entry.record(f"{where}, result {index}") as keep:
                keep(_label(result, names))
                entry.size = size_of(result["original_width"], result["original_height"])
        yield entry
