"""Chips kept in Zarr, so that masks are made once."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from atss.aircraft.chips.cut import Chip, ChipSet
from atss.errors import AtssError
from atss.models.card import CARD, GAN, read_card
from atss.pictures import contact_sheet, cut_out, resize
from atss.scenes.traces import Trace, seen_by, to_records
from atss.storage.files import digest, read_json
from atss.storage.records import SceneTrace, check_record

FORMAT, FORMAT_VERSION = "atss-chips", 2
SIDE = 128
CHUNK = 64  # chips
MEASURES = ("length", "span", "score", "levels")

log = logging.getLogger(__name__)


def is_store(path: Path) -> bool:
    return (path / "zarr.json").is_file()


def stacked(chips: ChipSet, side: int) -> np.ndarray:
    return np.stack([resize(chip.rgba, side, side) for chip in chips.chips])


class _Record(BaseModel):
    classes: list[str]
    rejected: dict[str, int]
    nose_up: bool
    margins: list[float]
    seen: list[SceneTrace] = []


def _checksum(arrays: Iterable[np.ndarray]) -> str:
    return digest(*(array.tobytes() for array in arrays))


def save(chips: ChipSet, path: Path) -> None:
    import zarr

    classes = chips.classes
    arrays = {"rgba": stacked(chips, SIDE), "class": np.array([classes.index(chip.category) for chip in chips.chips])}
    arrays |= {name: np.array([getattr(chip, name) for chip in chips.chips], np.float32) for name in MEASURES}
    group = zarr.create_group(path)
    group.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, classes=classes, nose_up=chips.nose_up)
    group.attrs.update(rejected=dict(chips.rejected), margins=chips.margins, seen=to_records(chips.seen))
    group.attrs.update(checksum=_checksum(arrays.values()))
    for name, data in arrays.items():
        group.create_array(name, data=data, chunks=(CHUNK, SIDE, SIDE, 4) if name == "rgba" else "auto")


def _read_record(path: Path) -> dict[str, Any]:
    document = read_json(path / "zarr.json")
    record: Any = document.get("attributes") if isinstance(document, dict) else None
    check_record(record, FORMAT, FORMAT_VERSION, _Record, path)
    return record


def seen(path: Path) -> list[Trace]:
    record = _read_record(path)
    if record["format_version"] > 1:
        return seen_by(record)
    if (path.parent / CARD).is_file():  # format 1 has no record, but the model that it was cut for has
        return seen_by(read_card(path.parent, GAN))
    log.warning(
        "%s is of format 1, which does not say what scenes it was cut from. Cut it again to have that checked.", path
    )
    return []


def _is_whole(record: dict[str, Any], arrays: dict[str, np.ndarray]) -> bool:
    """Zarr reads a lost chunk as zeros. Format 1 has no checksum, but no chip is all zeros in any array."""
    if record["format_version"] > 1:
        return record.get("checksum") == _checksum(arrays.values())
    filled = all(array.reshape(len(array), -1).any(1).all() for name, array in arrays.items() if name != "class")
    return filled and len(np.unique(arrays["class"])) == len(record["classes"])


def load(path: Path) -> ChipSet:
    import zarr

    record = _read_record(path)
    try:
        group = zarr.open_group(path, mode="r")
        arrays = {name: np.asarray(group[name]) for name in ("rgba", "class", *MEASURES)}
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise AtssError(f"{path}: not a whole chip store ({error})") from error
    if not _is_whole(record, arrays):
        raise AtssError(f"{path}: not a whole chip store (some of it is missing or damaged)")
    rows = zip(arrays["class"], arrays["rgba"], *(arrays[name].tolist() for name in MEASURES), strict=True)
    chips = [Chip(record["classes"][index], *rest) for index, *rest in rows]
    return ChipSet(chips, Counter(record["rejected"]), record["nose_up"], record["margins"], seen(path))


def sheet(chips: ChipSet, most: int = 96) -> np.ndarray:
    """Chips from the best score to the worst, each beside its cut-out."""
    ranked = sorted(chips.chips, key=lambda chip: -chip.score)
    shown = [ranked[index] for index in np.unique(np.linspace(0, len(ranked) - 1, most).astype(int))]
    pictures = [picture for chip in shown for picture in (chip.rgba[..., :3], cut_out(chip.rgba))]
    captions = [text for chip in shown for text in (chip.category, f"{chip.score:.2f}")]
    return contact_sheet(pictures, 96, min(16, len(pictures)), captions)
