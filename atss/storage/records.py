"""The JSON records that describe datasets, models and chip stores."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from atss.errors import AtssError


def check_record(record: Any, kind: str, newest: int, shape: type[BaseModel], path: Path) -> None:
    """Refuse a record of another kind, from a later release, or without the keys of `shape`."""
    if not isinstance(record, dict) or record.get("format") != kind:
        raise AtssError(f"{path}: not in the format '{kind}'")
    version = record.get("format_version")
    if not isinstance(version, int) or version < 1:
        raise AtssError(f"{path}: damaged: it has no `format_version`")
    if version > newest:
        raise AtssError(f"{path}: format version {version} needs a newer ATSS")
    try:
        shape.model_validate(record)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise AtssError(f"{path}: damaged: {key}: {problem['msg']}") from None
    if (key := "sources" if version == 1 else "seen") not in record and key in shape.model_fields:
        raise AtssError(f"{path}: damaged: {key}: Field required")


class SceneTrace(BaseModel):
    name: str
    content: str | None
    likeness: str | None = None
    footprint: list[tuple[float, float]] | None = None


class Witness(BaseModel):
    """What has learnt from imagery says which: version 1 in `sources`, and later ones in `seen`."""

    sources: list[str] = []
    seen: list[SceneTrace] = []
