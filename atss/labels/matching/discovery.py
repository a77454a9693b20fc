"""Which label files a path stands for, and where their images may be."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from atss.errors import AtssError
from atss.labels.formats import SUFFIXES, LabelFormat, format_of
from atss.labels.formats.entry import LabelFile
from atss.scenes.raster import IMAGE_SUFFIXES, images_in
from atss.storage.listing import files_in

LABEL_FOLDER = re.compile(
    r"(annotation|label|ann|annfile|gt|ground[ _-]?truth|dota|voc)s?([ _-]?(txt|xml|json)s?)?", re.IGNORECASE
)
# What lies among labels or images and is neither. Only a file that no format recognises is tried against these.
OTHER_NAMES = re.compile(
    r"(classes|labels|readme|licen[cs]e|notes|train|val|valid|test|trainval|default|labelmap|data|run|catalog|collection)"
    r"(\..*)?|.*[_.-]readme\..*|.*\.(aux|tif|tiff|shp)\.xml",
    re.IGNORECASE,
)
# What images, layers and tools keep beside themselves.
COMPANIONS = re.compile(
    r"\.(prj|shx|dbf|cpg|qix|sb[nx]|qmd|qml|qgz|gpkg-\w+|wld|[a-z2]{2,4}w|ovr|msk|aux|rpb|imd|til|cache|ya?ml|names|data"
    r"|md|pdf|html?|zip|sha256|npy|db|ini|py|ipynb)",
    re.IGNORECASE,
)
METADATA_ROOTS = ("PAMDataset", "isd", "metadata", "Dimap_Document", "README")
SPLIT_FOLDERS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val",
                 "test": "test", "testing": "test"}  # fmt: skip


def is_metadata(file: LabelFile) -> bool:
    """Of an image, whose name it may well share."""
    suffix = file.path.suffix.lower()
    if suffix == ".json":
        return isinstance(file.json, dict) and "stac_version" in file.json
    return suffix == ".xml" and file.xml.tag.rpartition("}")[2] in METADATA_ROOTS


def candidates_in(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if path.suffix.lower() in SUFFIXES]


def strangers_in(folder: Path) -> list[Path]:
    """Files that are neither images nor, by their extension, labels. One may be labels that were renamed."""
    known = {*SUFFIXES, *IMAGE_SUFFIXES}
    others = (path for path in files_in(folder) if path.suffix.lower() not in known)
    return [path for path in others if not COMPANIONS.fullmatch(path.suffix) and path.name.upper() != "LICENSE"]


def format_despite_its_name(file: LabelFile) -> LabelFormat | None:
    """For one of OTHER_NAMES. A JSON file of that name may well be the labels, so its damage is an error."""
    if file.path.suffix.lower() not in (".txt", ".xml"):
        return format_of(file)
    with suppress(AtssError):
        return format_of(file) if file.path.stat().st_size else None
    return None


def has_labels(folder: Path) -> bool:
    for file in map(LabelFile, candidates_in(folder)):
        if format_despite_its_name(file) if OTHER_NAMES.fullmatch(file.path.name) else format_of(file):
            return True
    return False


def image_folders(labels: Path) -> list[Path]:
    """Where the images of some labels may be, from the nearest place outwards. The last holds all the others."""
    home = (labels if labels.is_dir() else labels.parent).absolute()
    root = next((folder.parent for folder in (home, home.parent) if LABEL_FOLDER.fullmatch(folder.name)), home)
    split = home.name if labels.is_dir() else labels.stem.rpartition("_")[2]
    return [home, root / "images" / split, root / split, root / "images", root]


def images_near(labels: Path) -> list[Path]:
    return images_in(image_folders(labels)[-1])


def splits_by_folder(paths: Sequence[Path]) -> list[str | None]:
    """For images that are sorted into folders such as train/ and valid/. One such folder alone says nothing."""
    shared = shared_depth(paths)
    named = ([SPLIT_FOLDERS.get(part.lower()) for part in path.parent.parts[shared:]] for path in paths)
    splits = [next(filter(None, names), None) for names in named]
    return splits if "train" in splits else [None] * len(paths)


def shared_depth(paths: Sequence[Path]) -> int:
    """How many leading folders they all have in common."""
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
