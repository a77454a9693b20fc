"""What can be wrong with a finished dataset. Each check yields its problems as sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from atss.errors import AtssError
from atss.finding import emptiness
from atss.labels.dataset import read_split
from atss.labels.formats import yolo
from atss.labels.label import LabelledImage
from atss.pipeline.output.label_files import geojson_text, image_label_file
from atss.pipeline.output.tile_files import read_rgb
from atss.progress import progress
from atss.scenes.raster import image_size
from atss.storage.documents import read_document
from atss.storage.files import read_text
from atss.storage.ownership.holdings import Holdings, is_litter

SLACK = 0.02  # pixels lost to rounding
MOST_LOOKED_AT = 64  # tiles
MOST_DECODED = 2**27  # pixels; of a larger image only the header is read


def check_ids(document: dict[str, Any]) -> Iterator[str]:
    for section in ("images", "annotations", "categories"):
        for number, uses in Counter(entry["id"] for entry in document[section]).items():
            if uses > 1 or number < 1:
                yield f"{section}: id {number} " + (f"is used {uses} times" if uses > 1 else "is below 1")
    for key, section in (("image_id", "images"), ("category_id", "categories")):
        known = {entry["id"] for entry in document[section]}
        for entry in document["annotations"]:
            if entry[key] not in known:
                yield f"annotation {entry['id']}: {key} {entry[key]} is not defined"


def check_geometry(document: dict[str, Any]) -> Iterator[str]:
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


def check_said_empty(folder: Path, split: str, document: dict[str, Any], run: dict[str, Any]) -> Iterator[str]:
    """A sample of the tiles of scenes with `labels: none` must show no aircraft besides the synthetic ones."""
    all_none = all(entry.get("labels") == "none" for entry in run["manifest"]["scenes"])  # for earlier releases
    scenes = {scene["name"] for scene in run["scenes"] if scene.get("said_empty", all_none)}
    tiles = [one for one in document["images"] if one["scene"] in scenes and not one["file_name"].endswith(".zarr")]
    tiles = tiles[:: len(tiles) // MOST_LOOKED_AT + 1]
    numbers = {tile["id"] for tile in tiles}
    annotations = [one for one in document["annotations"] if one["image_id"] in numbers]
    images = read_split(folder, split, document | {"images": tiles, "annotations": annotations})
    with suppress(AtssError):  # a tile that cannot be read has been reported
        known = {image.path: image.labels for image in images}
        if found := emptiness.plain_aircraft([image.open() for image in images], emptiness.GLANCE, known):
            yield f"scenes with `labels: none` are not empty: {emptiness.describe(found)}. Use `labels: auto`."


class Files:
    """A dataset's files, against the checksums taken when they were written. Format 1 has none."""

    def __init__(self, found: Holdings) -> None:
        self.found = found
        self.folder = found.folder
        self.changed = found.changed()
        self._suspect = {self._image_of(name) for name in (*self.changed, *found.missing())}
        self._intact = set(map(self._image_of, found.written)) - self._suspect

    @staticmethod
    def _image_of(name: str) -> str:
        return "/".join(name.split("/")[:3])  # a Zarr tile is many files

    def check_images(self, split: str, images: Sequence[LabelledImage]) -> Iterator[str]:
        """One that is as it was written need not be decoded."""
        with progress(f"Reading {split}", len(images)) as advance:
            for image in images:
                name = f"images/{split}/{image.path.name}"
                if name not in self._intact:
                    yield from _check_image(self.folder / name, (image.width, image.height))
                advance(1)

    def check_strays(self, folder: str, expected: set[str]) -> Iterator[str]:
        for path in sorted((self.folder / folder).glob("[!.]*")):
            if path.name not in expected and not is_litter(path.name):
                yield f"{path} belongs to no image that the dataset lists"

    def check_format(self, name: str, split: str, images: Sequence[LabelledImage], classes: list[str]) -> Iterator[str]:
        """Every other format must say what the COCO file says."""
        if name == "geojson":
            expected = {f"geojson/{split}.geojson": b"".join(geojson_text(images)).decode()}
        else:
            expected = dict(image_label_file(image, split, classes, name) for image in images)
            for folder in {path.rpartition("/")[0] for path in expected}:
                yield from self.check_strays(folder, {path.rpartition("/")[2] for path in expected})
        for path, text in expected.items():
            try:
                if read_text(self.folder / path).split() != text.split():
                    yield f"{self.folder / path} does not hold the labels that the COCO file gives"
            except AtssError as error:
                yield str(error)

    def check_yolo_config(self, name: str, splits: list[str], classes: list[str]) -> Iterator[str]:
        path = self.folder / "data.yaml"
        try:
            document = read_document(path)
        except AtssError as error:
            yield str(error)
            return
        for key, value in yolo.settings(splits, classes, name).items():
            if not isinstance(document, dict) or document.get(key) != value:
                yield f"{path}: `{key}` should be {value}"


def _check_image(path: Path, stated: tuple[int, int]) -> Iterator[str]:
    try:
        size = image_size(path) if stated[0] * stated[1] > MOST_DECODED else read_rgb(path).shape[1::-1]
    except AtssError as error:
        yield str(error)
        return
    if size != stated:
        yield f"{path} is {size[0]}×{size[1]}, not {stated[0]}×{stated[1]}"
