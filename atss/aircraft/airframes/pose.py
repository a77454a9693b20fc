"""The parts of a planform that move: swing wings, folding wings and rotor blades. Sizes are in its own metres."""

import math
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np

from atss.aircraft.airframes.planform import Fin, Planform, Rotor, Station, planform_named

Point = tuple[float, float]
SWINGS = np.radians(np.arange(0, 71))  # that a swing wing is tried at
FOLDED_FAN = 0.09  # radians between folded blades
REAR_HUB = 0.7  # a hub behind this share of the hull is a tandem's rear one
FOLDED_CANT = -0.15  # a raised wing leans inboard by this share of its height


class Extent(NamedTuple):
    """The rectangle that holds a type, with its wings spread and its blades at any angle."""

    front: float
    back: float
    half_span: float


@cache
def extent_of(name: str) -> Extent:
    form = planform_named(name)
    surfaces = (form.wing, form.deck, form.canard, form.tailplane, *form.plates, *form.lone_plates)
    tubes = (*form.bodies, *form.nacelles, *form.pods, *form.nozzles)
    parts = [(form.hull.front, form.hull.back, form.hull.radius)]
    parts += [(cut.front, cut.back, cut.x) for surface in surfaces for cut in surface]
    parts += [(tube.front, tube.back, tube.x + tube.radius) for tube in tubes]
    parts += [(fin.front, max(fin.back, fin.top_back), fin.x + fin.cant) for fin in form.fins]
    parts += [(rotor.y - rotor.radius, rotor.y + rotor.radius, rotor.x + rotor.radius) for rotor in form.rotors]
    if rotor := form.tail_rotor:
        parts.append((rotor.y, rotor.y + rotor.radius, 0))
    fronts, backs, sides = zip(*parts, strict=True)
    return Extent(min(fronts), max(backs), max(sides))


def turned(point: Point, about: Point, angle: float) -> Point:
    """A positive angle takes a starboard wing aft."""
    x, y, cos, sin = point[0] - about[0], point[1] - about[1], math.cos(angle), math.sin(angle)
    return about[0] + x * cos - y * sin, about[1] + x * sin + y * cos


@cache
def _swept_half_spans(name: str) -> list[float]:
    form = planform_named(name)
    assert form.pivot
    return [max(turned((cut.x, cut.front), form.pivot, angle)[0] for cut in form.wing) for angle in SWINGS]


def swing_for(name: str, half_span: float) -> tuple[float, float]:
    """The angle that brings a swing wing nearest to this half span, and the half span that it then has."""
    reached = _swept_half_spans(name)
    angle = float(np.interp(-half_span, np.negative(reached), SWINGS))
    return angle, float(np.interp(angle, SWINGS, reached))


def folded(form: Planform) -> Planform:
    """With the wing cut at its hinge, and the outer panel on edge."""
    if not form.fold:
        return form
    across, *columns = zip(*form.wing, strict=True)
    front, back, up = (float(np.interp(form.fold, across, column)) for column in columns)
    tip = form.wing[-1]
    hinge, reach = Station(form.fold, front, back, up), tip.x - form.fold
    if form.folds_aft:
        panel = Fin(form.fold, back, back + reach, back, back + reach, (back - front) / 2)
    else:
        panel = Fin(form.fold, front, back, tip.front, tip.back, reach, FOLDED_CANT * reach)
    return form.model_copy(
        update={
            "wing": (*(cut for cut in form.wing if cut.x < form.fold), hinge),
            "bodies": tuple(tube for tube in form.bodies if tube.x < form.fold),
            "fins": (*form.fins, panel),
        }
    )


def blade_angles(form: Planform, rotor: Rotor, x: float, is_folded: bool, rng: Random) -> list[float]:
    """In radians from starboard towards aft, for the hub at `x`."""
    if is_folded:
        # Blades fold along a tilt-rotor's wing, forward from a rear hub, and otherwise over the tail.
        towards = math.atan2(0, -x) if x else math.copysign(math.pi / 2, REAR_HUB * form.hull.back - rotor.y)
        return [towards + FOLDED_FAN * (blade - (rotor.blades - 1) / 2) for blade in range(rotor.blades)]
    stopped = rng.uniform(0, math.tau)
    return [stopped + math.tau * blade / rotor.blades for blade in range(rotor.blades)]
