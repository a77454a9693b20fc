"""Chips kept in Zarr, so that masks are made once."""

from collections import Counter
from pathlib import Path

import numpy as np

from atss.aircraft.chips.cut import Chip, ChipSet
from atss.errors import AtssError
from atss.pictures import contact_sheet, cut_out, resize
from atss.storage.files import atomic, check_format

FORMAT, FORMAT_VERSION = "atss-chips", 1
SIDE = 128
MEASURES = ("length", "span", "score")


def is_store(path: Path) -> bool:
    return (path / "zarr.json").is_file()


def stacked(chips: ChipSet, side: int) -> np.ndarray:
    return np.stack([resize(chip.rgba, side, side) for chip in chips.chips])


def save(chips: ChipSet, path: Path) -> None:
    import zarr

    classes = chips.classes
    with atomic(path) as partial:
        group = zarr.create_group(partial)
        group.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, classes=classes)
        group.attrs.update(rejected=dict(chips.rejected), nose_up=chips.nose_up, margins=chips.margins)
        group.create_array("rgba", data=stacked(chips, SIDE), chunks=(64, SIDE, SIDE, 4))
        group.create_array("class", data=np.array([classes.index(chip.category) for chip in chips.chips]))
        for name in (*MEASURES, "levels"):
            group.create_array(name, data=np.array([getattr(chip, name) for chip in chips.chips], np.float32))


def load(path: Path) -> ChipSet:
    import zarr

    try:
        group = zarr.open_group(path, mode="r")
        record: dict = dict(group.attrs)
        check_format(record, FORMAT, FORMAT_VERSION, path)
        rgba, classes, *columns = (np.asarray(group[name]) for name in ("rgba", "class", *MEASURES, "levels"))
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise AtssError(f"{path}: not a whole chip store ({error})") from error
    if not rgba.any(axis=(1, 2, 3)).all():  # Zarr reads a lost chunk as zeros
        raise AtssError(f"{path}: not a whole chip store (some of its pixels are missing)")
    rows = zip(classes, rgba, *(column.tolist() for column in columns), strict=True)
    chips = [Chip(record["classes"][index], *rest) for index, *rest in rows]
    return ChipSet(chips, Counter(record["rejected"]), record["nose_up"], record["margins"])


def sheet(chips: ChipSet, most: int = 96) -> np.ndarray:
    """Chips from the best score to the worst, each beside its cut-out."""
    ranked = sorted(chips.chips, key=lambda chip: -chip.score)
    shown = [ranked[index] for index in np.unique(np.linspace(0, len(ranked) - 1, most).astype(int))]
    pictures = [picture for chip in shown for picture in (chip.rgba[..., :3], cut_out(chip.rgba))]
    captions = [text for chip in shown for text in (chip.category, f"{chip.score:.2f}")]
    return contact_sheet(pictures, 96, min(16, len(pictures)), captions)
