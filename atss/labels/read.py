"""Labels from any supported tool, told apart by what the files hold."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from atss.errors import AtssError
from atss.labels.dataset import split_file
from atss.labels.formats import coco, dota, voc, yolo
from atss.labels.label import LabelledImage
from atss.labels.locate import ImageFinder
from atss.scenes.raster import Raster, open_raster
from atss.storage.files import read_text
from atss.storage.kinds import RUN
from atss.storage.listing import files_in

VECTOR_SUFFIXES = (".geojson", ".gpkg", ".shp")
NOT_LABELS = (
    "classes",
    "readme",
    "license",
    "licence",
    "train",
    "val",
    "valid",
    "test",
    "trainval",
    "notes",
    "data",
    "run",
)


def _label_files(folder: Path, suffix: str) -> list[Path]:
    found = (path for path in files_in(folder) if path.suffix.lower() == suffix)
    return [
        path for path in found if path.name.lower().partition(".")[0] not in NOT_LABELS and ".aux." not in path.name
    ]


def _per_image_files(folder: Path) -> list[Path]:
    xml = [path for path in _label_files(folder, ".xml") if b"<annotation" in path.read_bytes()[:2000]]
    return xml or _label_files(folder, ".txt") or _label_files(folder, ".geojson")


def has_labels(folder: Path) -> bool:
    return bool(_per_image_files(folder) or _label_files(folder, ".json"))


def read_labels(
    path: Path, images: Path | Sequence[Raster] | None = None, *, layer: str | None = None, crs: str | None = None
) -> list[LabelledImage]:
    """Every labelled image, or, where `images` are rasters, one entry for each of them in their order.

    `path` is a COCO file, a vector file, a folder of YOLO, DOTA, VOC or GeoJSON files (or one of them),
    an Ultralytics data.yaml, or a dataset of ATSS, which gives its train split.
    """
    if not path.exists():
        raise AtssError(f"{path}: no such file or folder")
    rasters = list(images) if isinstance(images, Sequence) else None
    if split_file(path, "train").is_file():
        path = split_file(path, "train")
    if isinstance(images, Path) and path.parent.name == "annotations" and (path.parents[1] / RUN).is_file():
        images = None  # a dataset's images are its own, wherever those of the other labels are
    if path.suffix.lower() in (".yaml", ".yml"):
        path = yolo.training_labels(path)
    finder = ImageFinder(
        path, images if isinstance(images, Path) else [one.path for one in rasters] if rasters else None
    )
    files = (_per_image_files(path) or _label_files(path, ".json")) if path.is_dir() else [path]
    if not files:
        raise AtssError(f"{path}: holds no label files")
    suffix = files[0].suffix.lower()
    if suffix in VECTOR_SUFFIXES or (suffix == ".json" and '"FeatureCollection"' in read_text(files[0])[:1000]):
        from atss.labels.formats import vector

        if rasters is None:  # a folder holds other pictures too, and only those on the map can be meant
            nearby = [open_raster(image) for image in finder.paths]
            rasters = [raster for raster in nearby if raster.ground.crs] or nearby
        return vector.read(files, rasters, layer, crs)
    if suffix == ".json":
        if len(files) > 1:
            raise AtssError(f"{path}: holds {files[0].name} and {files[1].name}. Name one COCO file.")
        found = coco.read(files[0], finder if path.is_file() or images else ImageFinder(files[0]))
    elif suffix == ".xml":
        found = [voc.read(file, finder) for file in files]
    elif suffix == ".txt":
        reader = dota.read if dota.recognises(files) else yolo.Reader(files[0]).read
        found = [reader(file, finder) for file in files]
    else:
        raise AtssError(f"{path}: not a kind of label file that ATSS reads: COCO, YOLO, DOTA, VOC or vectors")
    return found if rasters is None else _for_scenes(path, found, rasters, lists_all=suffix == ".json")


def _for_scenes(path: Path, found: list[LabelledImage], rasters: list[Raster], lists_all: bool) -> list[LabelledImage]:
    by_path: dict[Path, LabelledImage] = {}
    for image in found:
        if by_path.setdefault(image.path, image) is not image and image.path.is_absolute():
            raise AtssError(f"{path}: has two sets of labels for {image.path.name}. Name the folder of one split.")
    if missing := [raster.path for raster in rasters if raster.path not in by_path]:
        if len(missing) == len(rasters):
            raise AtssError(f"{path}: labels none of the scenes, such as {missing[0].name}: the file names must match")
        if lists_all:  # where there is a file for each image, none means no aircraft
            raise AtssError(f"{path}: does not list {missing[0].name}. If it has no aircraft, give it `labels: none`.")
    blank = LabelledImage(path, 0, 0)
    return [
        by_path.get(r.path) or replace(blank, path=r.path, width=r.width, height=r.height, labels=[]) for r in rasters
    ]
