"""What a source of aircraft is. Each module here is one, and has a function `open_source(request)`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from atss.aircraft.chips.cut import ChipSet
from atss.aircraft.design import Design, MeshType
from atss.aircraft.paint import Paint
from atss.aircraft.target import Target
from atss.scenes.traces import Trace


class Examples(Protocol):
    @property
    def chips(self) -> ChipSet: ...

    def has_class(self, name: str) -> bool: ...


class Request(NamedTuple):
    """One kind of aircraft, as the manifest asks for it."""

    type: str
    model: Path | None
    fit: str
    length: tuple[float, float] | None
    own_types: Mapping[str, Design | MeshType]
    examples: Examples
    paint: Paint | None
    gsd: float  # of the finest scene


@dataclass(frozen=True)
class Sizes:
    """What a source can draw, one entry for each variant."""

    names: Sequence[str]
    lengths: np.ndarray  # metres; NaN where the source does not know
    aspects: np.ndarray  # span over length
    odds: np.ndarray
    spread: float  # of the length, from one aircraft to the next

    @classmethod
    def alike(cls, name: str, lengths: Sequence[float], aspects: Sequence[float]) -> Sizes:
        return cls([name] * len(lengths), np.array(lengths), np.array(aspects), np.ones(len(lengths)), 0.06)


class Order(NamedTuple):
    """One aircraft, as the plan asks for it."""

    variant: int
    length: float
    span: float
    metres: float  # per pixel of the scene
    seed: int
    attended: bool
    picture: np.ndarray | None  # what the render stage drew for it
    folded: bool = False


class Source(Protocol):
    """It travels to workers, so it must pickle. A subclass needs only `target`."""

    def target(self, order: Order) -> Target: ...

    def only(self, variants: Sequence[int]) -> Source:
        """What one task needs, so that thousands of variants do not travel with each."""
        return self

    def folds(self, variant: int) -> bool:
        """Whether it can draw this variant with its wings or blades folded."""
        return False

    @property
    def picture_side(self) -> int:
        """Pixels across the pictures that a network draws in the render stage, or 0 if there are none."""
        return 0

    def draw(self, ground: np.ndarray, seeds: Sequence[int], device: str) -> np.ndarray:
        """In the render stage, an RGBA picture for each patch of ground. Such a source must also be hashable."""
        raise TypeError(f"{type(self).__name__} draws no pictures")

    @property
    def files(self) -> list[Path]:
        """The user's files that it reads."""
        return []

    @property
    def version(self) -> str:
        """Changes with anything it draws from that the manifest and the examples do not show."""
        return ""

    @property
    def seen(self) -> Sequence[Trace]:
        """The real imagery that it learnt from."""
        return ()


def source_named(name: str, request: Request) -> tuple[Source, Sizes]:
    return import_module(f"{__name__}.{name}").open_source(request)
