"""What every reader takes, and what it yields."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from atss.errors import AtssError
from atss.labels.label import DEFAULT_CLASS, Label
from atss.storage.files import read_json, read_text, require_utf8

if TYPE_CHECKING:
    from atss.scenes.vectors import Features


@dataclass
class LabelFile:
    path: Path
    layer: str | None = None
    crs: str | None = None
    config: Path | None = None  # the data.yaml that led to it
    classes: list[str] = field(default_factory=list)  # a reader lists here those that the file declares, in order
    lists_every_image: bool = False  # a reader says so, if an image that is left out has not been labelled

    @cached_property
    def json(self) -> Any:
        return read_json(self.path)

    @cached_property
    def xml(self) -> ElementTree.Element:
        require_utf8(self.path)
        try:
            return ElementTree.fromstring(self.path.read_bytes())
        except (ElementTree.ParseError, ValueError, LookupError, OSError) as error:
            raise AtssError(f"{self.path}: not valid XML: {error}") from error

    @cached_property
    def lines(self) -> list[tuple[str, str]]:
        """Those with anything on them, each with its place."""
        numbered = enumerate(map(str.strip, read_text(self.path).splitlines()), 1)
        return [(f"line {number}", line) for number, line in numbered if line and not line.startswith("#")]

    def forget(self) -> None:
        """Free what it holds, once that has been read."""
        for name in ("json", "xml", "lines"):
            vars(self).pop(name, None)


@dataclass
class Entry:
    """What a file says of one image."""

    key: str | None = None  # the image's name as the file gives it
    named_after_image: bool = False  # whether the file's own name is the image's
    size: tuple[int, int] | None = None  # that the labels were drawn on
    in_shares: bool = False  # of the image's size, and not in pixels
    gsd: float | None = None
    details: dict[str, Any] = field(default_factory=dict)
    labels: list[tuple[str, Label]] = field(default_factory=list)  # each with its place in the file
    faults: list[tuple[str, str]] = field(default_factory=list)  # the place of each unreadable record, and why

    @contextmanager
    def record(self, where: str) -> Iterator[Callable[[Label], None]]:
        """Yield a function that keeps a label. If the block fails, the record is counted as unreadable."""
        try:
            yield lambda label: self.labels.append((where, label))
        except KeyError as error:
            self.faults.append((where, f"{error} is missing"))
        except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
            self.faults.append((where, str(error)))


@dataclass
class MapEntry:
    """Shapes on the map. `label_of` takes a feature's index and its shape in a scene's pixels."""

    features: Features
    label_of: Callable[[int, Any], Label]
    keys: list[str | None]  # for each feature, the name of its image, or what that name starts with
    keys_bind: bool = False  # whether a key that names no scene still keeps its feature off the others


def numbers(fields: Iterable[Any]) -> list[float]:
    values = [float("" if field is None else field) for field in fields]
    if not all(map(math.isfinite, values)):
        raise ValueError("a number is not finite")
    return values


def size_of(width: Any, height: Any) -> tuple[int, int] | None:
    try:
        size = int(float(width)), int(float(height))
    except TypeError, ValueError, OverflowError:
        return None
    return size if min(size) > 0 else None


def class_name(given: Any) -> str:
    name = "" if given is None else str(given).strip()
    if name and min(name) < " ":
        raise ValueError(f"{given!r} is not a class name")
    return name or DEFAULT_CLASS


def is_set(flag: Any) -> bool:
    return str(flag).strip().lower() not in ("none", "", "0", "0.0", "false", "no", "unspecified")


def score_in(record: Mapping[str, Any]) -> float | None:
    """Of an aircraft that ATSS found. Other tools leave scores on labels that a person has since checked."""
    if record.get("score") is None or "synthetic" not in record:
        return None
    return numbers([record["score"]])[0]
