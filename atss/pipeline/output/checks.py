"""What can be wrong with a finished dataset. Each check yields its problems as sentences."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from atss.errors import AtssError
from atss.finding import emptiness
from atss.labels.formats import yolo
from atss.labels.split_file import Record, SplitFile
from atss.pipeline.output.label_files import geojson_features, geojson_text, image_label_file
from atss.pipeline.output.tile_files import read_rgb
from atss.progress import progress
from atss.scenes.raster import image_size
from atss.storage.documents import read_document
from atss.storage.files import read_text
from atss.storage.ownership.holdings import Holdings, is_litter

SLACK = 0.02  # pixels lost to rounding
MOST_LOOKED_AT = 64  # tiles
MOST_DECODED = 2**27  # pixels; of a larger image only the header is read


def _check_ids(section: str, ids: Iterable[int]) -> Iterator[str]:
    for number, uses in Counter(ids).items():
        if uses > 1 or number < 1:
            yield f"{section}: id {number} " + (f"is used {uses} times" if uses > 1 else "is below 1")


def _check_geometry(entry: Record, image: Record | None) -> Iterator[str]:
    x, y, width, height = entry["bbox"]
    if min(width, height) <= 0 or not entry["area"] > 0:
        yield "has no area"
    if min(x, y) < -SLACK or (image and max(x + width - image["width"], y + height - image["height"]) > SLACK):
        yield "reaches outside its image"
    if not 0 < entry["visible"] <= 1:
        yield f"has a visible share of {entry['visible']}"
    if entry["synthetic"]:
        points = [value for polygon in entry["segmentation"] for value in polygon]
        sides = ((points[::2], x, width), (points[1::2], y, height))
        if not points or any(min(along) < low - SLACK or max(along) > low + side + SLACK for along, low, side in sides):
            yield "has no mask, or one that leaves its box"


class Audit:
    """One pass over a split's annotations, which keeps what the later checks need of them."""

    def __init__(self, labels: SplitFile, run: Record) -> None:
        self.labels = labels
        self.synthetic: set[int] = set()  # the aircraft's ids
        all_none = all(entry.get("labels") == "none" for entry in run["manifest"]["scenes"])  # for earlier releases
        scenes = {scene["name"] for scene in run["scenes"] if scene.get("said_empty", all_none)}
        tiles = [one for one in labels.image_records if one["scene"] in scenes]
        tiles = [one for one in tiles if not one["file_name"].endswith(".zarr")]
        self._sample = tiles[:: len(tiles) // MOST_LOOKED_AT + 1]
        self._in_sample: dict[int, list[Record]] = {tile["id"]: [] for tile in self._sample}

    def check_records(self) -> Iterator[str]:
        images = {image["id"]: image for image in self.labels.image_records}
        known = {"image_id": images.keys(), "category_id": {entry["id"] for entry in self.labels.categories}}
        ids = []
        for entry in self.labels.annotations():
            ids.append(entry["id"])
            for key, defined in known.items():
                if entry[key] not in defined:
                    yield f"annotation {entry['id']}: {key} {entry[key]} is not defined"
            for fault in _check_geometry(entry, images.get(entry["image_id"])):
                yield f"annotation {entry['id']} {fault}"
            if entry["synthetic"]:
                self.synthetic.add(entry.get("aircraft_id", 0))
            self._in_sample.get(entry["image_id"], []).append(entry)
        yield from _check_ids("images", (image["id"] for image in self.labels.image_records))
        yield from _check_ids("annotations", ids)
        yield from _check_ids("categories", (entry["id"] for entry in self.labels.categories))

    def check_said_empty(self) -> Iterator[str]:
        """A sample of the tiles of scenes with `labels: none` must show no aircraft besides the synthetic ones."""
        images = [self.labels.image(tile, self._in_sample[tile["id"]]) for tile in self._sample]
        with suppress(AtssError):  # a tile that cannot be read has been reported
            known = {image.path: image.labels for image in images}
            found = emptiness.plain_aircraft([image.open() for image in images], emptiness.GLANCE, known)
            if found and found[0].is_whole:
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

    def check_images(self, split: str, labels: SplitFile) -> Iterator[str]:
        """One that is as it was written need not be decoded."""
        with progress(f"Reading {split}", len(labels.image_records)) as advance:
            for image in labels.bare_images():
                name = f"images/{split}/{image.path.name}"
                if name not in self._intact:
                    yield from _check_image(self.folder / name, (image.width, image.height))
                advance(1)

    def check_strays(self, folder: str, expected: set[str]) -> Iterator[str]:
        for path in sorted((self.folder / folder).glob("[!.]*")):
            if path.name not in expected and not is_litter(path.name):
                yield f"{path} belongs to no image that the dataset lists"

    def check_format(self, name: str, split: str, labels: SplitFile, classes: list[str]) -> Iterator[str]:
        """Every other format must say what the COCO file says. It does while both are as they were written."""
        paths = [f"geojson/{split}.geojson"]
        if name != "geojson":
            paths = [image_label_file(image, split, classes, name)[0] for image in labels.bare_images()]
            for folder in {path.rpartition("/")[0] for path in paths}:
                yield from self.check_strays(folder, {path.rpartition("/")[2] for path in paths})
        if self._intact >= {labels.path.relative_to(self.folder).as_posix(), *paths}:
            return
        expected: Iterable[tuple[str, str]]
        if name == "geojson":
            expected = [(paths[0], b"".join(geojson_text(geojson_features(labels.images()))).decode())]
        else:
            expected = (image_label_file(image, split, classes, name) for image in labels.images())
        for path, text in expected:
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
