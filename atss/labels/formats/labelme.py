"""LabelMe's JSON files, one for each image. X-AnyLabeling writes them too."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from atss.labels.formats.entry import Entry, LabelFile, class_name, is_set, size_of
from atss.labels.label import Label


def _label(shape: dict[str, Any]) -> Label:
    name, kind = class_name(shape["label"]), shape.get("shape_type") or "polygon"
    points = np.array(shape["points"], float).reshape(-1, 2)
    if kind in ("rectangle", "mask"):
        label = Label.around(name, points)
    elif kind == "circle":
        label = Label.around(name, points[0] + np.multiply([[-1], [1]], math.dist(*points)))
    elif kind in ("polygon", "rotation", "oriented_rectangle", "point"):
        label = Label.outlined(name, points)
    else:
        raise ValueError(f"a {kind} is not the shape of an aircraft")
    return replace(label, difficult=is_set(shape.get("difficult") or (shape.get("flags") or {}).get("difficult")))


def read(file: LabelFile) -> Iterator[Entry]:
    document = file.json
    entry = Entry(document["imagePath"], True, size_of(document.get("imageWidth"), document.get("imageHeight")))
    parts = defaultdict(list)  # polygons that share a group are one aircraft
    for number, shape in enumerate(document["shapes"], 1):
        with entry.record(f"shape {number}") as keep:
            label = _label(shape)
            if shape.get("group_id") is not None and (shape.get("shape_type") or "polygon") == "polygon":
                parts[label.category, shape["group_id"]].append(label.polygons[0] if label.polygons else label.corners)
            else:
                keep(label)
    for (name, group), rings in parts.items():
        entry.labels.append((f"group {group}", Label.around(name, np.concatenate(rings), polygons=tuple(rings))))
    yield entry
