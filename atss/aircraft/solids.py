"""Drawing the two kinds of solid that an airframe is made of, from above, with a depth buffer.

All sizes are in pixels. x runs to starboard from the centre line, y aft from the canvas's top, z up.
"""

from itertools import chain
from typing import NamedTuple

import numba
import numpy as np

from atss.aircraft.target import NORMAL_X, NORMAL_Y, TOP, UNDERSIDE

Colour = tuple[float, float, float]
EQUIPMENT = -1.0  # as `sides`: drawn once, and not part of the aircraft's mask
PAIR, SINGLE = 2.0, 1.0
PANEL_COLUMNS = 20  # a Panel as one row of numbers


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


def in_pixels(
    bodies: list[Body], panels: list[Panel], equipment: np.ndarray, metres: float, top: float
) -> tuple[np.ndarray, np.ndarray]:
    """Solids given in metres from the nose, as the rows that `draw` takes, with the nose `top` pixels down."""
    tubes = np.array([(*body[:9], *body.colour, *body.flank, *body.rear, *body[12:]) for body in bodies])
    plates = np.array([(*chain(*panel.corners), panel.thickness, *panel.colour, *panel[3:]) for panel in panels])
    plates = np.concatenate([plates, equipment])
    tubes[:, :8] /= metres
    tubes[:, 1:3] += top
    tubes[:, 18] = tubes[:, 18] / metres + top
    plates[:, :13] /= metres
    plates[:, 1:12:3] += top
    return tubes, plates


@numba.njit(cache=True, fastmath=True, inline="always")
def _put(canvas: tuple, row: int, column: int, values: tuple, is_aircraft: bool) -> None:
    colour, mask, cover, relief = canvas
    red, green, blue, top, underside, normal_x, normal_y = values
    if cover[row, column]:
        if not is_aircraft and mask[row, column]:
            return
        underside = min(underside, relief[row, column, UNDERSIDE])
        relief[row, column, UNDERSIDE] = underside
        if top < relief[row, column, TOP]:
            return
    cover[row, column], mask[row, column] = 1, is_aircraft
    colour[row, column, 0], colour[row, column, 1], colour[row, column, 2] = red, green, blue
    relief[row, column, TOP], relief[row, column, UNDERSIDE] = top, underside
    relief[row, column, NORMAL_X], relief[row, column, NORMAL_Y] = normal_x, normal_y


@numba.njit(cache=True, fastmath=True)
def _draw_body(canvas: tuple, body: np.ndarray, side: float) -> None:
    x, front, back, radius, z, depth, nose, tail, tail_width = body[:9]
    height, width = canvas[1].shape
    roundness = min(depth / radius, 1.0)
    centre = width / 2 + side * x
    for row in range(max(0, round(front)), min(height, round(back))):
        y = row + 0.5
        size, slope = 1.0, 0.0
        if y < front + nose:
            along = 1 - (y - front) / nose
            size, slope = max(1 - along**2, 0.0) ** 0.62, -0.75 * along**2
        elif y > back - tail:
            along = 1 - (back - y) / tail
            size, slope = 1 - (1 - tail_width) * along**1.7, 0.12 * along
        reach = max(size * radius, 0.55)
        for column in range(max(0, round(centre - reach)), min(width, round(centre + reach))):
            across = (column + 0.5 - centre) / reach
            bulge = np.sqrt(max(1 - across**2, 0.0))
            paint = 15 if y > body[18] + radius * bulge else 12 if bulge < 0.55 else 9
            rise = bulge * size * depth
            tilt = (across * roundness, slope * bulge * roundness)
            _put(canvas, row, column, (body[paint], body[paint + 1], body[paint + 2], z + rise, z - rise, *tilt), True)


@numba.njit(cache=True, fastmath=True)
def _draw_panel(canvas: tuple, panel: np.ndarray, side: float) -> None:
    height, width = canvas[1].shape
    xs, ys, zs = width / 2 + side * panel[0:12:3], panel[1:12:3], panel[2:12:3]
    thickness, red, green, blue, camber, edge, flaps, sides = panel[12:]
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
            z = front_z + chord * (back_z - front_z)
            values = (red * tone, green * tone, blue * tone, z, max(z - thickness, 0.0), -0.4 * side * tilt, tilt)
            _put(canvas, row, column, values, sides != EQUIPMENT)


@numba.njit(cache=True)
def draw(bodies: np.ndarray, panels: np.ndarray, height: int, width: int) -> tuple:
    """Colour, mask, cover and relief. Equipment comes last among the panels, and never hides the aircraft."""
    canvas = (
        np.empty((height, width, 3), np.float32),
        np.zeros((height, width), np.float32),
        np.zeros((height, width), np.float32),
        np.empty((height, width, 4), np.float32),
    )
    for body in bodies:
        for side in range(2 if body[-1] == PAIR else 1):
            _draw_body(canvas, body, 1.0 - 2 * side)
    for panel in panels:
        for side in range(2 if panel[-1] == PAIR else 1):
            _draw_panel(canvas, panel, 1.0 - 2 * side)
    return canvas
