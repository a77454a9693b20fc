"""Drawing the two kinds of solid that an airframe is made of, from above, with a depth buffer.

All sizes are in pixels. x runs to starboard from the centre line, y aft from the canvas's top, z up.
"""

import math
from itertools import chain
from random import Random
from typing import NamedTuple

import numpy as np

from atss.aircraft.airframes.livery import wear_at
from atss.aircraft.paint import Colour
from atss.aircraft.target import NORMAL_X, NORMAL_Y, TOP, UNDERSIDE
from atss.kernels import channel, f32, kernel, unsigned

EQUIPMENT = -1.0  # as `sides`: drawn once, and not part of the aircraft's mask
PAIR, SINGLE = 2.0, 1.0
# Compiled code takes each solid as a row of numbers, in the order of its fields. A colour is three columns.
BODY_X, FRONT, BACK, RADIUS, BODY_Z, DEPTH, NOSE, TAIL, TAIL_WIDTH = range(9)
SKIN, FLANK, REAR, REAR_FROM, BODY_SIDES = 9, 12, 15, 18, 19
THICKNESS, PANEL_SIDES, PANEL_COLUMNS = 12, 19, 20  # before the thickness come x, y and z of each corner
# A fragment is one pixel of one solid.
RED, GREEN, BLUE, HIGH, LOW, TILT_X, TILT_Y, FRAGMENT_ROWS = range(8)


class Body(NamedTuple):
    """A tube along y with a rounded nose and a tapering tail: fuselage, engine, canopy or disc."""

    x: float
    front: float
    back: float
    radius: float
    z: float
    depth: float  # vertical radius
    nose: float  # lengths of the two ends
    tail: float
    tail_width: float  # over the radius
    colour: Colour
    flank: Colour  # low on the sides
    rear: Colour  # behind `rear_from`
    rear_from: float
    sides: float


class Panel(NamedTuple):
    """A convex four-sided plate. Corners run: inner front, outer front, outer back, inner back."""

    corners: tuple[tuple[float, float, float], ...]
    thickness: float
    colour: Colour
    camber: float  # tilt at the leading edge; 0 for a flat plate
    edge: float  # brightness of the leading edge, and of the trailing surfaces, against the rest
    flaps: float
    sides: float


def rotodome(y: float, radius: float, z: float, colour: Colour, band: Colour, rng: Random) -> list[Panel]:
    """A radar disc, with its pale band at whatever angle it stopped."""

    def strip(angle: float, lift: float, paint: Colour) -> Panel:
        angles = (angle - 0.2, angle + 0.2, angle + math.pi - 0.2, angle + math.pi + 0.2)
        corners = tuple((radius * math.cos(one), y + radius * math.sin(one), z + lift) for one in angles)
        return Panel(corners, 0.3 * radius, paint, 0, 1, 1, SINGLE)

    return [*(strip(step * math.pi / 16, 0, colour) for step in range(16)), strip(rng.uniform(0, math.pi), 0.1, band)]


def in_pixels(
    bodies: list[Body], panels: list[Panel], equipment: np.ndarray, metres: float, top: float
) -> tuple[np.ndarray, np.ndarray]:
    """Solids given in metres from the nose, as the rows that `draw` takes, with the nose `top` pixels down."""
    tubes = [(*one[:SKIN], *one.colour, *one.flank, *one.rear, one.rear_from, one.sides) for one in bodies]
    plates = [(*a, *b, *c, *d, thickness, *colour, *rest) for (a, b, c, d), thickness, colour, *rest in panels]
    return _scaled(_table(tubes), _table(plates), equipment, metres, top)


def _table(rows: list[tuple]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(rows), float, len(rows) * len(rows[0])).reshape(len(rows), -1)


@kernel
def _scaled(tubes: np.ndarray, plates: np.ndarray, equipment: np.ndarray, metres: float, top: float) -> tuple:
    plates = np.concatenate((plates, equipment))
    for tube in range(len(tubes)):
        for column in (BODY_X, FRONT, BACK, RADIUS, BODY_Z, DEPTH, NOSE, TAIL, REAR_FROM):
            tubes[tube, column] = tubes[tube, column] / metres + top * (column in (FRONT, BACK, REAR_FROM))
    for plate in range(len(plates)):
        for column in range(THICKNESS + 1):
            plates[plate, column] = plates[plate, column] / metres + top * (column % 3 == 1)
    return tubes, plates


# Each solid first becomes fragments: their places on the flattened canvas, and a column of values for each. Calling one
# function for each pixel would cost more in Numba's reference counting than the drawing does.


@kernel
def _put(canvas: tuple, fragments: tuple, count: int, own: bool, width: int, wear: tuple) -> None:
    """`own` is for the aircraft itself, which equipment never hides."""
    (colour, mask, cover, relief), (places, values) = canvas, fragments
    worn = wear_at(places[:count], width, wear)
    for number in range(count):
        at, top, underside = places[number], values[HIGH, number], values[LOW, number]
        fresh = cover[at] == 0
        if own or mask[at] == 0:
            lowest = relief[channel(at, 4, UNDERSIDE)]
            relief[channel(at, 4, UNDERSIDE)] = underside if fresh else min(underside, lowest)
            if fresh or top >= relief[channel(at, 4, TOP)]:
                cover[at], mask[at], relief[channel(at, 4, TOP)] = 1, own, top
                relief[channel(at, 4, NORMAL_X)] = values[TILT_X, number]
                relief[channel(at, 4, NORMAL_Y)] = values[TILT_Y, number]
                for band in range(3):
                    colour[channel(at, 3, band)] = values[RED + band, number] * worn[number]


