"""A dataset's labels, in each format that ATSS writes."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from atss.labels.formats import coco, dota, voc, yolo
from atss.labels.label import LabelledImage
from atss.labels.read import split_file
from atss.storage.files import atomic, to_json, write_bytes

Images = Callable[[str], Iterable[LabelledImage]]  # of a split


def _write_geojson(path: Path, images: Iterable[LabelledImage]) -> None:
    from atss.labels.formats.vector import features_of

    features = (to_json(feature) for image in images for feature in features_of(image))
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        file.writelines(b"," * (index > 0) + feature for index, feature in enumerate(features))
        file.write(b"]}")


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
        _write_geojson(out / "geojson" / f"{split}.geojson", images(split))
    else:
        text = {"dota": dota.text, "voc": voc.text}.get(name, lambda image: yolo.text(image, categories, name))
        with atomic(out / (name if name in ("dota", "voc") else "labels") / split) as folder:
            folder.mkdir()
            for image in images(split):
                (folder / f"{image.path.stem}{'.xml' if name == 'voc' else '.txt'}").write_bytes(text(image).encode())


def write_format(out: Path, splits: Sequence[str], images: Images, categories: Sequence[str], name: str) -> None:
    for split in splits:
        _write_split(out, split, images, categories, name)
    if name.startswith("yolo"):
        write_bytes(out / "data.yaml", yolo.config(splits, categories, name).encode())
