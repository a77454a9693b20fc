"""`atss export`: a finished dataset's COCO labels in other trainers' formats."""

import shutil
from pathlib import Path
from typing import get_args

from atss.errors import AtssError, suggestion
from atss.labels.label import LabelledImage
from atss.labels.read import read_labels, split_file
from atss.options import Format
from atss.pictures import save_picture
from atss.pipeline.output.dataset_folder import read_run, writing_to
from atss.pipeline.output.label_files import write_format
from atss.pipeline.output.tile_files import read_rgb
from atss.storage.files import RUN, StrPath, atomic, digest, read_json, to_json, write_json

COPIED = (".png", ".jpg")


def _copy_as_8_bit(image: LabelledImage, folder: Path) -> None:
    source, copy = image.path, folder / image.path.name
    image.path = copy if copy.suffix in COPIED else copy.with_suffix(".png")
    if copy.suffix in COPIED:
        with atomic(copy) as partial:
            shutil.copyfile(source, partial)
    else:
        save_picture(image.path, read_rgb(source))


def export(dataset: StrPath, out: StrPath, *, format: str, overwrite: bool = False) -> Path:
    """Write a dataset to the folder `out` in `format`, with 8-bit images."""
    source, folder = Path(dataset).resolve(), Path(out).resolve()
    if format not in get_args(Format):
        raise AtssError(f"unknown format '{format}'. {suggestion(format, get_args(Format))}")
    if source == folder:
        raise AtssError(f"{out}: is the dataset itself. Export to another folder.")
    record = read_run(source)
    splits = list(record["counts"]["images"])
    categories = [entry["name"] for entry in read_json(split_file(source, splits[0]))["categories"]]
    identity = digest(to_json([record["identity"], format]))
    with writing_to(folder, identity, [source / RUN], overwrite):
        images = {split: read_labels(split_file(source, split)) for split in splits}
        for split in splits if format != "geojson" else ():
            for image in images[split]:
                _copy_as_8_bit(image, folder / "images" / split)
        write_format(folder, splits, images.__getitem__, categories, format)
        write_json(folder / RUN, record | {"format": "atss-export", "identity": identity, "labels": format})
    return folder
