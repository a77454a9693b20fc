"""Ultralytics' data.yaml: its classes, and the images and label files of each split."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from atss.errors import AtssError
from atss.labels.formats.entry import class_name
from atss.labels.label import DEFAULT_CLASS, KEYPOINTS
from atss.scenes.raster import images_in
from atss.storage.documents import read_document
from atss.storage.files import read_text, stamp

NAME_FILES = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt", "obj.names")
SPLIT_KEYS = {"train": "train", "val": "val", "validation": "val", "valid": "val", "test": "test"}
OUR_FLIP = (0, 3, 2, 1)  # what becomes of each of KEYPOINTS in a mirror


class Vocabulary(NamedTuple):
    names: dict[int, str]
    keypoints: tuple[str, ...] = ()  # their names, blank where nothing says
    depth: int = 0


def vocabulary_for(labels: Path, config: Path | None) -> Vocabulary:
    """From `config`, or else from the nearest file that names classes."""
    near = (folder / name for folder in labels.absolute().parents[:3] for name in NAME_FILES)
    path = config or next((one for one in near if one.is_file()), None)
    return _read_vocabulary(path, stamp(path)) if path else Vocabulary({})


@lru_cache(maxsize=8)
def _read_vocabulary(path: Path, _version: object) -> Vocabulary:
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    document: Any = read_document(path) if is_yaml else {"names": read_text(path).strip().splitlines()}
    try:
        names = document["names"] if "names" in document else [DEFAULT_CLASS, *range(1, document["nc"])]
        pairs = names.items() if isinstance(names, dict) else enumerate([names] if isinstance(names, str) else names)
        count, depth = document.get("kpt_shape", (0, 0))
        return Vocabulary(
            dict(sorted((int(index), class_name(name)) for index, name in pairs)), _keypoints(document, count), depth
        )
    except (KeyError, TypeError, ValueError) as error:
        raise AtssError(f"{path}: `names` must list the classes") from error


def _keypoints(document: dict[str, Any], count: int) -> tuple[str, ...]:
    if named := document.get("kpt_names"):
        return tuple(next(iter(named.values())) if isinstance(named, dict) else named)
    return KEYPOINTS if tuple(document.get("flip_idx") or ()) == OUR_FLIP else ("",) * count


def _tidy(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute())) if isinstance(path, Path) else path


def _locate(config: Path, document: dict[str, Any], given: str) -> Path | None:
    """Roboflow writes ../train/images for a folder beside the file, and a `path` is often another machine's."""
    given = given.replace("\\", "/")
    roots = (config.parent / str(document.get("path") or "").replace("\\", "/"), config.parent)
    tries = (_tidy(root / name) for root in roots for name in (given, given.removeprefix("../")))
    return next((path for path in tries if path.exists()), None)


def _listed_images(path: Path) -> list[Path]:
    if path.is_dir():
        return images_in(path)
    lines = (line.strip().replace("\\", "/") for line in read_text(path).splitlines())
    return [_tidy(path.parent / line) for line in lines if line]


def label_path(image: Path) -> Path:
    """The last `images` in its path becomes `labels`. With none, the label file lies beside the image."""
    for folder in image.parents:
        if folder.name == "images":
            return (folder.with_name("labels") / image.relative_to(folder)).with_suffix(".txt")
    return image.with_suffix(".txt")


class Listed(NamedTuple):
    split: str
    images: list[Path]
    label_folder: Path | None  # for a split that is a folder


def splits_in(config: Path) -> Iterator[Listed]:
    """Training first."""
    document = read_document(config)
    if not isinstance(document, dict) or not document.get("train"):
        raise AtssError(f"{config}: `train` must name a folder or a list of images")
    for key, split in SPLIT_KEYS.items():
        given = document.get(key) or []
        for name in given if isinstance(given, list) else [given]:
            if path := _locate(config, document, str(name)):
                yield Listed(split, _listed_images(path), label_path(path / "any").parent if path.is_dir() else None)
            elif split == "train":
                raise AtssError(f"{config}: `train` names {name}, which is not there")
