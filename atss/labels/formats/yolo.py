"""Ultralytics' YOLO text files: boxes, oriented boxes, polygons and keypoints."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import yaml

from atss.labels import keypoints
from atss.labels.formats.data_yaml import OUR_FLIP, Vocabulary, vocabulary_for
from atss.labels.formats.entry import Entry, LabelFile, numbers
from atss.labels.formats.pixel_lines import NUMBER
from atss.labels.label import DEFAULT_CLASS, Label, LabelledImage

ROW = re.compile(rf"{NUMBER}(\s+\S+){{2,}}")


def recognises(file: LabelFile) -> bool:
    """An empty file is an image with no aircraft."""
    return not file.lines or any(ROW.fullmatch(line) and not re.search("[a-df-z]", line) for _, line in file.lines)


def read(file: LabelFile) -> Iterator[Entry]:
    entry = Entry(named_after_image=True, in_shares=True)
    if file.lines:
        vocabulary = vocabulary_for(file.path, file.config)
        file.classes = list(vocabulary.names.values())
    for where, line in file.lines:
        with entry.record(where) as keep:
            keep(_label(line, vocabulary))
    yield entry


def _label(line: str, vocabulary: Vocabulary) -> Label:
    index, *values = numbers(line.split())
    names, count, depth = vocabulary.names, len(vocabulary.keypoints), vocabulary.depth
    if index % 1 or index < 0 or (names and index not in names):
        raise ValueError(f"class {index:g} is not among the {len(names)} named")
    category = names.get(int(index)) or (f"{index:g}" if index else DEFAULT_CLASS)
    has_keypoints = count and len(values) == 4 + count * depth
    is_box = len(values) in (4, 5) or has_keypoints  # a fifth is a confidence
    if not is_box and (len(values) < 6 or len(values) % 2):
        raise ValueError(f"{len(values)} numbers after the class are no box, oriented box or polygon")
    points = np.array(values[:4] if is_box else values).reshape(-1, 2)
    if points.min() < -0.5 or points.max() > 1.5:
        raise ValueError("coordinates must be shares of the image's size, from 0 to 1, not pixels")
    if not is_box:
        return Label.around(category, points, **({"obb": points} if len(points) == 4 else {"polygons": (points,)}))
    marked = None
    if has_keypoints:
        given = np.array(values[4:]).reshape(count, depth)
        shown = given[:, 2] if depth == 3 else 2 * (given > 0).any(1)
        marked = keypoints.by_name(vocabulary.keypoints, np.c_[given[:, :2], shown])
    return Label.around(category, points[0] + points[1] * [[-0.5], [0.5]], keypoints=marked)


def _one_ring(polygons: Sequence[np.ndarray]) -> np.ndarray:
    """A row holds one polygon, so further parts hang on by a thread from their nearest corner."""
    ring = polygons[0]
    for part in polygons[1:]:
        distances = np.linalg.norm(ring[:, None] - part, axis=2)
        here, there = np.unravel_index(distances.argmin(), distances.shape)
        ring = np.concatenate([ring[: here + 1], part[there:], part[: there + 1], ring[here:]])
    return ring


def text(image: LabelledImage, categories: Sequence[str], kind: str, scores: bool = False) -> str:
    """`kind` is yolo, yolo-obb, yolo-seg or yolo-pose. A label with only a box gives that box in each.

    With `scores`, each row ends in one, as Ultralytics saves its predictions. No trainer takes that.
    """
    lines, size = [], np.array([image.width, image.height])
    for label in image.labels:
        if label.crowd:
            continue
        x, y, width, height = label.bbox
        corners = (np.array([(x, y), (x + width, y + height)]) / size).clip(0, 1)
        values = np.r_[corners.mean(0), corners[1] - corners[0]]
        if kind == "yolo-obb":
            values = (label.corners / size).clip(0, 1).ravel()
        elif kind == "yolo-seg":
            values = (_one_ring(label.polygons or [label.corners]) / size).clip(0, 1).ravel()
        elif kind == "yolo-pose":
            keypoints = np.zeros((4, 3)) if label.keypoints is None else label.keypoints
            values = np.r_[values, np.c_[(keypoints[:, :2] / size).clip(0, 1), keypoints[:, 2]].ravel()]
        values = np.append(values, [label.score or 1] * scores)
        lines.append(" ".join([str(categories.index(label.category)), *(f"{value:.6g}" for value in values.round(6))]))
    return "".join(f"{line}\n" for line in lines)


def settings(splits: Sequence[str], categories: Sequence[str], kind: str) -> dict[str, object]:
    """With no `path`, Ultralytics looks beside the file, so the folder can move."""
    document: dict[str, object] = {"train": "images/train", "val": "images/train"}
    document |= {split: f"images/{split}" for split in splits} | {"names": dict(enumerate(categories))}
    if kind == "yolo-pose":
        document |= {"kpt_shape": [4, 3], "flip_idx": list(OUR_FLIP)}
    return document


def config(splits: Sequence[str], categories: Sequence[str], kind: str) -> str:
    warning = (
        ""
        if "val" in splits
        else "# There is no validation split, so `val` is the training set and its scores mean little.\n"
    )
    return warning + yaml.safe_dump(settings(splits, categories, kind), sort_keys=False, allow_unicode=True)
