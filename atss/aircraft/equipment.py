"""Jet bridges and vehicles beside a parked airliner. They are drawn, cast shadows, and are not labelled."""

import math
from random import Random

from atss.aircraft.livery import BRAND_COLOURS, grey
from atss.aircraft.solids import EQUIPMENT, Colour, Panel


def _block(x: float, y: float, angle: float, length: float, width: float, height: float, colour: Colour) -> Panel:
    """A box that starts at (x, y) and runs `length` towards `angle`."""
    dx, dy = math.cos(angle), math.sin(angle)
    steps = ((0, -width / 2), (length, -width / 2), (length, width / 2), (0, width / 2))
    corners = tuple((x + along * dx - aside * dy, y + along * dy + aside * dx, height) for along, aside in steps)
    return Panel(corners, height, colour, 0, 1, 1, EQUIPMENT)


def ground_equipment(length: float, span: float, radius: float, rng: Random) -> list[Panel]:
    """In metres from the nose. All of it stays in the aircraft's own rectangle, which the plan keeps clear."""
    blocks = []
    if length > 28 and rng.random() < 0.65:
        roof = grey(rng.triangular(90, 255, 235), rng.uniform(-0.03, 0.02))
        for door in (0.14, 0.27)[: 1 + (length > 55 and rng.random() < 0.6)]:
            y, turn = door * length, rng.uniform(0, 0.7)
            reach = min((span / 2 - radius - 4.5) / math.cos(turn), (y - 1.5) / max(math.sin(turn), 0.01))
            blocks.append(_block(-radius, y, math.pi, 3.5, 3.8, 5.5, roof))
            blocks.append(_block(-radius - 2.5, y, math.pi + turn, reach, rng.uniform(2.4, 3.2), 5.6, roof))
    for _ in range(rng.randint(2, round(length / 3))):
        colour = grey(rng.triangular(30, 255, 240)) if rng.random() < 0.85 else rng.choice(BRAND_COLOURS)
        angle = rng.choice((0, math.pi / 2, rng.uniform(0, math.pi)))
        size, count = (rng.uniform(1.6, 3), rng.randint(1, 4)) if rng.random() < 0.65 else (rng.uniform(4, 9), 1)
        dx, dy = (size + 0.8) * math.cos(angle), (size + 0.8) * math.sin(angle)
        x, y = rng.triangular(-span / 2, span / 2, span / 6), rng.uniform(0, length)
        width, height = rng.uniform(1.5, 2.5), rng.uniform(1.2, 2) + size / 6
        for index in range(count):
            left, top = x + index * dx, y + index * dy
            if max(abs(left), abs(left + dx)) < span / 2 - 1.5 and 1.5 < top < length - 1.5 - dy:
                blocks.append(_block(left, top, angle, size, width, height, colour))
    return blocks