@kernel
def _body_fragments(body: np.ndarray, side: float, height: int, width: int, fragments: tuple) -> int:
    x, front, back, radius, z, depth, nose, tail, tail_width = body[:SKIN]
    roundness, centre, count = f32(min(depth / radius, 1.0)), width / 2 + side * x, 0
    (places, out), paints = fragments, body[SKIN:REAR_FROM].astype(np.float32)
    for row in range(max(0, round(front)), min(height, round(back))):
        y = row + 0.5
        size, slope = 1.0, 0.0
        if y < front + nose:
            along = 1 - (y - front) / nose
            size, slope = max(1 - along**2, 0.0) ** 0.62, -0.75 * along**2
        elif y > back - tail:
            along = max(1 - (back - y) / tail, 0.0)
            size, slope = 1 - (1 - tail_width) * along**1.7, 0.12 * along
        reach, rear = max(size * radius, 0.55), f32((y - body[REAR_FROM]) / radius)
        for column in range(max(0, round(centre - reach)), min(width, round(centre + reach))):
            across = (f32(column) + f32(0.5 - centre)) * f32(1 / reach)
            bulge = np.sqrt(max(f32(1) - across * across, f32(0)))
            paint = unsigned((REAR if rear > bulge else FLANK if bulge < f32(0.55) else SKIN) - SKIN)
            rise, at = bulge * f32(size * depth), unsigned(count)
            places[at], out[HIGH, at], out[LOW, at] = row * width + column, f32(z) + rise, f32(z) - rise
            for band in range(3):
                out[RED + band, at] = paints[paint + unsigned(band)]
            out[TILT_X, at], out[TILT_Y, at] = across * roundness, f32(slope) * bulge * roundness
            count += 1
    return count


@kernel
def _panel_fragments(panel: np.ndarray, side: float, height: int, width: int, fragments: tuple) -> int:
    middle = width / 2
    xs = (middle + side * panel[0], middle + side * panel[3], middle + side * panel[6], middle + side * panel[9])
    ys, zs = panel[1:THICKNESS:3], panel[2:THICKNESS:3]
    thickness, red, green, blue, camber, edge, flaps, _ = panel[THICKNESS:]
    (places, out), count = fragments, 0
    for column in range(max(0, round(min(xs))), min(width, round(max(xs)))):
        x, front, back, front_z, back_z = column + 0.5, 1e9, -1e9, 0.0, 0.0
        for start in range(4):
            end = (start + 1) % 4
            if (xs[start] <= x) != (xs[end] <= x):
                along = (x - xs[start]) / (xs[end] - xs[start])
                y, z = ys[start] + along * (ys[end] - ys[start]), zs[start] + along * (zs[end] - zs[start])
                if y < front:
                    front, front_z = y, z
                if y > back:
                    back, back_z = y, z
        if back < front:
            continue
        per_row = f32(1 / max(back - front, 1e-6))
        for row in range(max(0, round(front)), min(height, max(round(back), round(front) + 1))):
            chord = min(max((f32(row) + f32(0.5 - front)) * per_row, f32(0)), f32(1))
            tone = f32(edge) if chord < f32(0.16) else f32(flaps) if chord > f32(0.7) else f32(1)
            tilt = f32(camber) * (f32(0.22) * chord - max(f32(1) - f32(5) * chord, f32(0)))
            top, at = f32(front_z) + chord * f32(back_z - front_z), unsigned(count)
            places[at], out[HIGH, at], out[LOW, at] = row * width + column, top, max(top - f32(thickness), f32(0))
            out[RED, at], out[GREEN, at], out[BLUE, at] = f32(red) * tone, f32(green) * tone, f32(blue) * tone
            out[TILT_X, at], out[TILT_Y, at] = f32(-0.4 * side) * tilt, tilt
            count += 1
    return count


@kernel
def draw(bodies: np.ndarray, panels: np.ndarray, height: int, width: int, wear: tuple) -> tuple:
    """Colour, mask, cover and relief. Equipment comes last among the panels, and never hides the aircraft."""
    size = height * width
    colour, relief = np.empty(3 * size, np.float32), np.empty(4 * size, np.float32)
    mask, cover = np.zeros(size, np.float32), np.zeros(size, np.float32)
    canvas = colour, mask, cover, relief
    fragments = np.empty(size, np.uint32), np.empty((FRAGMENT_ROWS, size), np.float32)
    for body in bodies:
        for side in range(2 if body[BODY_SIDES] == PAIR else 1):
            count = _body_fragments(body, 1.0 - 2 * side, height, width, fragments)
            _put(canvas, fragments, count, True, width, wear)
    for panel in panels:
        for side in range(2 if panel[PANEL_SIDES] == PAIR else 1):
            count = _panel_fragments(panel, 1.0 - 2 * side, height, width, fragments)
            _put(canvas, fragments, count, panel[PANEL_SIDES] != EQUIPMENT, width, wear)
    shape = (height, width)
    return colour.reshape(height, width, 3), mask.reshape(shape), cover.reshape(shape), relief.reshape(height, width, 4)
