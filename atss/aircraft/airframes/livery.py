"""Paint and wear, drawn afresh for each aircraft. 255 is white paint in full sun."""

from random import Random
from typing import NamedTuple

import numpy as np

from atss.aircraft.paint import CIVIL, GREYS, Colour, colours_of
from atss.kernels import f32, kernel

BRAND_COLOURS: tuple[Colour, ...] = (
    (22, 40, 95), (22, 40, 95), (30, 70, 160), (30, 70, 160), (100, 170, 230), (195, 35, 40), (195, 35, 40),
    (130, 25, 55), (240, 110, 30), (245, 205, 50), (30, 120, 85), (75, 45, 120), (35, 35, 42), (150, 152, 158),
)  # fmt: skip
GLASS = (45.0, 52.0, 62.0)
# Of airliners' fuselages from above: white, the airline's colour, and grey or bare metal.
FUSELAGE_SHARES = (0.93, 0.03, 0.04)
COLOURED_FLANK, COLOURED_REAR, COLOURED_FIN, COLOURED_ENGINE = 0.08, 0.22, 0.75, 0.2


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
    pattern: tuple[Colour, ...] = ()  # camouflage, whose first colour is that of the parts
    angular: bool = False


def grey(level: float, coolness: float = 0) -> Colour:
    return level * (1 - coolness), level, level * (1 + coolness)


def _faded(colour: Colour, rng: Random) -> Colour:
    gain, chalk = rng.uniform(0.5, 0.9), rng.uniform(10, 65)
    return min(colour[0] * gain + chalk, 255), min(colour[1] * gain + chalk, 255), min(colour[2] * gain + chalk, 255)


def shaded(colour: Colour, gain: float) -> Colour:
    return min(colour[0] * gain, 255), min(colour[1] * gain, 255), min(colour[2] * gain, 255)


def _military(paint: str, rng: Random) -> Livery:
    if paint in GREYS:
        colours = [grey(rng.uniform(*GREYS[paint]), rng.uniform(-0.02, 0.09))]
    else:
        wear = rng.uniform(0.85, 1.12)
        colours = sorted((shaded(colour, wear) for colour in colours_of(paint)), key=sum, reverse=True)
    pattern: tuple[Colour, ...] = ()
    if len(colours) > 1:  # the pattern multiplies the first, which therefore must have some of every band
        pattern = tuple((max(red, 1), max(green, 1), max(blue, 1)) for red, green, blue in colours)
    skin = (pattern or colours)[0]
    wing, edge, flaps = shaded(skin, rng.uniform(0.88, 1.05)), rng.uniform(0.92, 1.1), rng.uniform(0.88, 1.05)
    return Livery(skin, skin, skin, skin, wing, wing, skin, edge, flaps, pattern, paint == "splinter")


def draw_livery(paint: str, rng: Random) -> Livery:
    if paint not in CIVIL:
        return _military(paint, rng)
    white, brand = grey(rng.uniform(232, 255), rng.uniform(-0.015, 0.01)), _faded(rng.choice(BRAND_COLOURS), rng)
    wing = grey(rng.triangular(135, 255, 235), rng.uniform(-0.01, 0.025))
    edge, flaps = rng.uniform(0.95, 1.15), rng.uniform(0.88, 1.12)
    if paint == "plain":
        return Livery(white, rng.choice((white, white, brand)), white, white, wing, wing, white, edge, flaps)
    if paint == "bright":
        trim = rng.choice((white, brand))
        return Livery(brand, brand, brand, brand, trim, trim, rng.choice((white, brand)), edge, flaps)
    fuselage = rng.choices((white, brand, grey(rng.uniform(150, 215), 0.02)), FUSELAGE_SHARES)[0]
    flank, rear = (brand if rng.random() < share else fuselage for share in (COLOURED_FLANK, COLOURED_REAR))
    fin, engine = (brand if rng.random() < share else white for share in (COLOURED_FIN, COLOURED_ENGINE))
    return Livery(fuselage, flank, rear, fin, wing, rng.choice((wing, wing, white)), engine, edge, flaps)


@kernel
def wear_at(places: np.ndarray, width: int, wear: tuple) -> np.ndarray:
    """Panels, stains and markings: a factor on the paint for each pixel, known by its place in rows of `width`.

    `wear` is the size in pixels of the blotches, which run with the airflow, their strength, and a seed.
    """
    patch, amount, seed = wear
    factors, per_pixel, per_row = np.empty(len(places), np.float32), f32(1 / patch), f32(1 / width)
    for number in range(len(places)):  # all in 32 bits, so that it runs eight at a time
        place = f32(np.int32(places[number])) + f32(0.5)
        row = np.floor(place * per_row)
        across = np.floor((place - row * f32(width)) * per_pixel)
        along = np.int32(row * per_pixel / f32(1.6) + f32(0.37) * across)
        mixed = np.uint32(seed + np.int32(across) * 374761393 + along * 668265263)
        mixed = np.uint32(np.uint32(mixed ^ (mixed >> 13)) * 1274126177)
        share = f32(np.int32(mixed >> 16)) * f32(1 / 65536)
        factors[number] = f32(1) + f32(amount) * (f32(0.3) - share * share * share)
    return factors
