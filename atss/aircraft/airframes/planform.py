"""The true shapes of particular types, as the files in `planforms/` give them.

All sizes are in metres. `x` runs to starboard, `front`, `back` and `y` aft from the nose, and `up` from the fuselage's
axis. A part with an `x` above 0 is mirrored. Each part is written as a list, in the order of its fields.
"""

from functools import cache
from importlib.resources import files
from typing import Annotated, NamedTuple

import numpy as np
import yaml
from pydantic import BeforeValidator, Field

from atss.section import Section


class Hull(NamedTuple):
    front: float
    back: float
    radius: float
    nose: float  # lengths of the two ends
    tail: float
    tail_width: float  # over the radius
    depth: float | None = None  # vertical radius, if it is not round


class Canopy(NamedTuple):
    front: float
    back: float
    radius: float


class Tube(NamedTuple):
    x: float
    front: float
    back: float
    radius: float
    up: float = 0
    nose: float | None = None
    tail: float | None = None
    tail_width: float = 0.5


class Station(NamedTuple):
    """A cut through a surface."""

    x: float
    front: float
    back: float
    up: float


class Fin(NamedTuple):
    x: float
    front: float
    back: float
    top_front: float
    top_back: float
    height: float
    cant: float = 0  # how far its top stands outboard of its foot


class Propeller(NamedTuple):
    x: float
    y: float
    radius: float


class Rotor(NamedTuple):
    x: float
    y: float
    up: float
    radius: float
    blades: int
    chord: float


class TailRotor(NamedTuple):
    x: float  # never mirrored
    y: float
    up: float
    radius: float


class Dish(NamedTuple):
    y: float
    radius: float
    up: float


def _with_heights(rows: list[list[float]]) -> list[list[float]]:
    """A station that gives no height lies between those that do. The root's is 0 unless it is given."""
    known = [(row[0], row[3] if len(row) > 3 else 0) for row in rows if len(row) > 3 or row is rows[0]]
    across, heights = zip(*known, strict=True)
    return [[*row[:3], float(np.interp(row[0], across, heights))] for row in rows]


Surface = Annotated[tuple[Station, ...], BeforeValidator(_with_heights), Field(min_length=2)]


class Planform(Section):
    axis: float
    """Height of the fuselage's middle above the ground."""
    hull: Hull
    radome: float = 0
    """Length of the nose that is painted apart."""
    canopy: Canopy | None = None
    windscreen: float = 0
    """Where a flight deck's windows are."""
    wing: Surface = ()
    pivot: tuple[float, float] | None = None
    """The point about which a swing wing turns. `wing` gives it spread."""
    fold: float | None = None
    """The `x` of the wing's hinge; 0 for rotor blades that fold."""
    folds_aft: bool = False
    """The outer wing lies along the fuselage when folded, in place of standing up."""
    deck: Surface = ()
    """The flat body between the wings: intakes, gloves, strakes and tail booms."""
    canard: Surface = ()
    tailplane: Surface = ()
    plates: tuple[Surface, ...] = ()
    lone_plates: tuple[Surface, ...] = ()
    """On the starboard side only."""
    fins: tuple[Fin, ...] = ()
    bodies: tuple[Tube, ...] = ()
    """Booms, sponsons, tanks and rails, in the fuselage's paint."""
    nacelles: tuple[Tube, ...] = ()
    pods: tuple[Tube, ...] = ()
    """Jet engines that hang ahead of the wing, each on a pylon."""
    nozzles: tuple[Tube, ...] = ()
    propellers: tuple[Propeller, ...] = ()
    rotors: tuple[Rotor, ...] = ()
    tail_rotor: TailRotor | None = None
    dish: Dish | None = None


@cache
def _written() -> dict[str, dict]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    found: dict[str, dict] = {}
    for file in files("atss.aircraft.airframes").joinpath("planforms").iterdir():
        if file.name.endswith(".yaml"):
            found |= yaml.load(file.read_text("utf-8"), loader)
    return found


@cache
def planform_named(name: str) -> Planform:
    return Planform.model_validate(_written()[name])
