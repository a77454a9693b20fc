"""Paint and wear, drawn afresh for each aircraft. 255 is white paint in full sun."""

from random import Random
from typing import NamedTuple

import numpy as np

from atss.aircraft.airframes.solids import Colour
from atss.kernels import f32, kernel

BRAND_COLOURS: tuple[Colour, ...] = (
    (22, 40, 95), (22, 40, 95), (30, 70, 160), (30, 70, 160), (100, 170, 230), (195, 35, 40), (195, 35, 40),
    (130, 25, 55), (240, 110, 30), (245, 205, 50), (30, 120, 85), (75, 45, 120), (35, 35, 42), (150, 152, 158),
)  # fmt: skip
MILITARY_GREYS = {"pale": (175, 245), "grey": (85, 190), "dark": (40, 120)}


class Livery(NamedTuple):
    fuselage: Colour
    flank: Colour
    rear: Colour
    fin: Colour
    wing: Colour
    tailplane: Colour
    engine: Colour
    edge: float
    flaps: float


def grey(level: float, coolness: float = 0) -> Colour:
    return level * (1 - coolness), level, level * (1 + coolness)


def _faded(colour: Colour, rng: Random) -> Colour:
    gain, chalk = rng.uniform(0.5, 0.9), rng.uniform(10, 65)
    return min(colour[0] * gain + chalk, 255), min(colour[1] * gain + chalk, 255), min(colour[2] * gain + chalk, 255)


def draw_livery(paint: str, rng: Random) -> Livery:
    if paint in MILITARY_GREYS:
        level, coolness = rng.uniform(*MILITARY_GREYS[paint]), rng.uniform(-0.02, 0.09)
        skin, wing = grey(level, coolness), grey(level * rng.uniform(0.88, 1.05), coolness)
        return Livery(skin, skin, skin, skin, wing, wing, skin, rng.uniform(0.92, 1.1), rng.uniform(0.88, 1.05))
    white, brand = grey(rng.uniform(232, 255), rng.uniform(-0.015, 0.01)), _faded(rng.choice(BRAND_COLOURS), rng)
    wing = grey(rng.triangular(135, 255, 235), rng.uniform(-0.01, 0.025))
    edge, flaps = rng.uniform(0.95, 1.15), rng.uniform(0.88, 1.12)
    if paint == "plain":
        return Livery(white, rng.choice((white, white, brand)), white, white, wing, wing, white, edge, flaps)
    fuselage = rng.choices((white, brand, grey(rng.uniform(150, 215), 0.02)), (0.83, 0.1, 0.07))[0]
    flank, rear = (brand if rng.random() < share else fuselage for share in (0.2, 0.35))
    fin, engine = (brand if rng.random() < share else white for share in (0.8, 0.25))
    return Livery(fuselage, flank, rear, fin, wing, rng.choice((wing, wing, white)), engine, edge, flaps)


@kernel
def weather(colour: np.ndarray, cover: np.ndarray, patch: float, amount: float, seed: int) -> None:
    """Panels, stains and markings, as blotches of about `patch` pixels that run with the airflow."""
    for row in range(cover.shape[0]):
        along, last, factor = row / patch / 1.6, -1, f32(1)
        for column in range(cover.shape[1]):
            if cover[row, column]:
                across = int(column / patch)
                if across != last:
                    mixed = (seed + across * 374761393 + int(along + 0.37 * across) * 668265263) & 0xFFFFFFFF
                    mixed = (mixed ^ (mixed >> 13)) * 1274126177 & 0xFFFFFFFF
                    last, factor = across, f32(1 + amount * (0.3 - ((mixed >> 16) / 65536) ** 3))
                for channel in range(3):
                    colour[row, column, channel] *= factor
