"""Jet bridges and vehicles beside a parked airliner. They are drawn, cast shadows, and are not labelled."""

import math
from random import Random

from atss.aircraft.livery import BRAND_COLOURS, grey
from atss.aircraft.solids import EQUIPMENT, Colour, Panel

APRON = 12.0  # metres that equipment may reach past the nose and the tail, and half that past the wing tips


def _block(x: float, y: float, angle: float, length: float, width: float, height: float, colour: Colour) -> Panel:
    """A box that starts at (x, y) and runs `length` towards `angle`."""
    dx, dy = math.cos(angle), math.sin(angle)
    steps = ((0, -width / 2), (length, -width / 2), (length, width / 2), (0, width / 2))
    corners = tuple((x + along * dx - aside * dy, y + along * dy + aside * dx, height) for along, aside in steps)
    return Panel(corners, height, colour, 0, 1, 1, EQUIPMENT)


def ground_equipment(length: float, span: float, radius: float, rng: Random) -> list[Panel]:
    """In metres from the nose. It spills past the aircraft, or a detector would learn the box from it."""
    blocks, side = [], (span + APRON) / 2 - 2
    if length > 25 and rng.random() < 0.7:
        roof = grey(rng.triangular(110, 255, 250), rng.uniform(-0.03, 0.02))
        for door in (0.13, 0.27)[: 1 + (length > 55 and rng.random() < 0.6)]:
            y, turn = door * length, rng.uniform(0.15, 1.15)
            reach = min((side - radius - 2.5) / math.cos(turn), (y + APRON - 2) / math.sin(turn))
            blocks.append(_block(-radius, y, math.pi, 3.8, 3.8, 5.5, roof))
            blocks.append(_block(-radius - 2.5, y, math.pi + turn, reach, rng.uniform(2.4, 3.4), 5.6, roof))
    for _ in range(rng.randint(3, round(length / 2))):
        colour = grey(rng.triangular(20, 255, 250)) if rng.random() < 0.9 else rng.choice(BRAND_COLOURS)
        angle = rng.choice((0, math.pi / 2, rng.uniform(0, math.pi)))
        size, count = (rng.uniform(1.4, 2.8), rng.randint(1, 3)) if rng.random() < 0.7 else (rng.uniform(3.5, 8), 1)
        dx, dy = (size + 0.8) * math.cos(angle), (size + 0.8) * math.sin(angle)
        x, y = rng.uniform(-side, side), rng.uniform(2 - APRON, length + APRON / 3)
        width, height = rng.uniform(1.2, 2.4), rng.uniform(0.8, 1.6) + size / 6
        for index in range(count):
            left, top = x + index * dx, y + index * dy
            if max(abs(left), abs(left + dx)) < side and top + dy < length + APRON - 2:
                blocks.append(_block(left, top, angle, size, width, height, colour))
    return blocks
