"""A dataset's labels, in each format that ATSS writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from atss.labels.dataset import split_file
from atss.labels.formats import coco, pixel_lines, voc, yolo
from atss.labels.label import LabelledImage
from atss.storage.files import to_json, write_whole

Images = Callable[[str], Iterable[LabelledImage]]  # of a split


def geojson_features(images: Iterable[LabelledImage]) -> Iterator[bytes]:
    from atss.labels.formats.vector import features_of

    return (to_json(feature) for image in images for feature in features_of(image))


def geojson_text(features: Iterable[bytes]) -> Iterator[bytes]:
    yield b'{"type":"FeatureCollection","features":['
    for index, feature in enumerate(features):
        yield b"," * (index > 0) + feature
    yield b"]}"


def write_geojson(out: Path, split: str, features: Iterable[bytes]) -> None:
    (out / "geojson").mkdir(exist_ok=True)
    with (out / "geojson" / f"{split}.geojson").open("wb") as file:
        file.writelines(geojson_text(features))


def by_image(formats: Iterable[str]) -> list[str]:
    """Those that have a file for each image."""
    return sorted(set(formats) - {"coco", "geojson"})


def _folder_for(name: str) -> str:
    return "labels" if name.startswith("yolo") else name


def image_label_file(
    image: LabelledImage, split: str, categories: Sequence[str], name: str, scores: bool = False
) -> tuple[str, str]:
    """Its path within the dataset and its text, in a format that has a file for each image."""
    stem = f"{_folder_for(name)}/{split}/{image.path.stem}"
    if name == "voc":
        return f"{stem}.xml", voc.text(image)
    text = pixel_lines.dota_text(image, scores) if name == "dota" else yolo.text(image, categories, name, scores)
    return f"{stem}.txt", text


def write_image_labels(
    out: Path, split: str, images: Iterable[LabelledImage], categories: Sequence[str], name: str
) -> None:
    (out / _folder_for(name) / split).mkdir(parents=True, exist_ok=True)
    for image in images:
        path, text = image_label_file(image, split, categories, name)
        (out / path).write_bytes(text.encode())


def _write_split(out: Path, split: str, images: Images, categories: Sequence[str], name: str) -> None:
    if name == "coco":
        records = (coco.image_record(image, image.path.name, number) for number, image in enumerate(images(split), 1))
        annotations = (
            coco.annotation_record(label, number, categories.index(label.category) + 1)
            for number, image in enumerate(images(split), 1)
            for label in image.labels
        )
        coco.write_stream(split_file(out, split), categories, map(to_json, records), map(to_json, annotations))
    elif name == "geojson":
        write_geojson(out, split, geojson_features(images(split)))
    else:
        write_image_labels(out, split, images(split), categories, name)


def write_config(out: Path, splits: Sequence[str], categories: Sequence[str], name: str) -> None:
    if name.startswith("yolo"):
        write_whole(out / "data.yaml", yolo.config(splits, categories, name).encode())


def write_format(out: Path, splits: Sequence[str], images: Images, categories: Sequence[str], name: str) -> None:
    for split in splits:
        _write_split(out, split, images, categories, name)
    write_config(out, splits, categories, name)
