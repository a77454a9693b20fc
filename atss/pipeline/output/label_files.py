"""A dataset's labels, in each format that ATSS writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from atss.labels.dataset import split_file
from atss.labels.formats import coco, pixel_lines, voc, yolo
from atss.labels.label import LabelledImage
from atss.storage.files import to_json, write_whole

Images = Callable[[str], Iterable[LabelledImage]]  # of a split


def geojson_text(images: Iterable[LabelledImage]) -> Iterator[bytes]:
    from atss.labels.formats.vector import features_of

    yield b'{"type":"FeatureCollection","features":['
    for index, feature in enumerate(feature for image in images for feature in features_of(image)):
        yield b"," * (index > 0) + to_json(feature)
    yield b"]}"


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
        (out / "geojson").mkdir(exist_ok=True)
        with (out / "geojson" / f"{split}.geojson").open("wb") as file:
            file.writelines(geojson_text(images(split)))
    else:
        (out / _folder_for(name) / split).mkdir(parents=True)
        for image in images(split):
            path, text = image_label_file(image, split, categories, name)
            (out / path).write_bytes(text.encode())


def write_format(out: Path, splits: Sequence[str], images: Images, categories: Sequence[str], name: str) -> None:
    for split in splits:
        _write_split(out, split, images, categories, name)
    if name.startswith("yolo"):
        write_whole(out / "data.yaml", yolo.config(splits, categories, name).encode())
