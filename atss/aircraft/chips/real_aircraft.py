"""Real aircraft from whatever the user has: labels, folders of pictures or a chip store."""

from collections.abc import Sequence
from pathlib import Path

from atss.aircraft.chips import chip_store
from atss.aircraft.chips.class_folders import crops_of_pictures
from atss.aircraft.chips.cut import ChipSet, crops_of, cut_chips
from atss.errors import AtssError
from atss.labels.label import LabelledImage
from atss.labels.read import has_labels, read_labels
from atss.scenes.raster import images_in


def read_examples(path: Path, images: Path | None = None, layer: str | None = None) -> list[LabelledImage] | None:
    """The labelled images at `path`, or None where it holds chips or bare pictures."""
    if path.is_dir() and (chip_store.is_store(path) or not has_labels(path)):
        return None
    return read_labels(path, images, layer=layer)


def chips_of(path: Path, labelled: Sequence[LabelledImage] | None, gsd: float | None, nose_up: bool = True) -> ChipSet:
    """`labelled` is what `read_examples` gave for `path`, or a part of that."""
    found = ChipSet(nose_up=nose_up)
    if labelled is not None:
        return cut_chips(crops_of(labelled, gsd, found.rejected), sum(len(image.labels) for image in labelled), found)
    if chip_store.is_store(path):
        found = chip_store.load(path)
        if found.nose_up != nose_up:
            raise AtssError(f"{path}: holds chips made {'without' if found.nose_up else 'with'} --preset paper")
        return found
    if not (pictures := images_in(path)):
        raise AtssError(f"{path}: holds no labels and no pictures")
    return cut_chips(crops_of_pictures(pictures, path, gsd, nose_up), len(pictures), found)
