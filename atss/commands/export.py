"""`atss export`: a finished dataset's COCO labels in other trainers' formats."""

import shutil
from pathlib import Path
from typing import get_args

from atss.errors import AtssError, suggestion
from atss.labels.dataset import EXPORT_FORMAT, FORMAT_VERSION, read_classes, read_run, read_split
from atss.labels.label import LabelledImage
from atss.options import Format
from atss.pictures import save_picture
from atss.pipeline.output.checks import Files
from atss.pipeline.output.label_files import write_format
from atss.pipeline.output.tile_files import read_rgb
from atss.scenes.traces import seen_by, to_records
from atss.storage.files import digest, to_json, write_json
from atss.storage.kinds import DATASET, RUN
from atss.storage.ownership import Claim
from atss.storage.ownership.holdings import Holdings
from atss.storage.stores import StrPath

COPIED = (".png", ".jpg")


def _copy_as_8_bit(image: LabelledImage, folder: Path) -> None:
    source, copy = image.path, folder / image.path.name
    image.path = copy if copy.suffix in COPIED else copy.with_suffix(".png")
    if copy.suffix in COPIED:
        shutil.copyfile(source, copy)
    else:
        save_picture(image.path, read_rgb(source))


def _check_images(source: Path, images: dict[str, list[LabelledImage]]) -> None:
    files = Files(Holdings(source, DATASET))
    for split, found in images.items():
        for problem in files.check_images(split, found):
            raise AtssError(f"{problem}. `atss validate` lists all that is wrong with the dataset.")


def export(dataset: StrPath, out: StrPath, *, format: str, overwrite: bool = False) -> Path:
    """Write a dataset to the folder `out` in `format`, with 8-bit images."""
    source, folder = Path(dataset).resolve(), Path(out).resolve()
    if format not in get_args(Format):
        raise AtssError(f"unknown format '{format}'. {suggestion(format, get_args(Format))}")
    if source == folder:
        raise AtssError(f"{out}: is the dataset itself. Export to another folder.")
    record = read_run(source)
    identity = digest(to_json([record["identity"], format]))
    # Afresh each time, since the COCO files may have been edited.
    claim = Claim(folder, DATASET, identity, [source], overwrite, afresh=True)
    claim.check()
    classes = read_classes(source, record)
    images = {split: read_split(source, split) for split in record["counts"]["images"]}
    if format != "geojson":
        _check_images(source, images)
    with claim.held() as (outbox, _), outbox.staged() as stage:
        for split in images if format != "geojson" else ():
            (stage / "images" / split).mkdir(parents=True)
            for image in images[split]:
                _copy_as_8_bit(image, stage / "images" / split)
        write_format(stage, list(images), images.__getitem__, classes, format)
        record |= {
            "format": EXPORT_FORMAT,
            "format_version": FORMAT_VERSION,
            "identity": identity,
            "exported_as": format,
        }
        record["seen"] = to_records(seen_by(record))
        record.pop("sources", None)
        write_json(stage / RUN, record)
    return folder
