"""Jet bridges and vehicles beside a parked airliner. They are drawn, cast shadows, and are not labelled."""

import numba
import numpy as np

from atss.aircraft.airframes.solids import EQUIPMENT, PANEL_COLUMNS, THICKNESS

APRON = 12.0  # metres that equipment may reach past the nose and the tail, and half that past the wing tips
MOST_PANELS = 96

# Where an aircraft stands, which decides what may attend it. It is the top two bits of the aircraft's seed.
STAND, GATE, TAXIWAY = range(3)
PLACE_BIT = 30

# Dusty yellow, blue, red and green. Nearly all ramp equipment is white, grey or bare metal.
PAINTS = ((200, 180, 110), (200, 180, 110), (95, 120, 155), (165, 100, 85), (110, 135, 115))
PAINTED = 0.08
PORT, FORWARD, STARBOARD, AFT = np.pi, -np.pi / 2, 0.0, np.pi / 2  # angles


def seeds_at(places: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The seeds, changed so that each draws the equipment of its place."""
    return seeds & np.uint32(2**PLACE_BIT - 1) | places.astype(np.uint32) << PLACE_BIT


@numba.njit(cache=True)
def _block(panels: np.ndarray, count: int, start: tuple, angle: float, size: tuple, colour: tuple) -> int:
    """Add a box that runs from `start` towards `angle`, and return the new count. Its sides reach down by `depth`."""
    length, width, height, depth = size
    dx, dy = np.cos(angle), np.sin(angle)
    if count == len(panels):
        return count
    for corner, (along, aside) in enumerate(((0, -0.5), (1, -0.5), (1, 0.5), (0, 0.5))):
        panels[count, 3 * corner] = start[0] + along * length * dx - aside * width * dy
        panels[count, 3 * corner + 1] = start[1] + along * length * dy + aside * width * dx
        panels[count, 3 * corner + 2] = height
    panels[count, THICKNESS:] = (depth, colour[0], colour[1], colour[2], 0.0, 1.0, 1.0, EQUIPMENT)
    return count + 1


@numba.njit(cache=True)
def _paint(darkest: float, usual: float) -> tuple[float, float, float]:
    if np.random.random() < PAINTED:
        red, green, blue = PAINTS[np.random.randint(len(PAINTS))]
        return float(red), float(green), float(blue)
    level = np.random.triangular(darkest, usual, 255.0)
    return level, level, level


@numba.njit(cache=True)
def _along(start: tuple, angle: float, distance: float) -> tuple[float, float]:
    return start[0] + distance * np.cos(angle), start[1] + distance * np.sin(angle)


@numba.njit(cache=True)
def _truck(panels: np.ndarray, count: int, start: tuple, angle: float, length: float) -> int:
    """A low cab, and a taller body behind it."""
    width, height = np.random.uniform(2.0, 2.5), np.random.uniform(0.3, 0.45) * length
    count = _block(panels, count, start, angle, (1.6, width - 0.2, 2.0, 2.0), _paint(50.0, 150.0))
    body = (length - 2, width, height, height)
    return _block(panels, count, _along(start, angle, 2.0), angle, body, _paint(120.0, 245.0))


@numba.njit(cache=True)
def _carts(panels: np.ndarray, count: int, start: tuple, angle: float, number: int) -> int:
    """A train of dollies and containers, which bends as it was left. Empty ones are dark."""
    size, bend, usual = np.random.uniform(1.3, 2.6), np.random.normal(0, 0.15), np.random.uniform(50, 230)
    for _ in range(number):
        height = np.random.uniform(0.5, 1.7)
        shape = (size, np.random.uniform(1.1, 1.6), height, height)
        count = _block(panels, count, start, angle, shape, _paint(35.0, usual))
        start, angle = _along(start, angle, size + np.random.uniform(0.5, 1.2)), angle + bend
    return count


@numba.njit(cache=True)
def _bridge(panels: np.ndarray, count: int, door: tuple, side: float) -> int:
    """From a port door to the building that stands ahead of the nose: a cab, then two telescoping tunnels."""
    level = np.random.triangular(120, 215, 255)
    cab = _along(door, PORT, 2.8)
    run_x, run_y = np.random.uniform(0.35, 0.95) * (-side - cab[0]), 1.5 - APRON - cab[1]
    angle, reach = np.arctan2(run_y, run_x), np.hypot(run_x, run_y)
    joint, inner = np.random.uniform(0.3, 0.55) * reach, level * np.random.uniform(0.75, 1)
    count = _block(panels, count, door, PORT, (1.2, 3.0, 5.2, 2.6), (70.0, 70.0, 70.0))  # the bellows
    count = _block(panels, count, _along(door, PORT, 1.2), PORT, (3.0, 3.2, 5.7, 2.8), (inner, inner, inner))
    count = _block(panels, count, cab, angle, (joint, 2.8, 5.6, 2.8), (level, level, level))
    return _block(
        panels, count, _along(cab, angle, joint), angle, (reach - joint, 2.3, 5.4, 2.6), (inner, inner, inner)
    )


@numba.njit(cache=True)
def _turnaround(panels: np.ndarray, count: int, length: float, span: float, radius: float) -> int:
    """What works on the aircraft itself. Holds, galleys and fuel are served from starboard."""
    uniform, busy = np.random.uniform, np.random.uniform(0.1, 0.8)
    for hold in (0.24, 0.68):
        if uniform(0, 1) < busy:
            door, angle = (radius, hold * length), STARBOARD + uniform(-0.4, 0.4)
            loader = (uniform(5, 8), uniform(1.2, 2.6), 2.0, 2.0)
            count = _block(panels, count, door, angle, loader, _paint(40.0, 140.0))
            train = _along(door, angle, uniform(7, 10))
            count = _carts(panels, count, train, FORWARD + uniform(-0.5, 0.5), np.random.randint(1, 5))
    for galley in (0.12, 0.83):
        if uniform(0, 1) < busy / 2:
            count = _truck(panels, count, (radius, galley * length), STARBOARD + uniform(-0.25, 0.25), uniform(6, 9))
    if uniform(0, 1) < busy / 2:
        fuel = (uniform(0.2, 0.3) * span, 0.33 * length)
        count = _truck(panels, count, fuel, AFT + uniform(-0.6, 0.6), uniform(6, 10))
    if uniform(0, 1) < busy:
        tug = (uniform(4, 6), 2.3, 1.5, 1.5)
        count = _block(panels, count, (0.0, -uniform(0.5, 3)), FORWARD, tug, _paint(60.0, 200.0))
    return count


@numba.njit(cache=True)
def ground_equipment(length: float, span: float, radius: float, seed: int) -> np.ndarray:
    """Panels in metres from the nose. They spill past the aircraft, or a detector would learn the box from them."""
    np.random.seed(seed)
    uniform, place, side = np.random.uniform, seed >> PLACE_BIT, (span + APRON) / 2 - 2
    panels, count = np.empty((MOST_PANELS, PANEL_COLUMNS)), 0
    if place == TAXIWAY:
        return panels[:0]
    for door in range(2 if length > 55 and uniform(0, 1) < 0.6 else 1):
        at = (-radius, (0.13 + 0.14 * door) * length)
        if place == GATE and length > 25:
            count = _bridge(panels, count, at, side)
        elif uniform(0, 1) < 0.6:
            stairs = (uniform(5, 8), uniform(1.6, 2.4), 3.5, 3.5)
            count = _block(panels, count, at, PORT + uniform(-0.3, 0.3), stairs, _paint(90.0, 220.0))
    count = _turnaround(panels, count, length, span, radius)
    # What waits is parked in groups, mostly ahead of the wings.
    for _ in range(np.random.randint(2, max(4, round(length / 6)))):
        x = uniform(radius + 3, max(side, radius + 4)) * (1 if uniform(0, 1) < 0.6 else -1)
        y = uniform(2 - APRON, 0.35 * length if uniform(0, 1) < 0.7 else length + APRON / 3)
        angle = (STARBOARD, AFT, uniform(0, np.pi))[np.random.randint(3)]
        for rank in range(np.random.randint(1, 4)):
            start = _along(_along((x, y), angle + np.pi / 2, 2.8 * rank), angle, uniform(-1.5, 1.5))
            if uniform(0, 1) < 0.15:
                count = _truck(panels, count, start, angle, uniform(4.5, 8))
            else:
                count = _carts(panels, count, start, angle, np.random.randint(1, 4))
    return _within(panels[:count], side + 2, length)


@numba.njit(cache=True)
def _within(panels: np.ndarray, side: float, length: float) -> np.ndarray:
    """Those that the drawing has room for."""
    count = 0
    for panel in panels:
        xs, ys = panel[0:THICKNESS:3], panel[1:THICKNESS:3]
        if -side < xs.min() and xs.max() < side and ys.min() > -APRON and ys.max() < length + APRON:
            panels[count] = panel
            count += 1
    return panels[:count]
