"""Reading the record of a dataset that ATSS wrote."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from atss.errors import AtssError
from atss.options import Format, Split
from atss.storage.files import read_json
from atss.storage.kinds import RUN, WORK
from atss.storage.records import SceneTrace, Witness, check_record

FORMAT, EXPORT_FORMAT, FORMAT_VERSION = "atss-dataset", "atss-export", 2


class _Counts(BaseModel):
    images: Annotated[dict[Split, int], Field(min_length=1)]
    aircraft: dict[str, int]
    ground: dict[str, int]


class _Shortfall(BaseModel, extra="forbid"):
    key: str
    missing: int
    reason: str


class _Margin(BaseModel):
    value: float


class _Output(BaseModel):
    formats: list[Format]


class _Manifest(BaseModel):
    output: _Output


class _Sun(BaseModel):
    origin: str


class _Scene(BaseModel):
    name: str
    split: Split
    sun: _Sun
    traces: list[SceneTrace] = []


class _Run(Witness):
    """The keys of run.json that ATSS reads back."""

    identity: str
    counts: _Counts
    shortfalls: list[_Shortfall]
    unusable_scenes: list[str]
    box_margin: _Margin
    manifest: _Manifest
    scenes: list[_Scene]


def split_file(dataset: Path, split: str) -> Path:
    return dataset / "annotations" / f"instances_{split}.json"


def read_run(folder: Path, kinds: Sequence[str] = (FORMAT,)) -> dict[str, Any]:
    if not (folder / RUN).is_file():
        state = "is unfinished: run the same `atss generate` again" if (folder / WORK).exists() else f"has no {RUN}"
        raise AtssError(f"{folder}: not a dataset: it {state}")
    record = read_json(folder / RUN)
    kind = record["format"] if isinstance(record, dict) and record.get("format") in kinds else kinds[0]
    check_record(record, kind, FORMAT_VERSION, _Run, folder / RUN)
    return record
