"""`atss export`: a finished dataset's COCO labels in other trainers' formats."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from atss.errors import AtssError, suggestion
from atss.labels.dataset import EXPORT_FORMAT, FORMAT_VERSION, read_run
from atss.labels.label import LabelledImage
from atss.labels.split_file import SplitFile, read_splits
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


def _copy_name(path: Path) -> str:
    return path.name if path.suffix in COPIED else path.with_suffix(".png").name


def _copy_as_8_bit(labels: SplitFile, folder: Path) -> None:
    folder.mkdir(parents=True)
    for image in labels.bare_images():
        if image.path.suffix in COPIED:
            shutil.copyfile(image.path, folder / image.path.name)
        else:
            save_picture(folder / _copy_name(image.path), read_rgb(image.path))


def _check_images(source: Path, splits: dict[str, SplitFile]) -> None:
    files = Files(Holdings(source, DATASET))
    for split, labels in splits.items():
        for problem in files.check_images(split, labels):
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
    splits, classes = read_splits(source, record)
    if has_images := format != "geojson":
        _check_images(source, splits)
    for labels in splits.values():
        labels.count_labels()  # a broken one is refused before an earlier export is cleared away

    def images(split: str) -> Iterator[LabelledImage]:
        for image in splits[split].images():
            image.path = Path(_copy_name(image.path)) if has_images else image.path
            yield image

    with claim.held() as (outbox, _), outbox.staged() as stage:
        for split in splits if has_images else ():
            _copy_as_8_bit(splits[split], stage / "images" / split)
        write_format(stage, list(splits), images, classes, format)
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
