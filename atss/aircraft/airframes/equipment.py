"""Jet bridges and vehicles beside a parked airliner. They are drawn, cast shadows, and are not labelled."""

import numba
import numpy as np

from atss.aircraft.airframes.livery import BRAND_COLOURS
from atss.aircraft.airframes.solids import EQUIPMENT, PANEL_COLUMNS, THICKNESS

APRON = 12.0  # metres that equipment may reach past the nose and the tail, and half that past the wing tips


@numba.njit(cache=True)
def _block(panel: np.ndarray, start: tuple, angle: float, size: tuple, colour: tuple) -> None:
    """Fill in a panel's row with a box that runs from `start` towards `angle`."""
    length, width, height = size
    dx, dy = np.cos(angle), np.sin(angle)
    for corner, (along, aside) in enumerate(((0, -0.5), (1, -0.5), (1, 0.5), (0, 0.5))):
        panel[3 * corner] = start[0] + along * length * dx - aside * width * dy
        panel[3 * corner + 1] = start[1] + along * length * dy + aside * width * dx
        panel[3 * corner + 2] = height
    panel[THICKNESS:] = (height, colour[0], colour[1], colour[2], 0.0, 1.0, 1.0, EQUIPMENT)


@numba.njit(cache=True)
def ground_equipment(length: float, span: float, radius: float, seed: int) -> np.ndarray:
    """Panels in metres from the nose. They spill past the aircraft, or a detector would learn the box from them."""
    np.random.seed(seed)
    uniform, most = np.random.uniform, max(4, round(length / 2))
    panels, count, side = np.empty((4 + 3 * most, PANEL_COLUMNS)), 0, (span + APRON) / 2 - 2
    if length > 25 and uniform(0, 1) < 0.7:
        level, warmth = np.random.triangular(110, 250, 255), uniform(-0.02, 0.03)
        roof = (level * (1 + warmth), level, level * (1 - warmth))
        for door in range(2 if length > 55 and uniform(0, 1) < 0.6 else 1):
            y, turn = (0.13 + 0.14 * door) * length, uniform(0.15, 1.15)
            reach = min((side - radius - 2.5) / np.cos(turn), (y + APRON - 2) / np.sin(turn))
            _block(panels[count], (-radius, y), np.pi, (3.8, 3.8, 5.5), roof)
            _block(panels[count + 1], (-radius - 2.5, y), np.pi + turn, (reach, uniform(2.4, 3.4), 5.6), roof)
            count += 2
    for _ in range(np.random.randint(3, most + 1)):
        level = np.random.triangular(20, 250, 255)
        colour = (level, level, level)
        if uniform(0, 1) < 0.1:
            red, green, blue = BRAND_COLOURS[np.random.randint(len(BRAND_COLOURS))]
            colour = (float(red), float(green), float(blue))
        angle = (0.0, np.pi / 2, uniform(0, np.pi))[np.random.randint(3)]
        size, train = (uniform(1.4, 2.8), np.random.randint(1, 4)) if uniform(0, 1) < 0.7 else (uniform(3.5, 8), 1)
        dx, dy = (size + 0.8) * np.cos(angle), (size + 0.8) * np.sin(angle)
        x, y = uniform(-side, side), uniform(2 - APRON, length + APRON / 3)
        shape = (size, uniform(1.2, 2.4), uniform(0.8, 1.6) + size / 6)
        for index in range(train):
            left, top = x + index * dx, y + index * dy
            if max(abs(left), abs(left + dx)) < side and top + dy < length + APRON - 2:
                _block(panels[count], (left, top), angle, shape, colour)
                count += 1
    return panels[:count]
