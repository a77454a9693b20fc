"""Drawing the two kinds of solid that an airframe is made of, from above, with a depth buffer.

All sizes are in pixels. x runs to starboard from the centre line, y aft from the canvas's top, z up.
"""

import math
from itertools import chain
from random import Random
from typing import NamedTuple

import numpy as np

from atss.aircraft.paint import Colour
from atss.aircraft.target import NORMAL_X, NORMAL_Y, TOP, UNDERSIDE
from atss.kernels import kernel, unsigned

EQUIPMENT = -1.0  # as `sides`: drawn once, and not part of the aircraft's mask
PAIR, SINGLE = 2.0, 1.0
# Compiled code takes each solid as a row of numbers, in the order of its fields. A colour is three columns.
BODY_X, FRONT, BACK, RADIUS, BODY_Z, DEPTH, NOSE, TAIL, TAIL_WIDTH = range(9)
SKIN, FLANK, REAR, REAR_FROM, BODY_SIDES = 9, 12, 15, 18, 19
THICKNESS, PANEL_SIDES, PANEL_COLUMNS = 12, 19, 20  # before the thickness come x, y and z of each corner
# A fragment is one pixel of one solid.
AT_ROW, AT_COLUMN, RED, GREEN, BLUE, HIGH, LOW, TILT_X, TILT_Y, FRAGMENT_COLUMNS = range(10)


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
    tubes = np.array([(*one[:SKIN], *one.colour, *one.flank, *one.rear, one.rear_from, one.sides) for one in bodies])
    plates = np.array(
        [
            (*chain(*one.corners), one.thickness, *one.colour, one.camber, one.edge, one.flaps, one.sides)
            for one in panels
        ]
    )
    plates = np.concatenate([plates, equipment])
    tubes[:, :TAIL_WIDTH] /= metres
    tubes[:, FRONT : BACK + 1] += top
    tubes[:, REAR_FROM] = tubes[:, REAR_FROM] / metres + top
    plates[:, : THICKNESS + 1] /= metres
    plates[:, 1:THICKNESS:3] += top
    return tubes, plates


# Each solid first becomes fragments. Calling one function for each pixel would cost more in Numba's reference
# counting than the drawing does.


@kernel
def _put(canvas: tuple, fragments: np.ndarray, own: bool) -> None:
    """`own` is for the aircraft itself, which equipment never hides."""
    colour, mask, cover, relief = canvas
    for number in range(len(fragments)):
        row, column = unsigned(np.int32(fragments[number, AT_ROW])), unsigned(np.int32(fragments[number, AT_COLUMN]))
        fresh, top, underside = cover[row, column] == 0, fragments[number, HIGH], fragments[number, LOW]
        if own or mask[row, column] == 0:
            relief[row, column, UNDERSIDE] = underside if fresh else min(underside, relief[row, column, UNDERSIDE])
            if fresh or top >= relief[row, column, TOP]:
                cover[row, column], mask[row, column], relief[row, column, TOP] = 1, own, top
                relief[row, column, NORMAL_X], relief[row, column, NORMAL_Y] = (
                    fragments[number, TILT_X],
                    fragments[number, TILT_Y],
                )
                for band in range(3):
                    colour[row, column, band] = fragments[number, RED + band]


@kernel
def _body_fragments(body: np.ndarray, side: float, height: int, width: int, out: np.ndarray) -> int:
    x, front, back, radius, z, depth, nose, tail, tail_width = body[:SKIN]
    roundness, centre, count = min(depth / radius, 1.0), width / 2 + side * x, 0
    for row in range(max(0, round(front)), min(height, round(back))):
        y = row + 0.5
        size, slope = 1.0, 0.0
        if y < front + nose:
            along = 1 - (y - front) / nose
            size, slope = max(1 - along**2, 0.0) ** 0.62, -0.75 * along**2
        elif y > back - tail:
            along = max(1 - (back - y) / tail, 0.0)
            size, slope = 1 - (1 - tail_width) * along**1.7, 0.12 * along
        reach = max(size * radius, 0.55)
        for column in range(max(0, round(centre - reach)), min(width, round(centre + reach))):
            across = (column + 0.5 - centre) / reach
            bulge = np.sqrt(max(1 - across * across, 0.0))
            paint = REAR if y > body[REAR_FROM] + radius * bulge else FLANK if bulge < 0.55 else SKIN
            rise = bulge * size * depth
            at = unsigned(count)
            out[at, AT_ROW], out[at, AT_COLUMN], out[at, HIGH], out[at, LOW] = row, column, z + rise, z - rise
            out[at, RED], out[at, GREEN], out[at, BLUE] = body[paint], body[paint + 1], body[paint + 2]
            out[at, TILT_X], out[at, TILT_Y] = across * roundness, slope * bulge * roundness
            count += 1
    return count


@kernel
def _panel_fragments(panel: np.ndarray, side: float, height: int, width: int, out: np.ndarray) -> int:
    xs, ys, zs = width / 2 + side * panel[0:THICKNESS:3], panel[1:THICKNESS:3], panel[2:THICKNESS:3]
    thickness, red, green, blue, camber, edge, flaps, _ = panel[THICKNESS:]
    count = 0
    for column in range(max(0, round(xs.min())), min(width, round(xs.max()))):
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
        for row in range(max(0, round(front)), min(height, max(round(back), round(front) + 1))):
            chord = min(max((row + 0.5 - front) / max(back - front, 1e-6), 0.0), 1.0)
            tone = edge if chord < 0.16 else flaps if chord > 0.7 else 1.0
            tilt = camber * (0.22 * chord - max(1 - 5 * chord, 0.0))
            z, at = front_z + chord * (back_z - front_z), unsigned(count)
            out[at, AT_ROW], out[at, AT_COLUMN], out[at, HIGH], out[at, LOW] = row, column, z, max(z - thickness, 0.0)
            out[at, RED], out[at, GREEN], out[at, BLUE] = red * tone, green * tone, blue * tone
            out[at, TILT_X], out[at, TILT_Y] = -0.4 * side * tilt, tilt
            count += 1
    return count


@kernel
def draw(bodies: np.ndarray, panels: np.ndarray, height: int, width: int) -> tuple:
    """Colour, mask, cover and relief. Equipment comes last among the panels, and never hides the aircraft."""
    canvas = (
        np.empty((height, width, 3), np.float32),
        np.zeros((height, width), np.float32),
        np.zeros((height, width), np.float32),
        np.empty((height, width, 4), np.float32),
    )
    fragments = np.empty((height * width, FRAGMENT_COLUMNS), np.float32)
    for body in bodies:
        for side in range(2 if body[BODY_SIDES] == PAIR else 1):
            _put(canvas, fragments[: _body_fragments(body, 1.0 - 2 * side, height, width, fragments)], True)
    for panel in panels:
        for side in range(2 if panel[PANEL_SIDES] == PAIR else 1):
            count = _panel_fragments(panel, 1.0 - 2 * side, height, width, fragments)
            _put(canvas, fragments[:count], panel[PANEL_SIDES] != EQUIPMENT)
    return canvas
