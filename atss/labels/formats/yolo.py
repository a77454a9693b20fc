"""Ultralytics' YOLO text files: boxes, oriented boxes, polygons and keypoints."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from atss.errors import AtssError, about
from atss.labels.formats.lines import numbers, parse_lines
from atss.labels.label import DEFAULT_CLASS, Label, LabelledImage
from atss.labels.locate import ImageFinder
from atss.storage.documents import read_document
from atss.storage.files import read_text

NAME_FILES = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt", "obj.names")


def training_labels(config: Path) -> Path:
    """The folder of labels that a data.yaml trains on."""
    document = read_document(config)
    if not isinstance(document, dict) or not isinstance(document.get("train"), str):
        raise AtssError(f"{config}: `train` must name a folder of images")
    # Roboflow writes ../train/images for a folder beside the file, and Ultralytics forgives it.
    parts = ["labels" if part == "images" else part for part in Path(document["train"]).parts if part != ".."]
    for root in (config.parent, config.parent / str(document.get("path") or "")):
        if root.joinpath(*parts).is_dir():
            return root.joinpath(*parts)
    raise AtssError(f"{config}: no labels at {config.parent.joinpath(*parts)}")


class Reader:
    def __init__(self, first: Path) -> None:
        self.names: dict[int, str] = {}
        self.keypoints: tuple[Any, ...] = (0, 0)
        near = (folder / name for folder in first.absolute().parents[:3] for name in NAME_FILES)
        if (path := next(filter(Path.is_file, near), None)) is None:
            return
        document = read_document(path) if path.suffix[1] == "y" else {"names": read_text(path).strip().splitlines()}
        try:
            names = document["names"]
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            self.names = {int(index): str(name).strip() for index, name in pairs}
            self.keypoints = tuple(document.get("kpt_shape", (0, 0)))
        except (KeyError, TypeError, ValueError) as error:
            raise AtssError(f"{path}: `names` must list the classes") from error

    def read(self, path: Path, finder: ImageFinder) -> LabelledImage:
        with about(path):
            image = finder.image(f"{path.parent.name}/{path.stem}")
        image.labels = parse_lines(path, lambda line: self._label(line, np.array([image.width, image.height])))
        return image

    def _label(self, line: str, size: np.ndarray) -> Label:
        index, *values = numbers(line.split())
        if index % 1 or index < 0 or (self.names and index not in self.names):
            raise ValueError(f"class {index:g} is not among the {len(self.names)} named")
        category = self.names.get(int(index)) or (f"{index:g}" if index else DEFAULT_CLASS)
        count, depth = self.keypoints
        is_box = len(values) in (4, 5) or len(values) == 4 + count * depth  # a fifth is a confidence
        if not is_box and (len(values) < 6 or len(values) % 2):
            raise ValueError(f"{len(values)} numbers after the class are no box, oriented box or polygon")
        coordinates = np.array(values[:4] if is_box else values).reshape(-1, 2)
        if coordinates.min() < -0.5 or coordinates.max() > 1.5:
            raise ValueError("coordinates must be shares of the image's size, from 0 to 1, not pixels")
        points = coordinates * size
        if not is_box:
            return Label.around(category, points, **({"obb": points} if len(points) == 4 else {"polygons": (points,)}))
        keypoints = None
        if count == 4 and len(values) > 5:
            given = np.array(values[4:]).reshape(4, depth)
            keypoints = np.c_[given[:, :2] * size, given[:, 2] if depth == 3 else np.full(4, 2)]
        return Label.around(category, points[0] + points[1] * [[-0.5], [0.5]], keypoints=keypoints)


def _one_ring(polygons: Sequence[np.ndarray]) -> np.ndarray:
    """A row holds one polygon, so further parts hang on by a thread from their nearest corner."""
    ring = polygons[0]
    for part in polygons[1:]:
        distances = np.linalg.norm(ring[:, None] - part, axis=2)
        here, there = np.unravel_index(distances.argmin(), distances.shape)
        ring = np.concatenate([ring[: here + 1], part[there:], part[: there + 1], ring[here:]])
    return ring


def text(image: LabelledImage, categories: Sequence[str], kind: str) -> str:
    """`kind` is yolo, yolo-obb, yolo-seg or yolo-pose. A label with only a box gives that box in each."""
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
        lines.append(" ".join([str(categories.index(label.category)), *(f"{value:.6g}" for value in values.round(6))]))
    return "".join(f"{line}\n" for line in lines)


def settings(splits: Sequence[str], categories: Sequence[str], kind: str) -> dict[str, object]:
    """With no `path`, Ultralytics looks beside the file, so the folder can move."""
    document: dict[str, object] = {"train": "images/train", "val": "images/train"}
    document |= {split: f"images/{split}" for split in splits} | {"names": dict(enumerate(categories))}
    if kind == "yolo-pose":
        document |= {"kpt_shape": [4, 3], "flip_idx": [0, 3, 2, 1]}
    return document


def config(splits: Sequence[str], categories: Sequence[str], kind: str) -> str:
    warning = (
        ""
        if "val" in splits
        else "# There is no validation split, so `val` is the training set and its scores mean little.\n"
    )
    return warning + yaml.safe_dump(settings(splits, categories, kind), sort_keys=False, allow_unicode=True)
