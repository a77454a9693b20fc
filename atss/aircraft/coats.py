"""New paint and covers for a target from any source."""

from dataclasses import replace
from random import Random

import numpy as np

from atss.aircraft.airframes.camouflage import camouflage
from atss.aircraft.airframes.livery import draw_livery, shaded, wear_at
from atss.aircraft.paint import Colour, Paint
from atss.aircraft.target import Target

SKIN_QUANTILE = 0.75  # of an aircraft's brightness, which is taken for its plain skin
BRIGHTEST = 1.15  # against that skin
TARPAULINS = ((205, 205, 200), (150, 152, 150), (96, 104, 76), (176, 160, 122), (58, 60, 62), (70, 105, 150))
# From, to and half the width, in lengths: over the cockpit, over the cockpit and the engines, and over all.
COVERS = ((0.06, 0.36, 0.07), (0.0, 0.62, 0.11), (-1.0, 2.0, 10.0))
COVER_SHARES = (0.6, 0.25, 0.15)


def _as_seen(colour: np.ndarray, target: Target) -> np.ndarray:
    black, white = np.array(target.levels, np.float32)
    return black + colour * (white - black) / 255


def repainted(target: Target, paint: Paint, seed: int) -> Target:
    """It keeps its light and dark, so windows, markings and a photograph's shading still show."""
    rng = Random(seed)
    livery = draw_livery(rng.choice(paint), rng)
    shown = target.cover > 0
    brightness = np.zeros(shown.shape, np.float32)
    brightness[shown] = np.maximum((target.colour[shown] - target.levels[0]).max(axis=1), 1)
    skin = np.quantile(brightness[shown], SKIN_QUANTILE)
    colour = np.minimum(brightness / skin, BRIGHTEST)[..., None] * np.array(livery.fuselage, np.float32)
    if livery.pattern:
        camouflage(colour, target.cover, livery.pattern, livery.angular, seed)
    return replace(target, colour=_as_seen(colour, target).astype(np.float32))


def covered(target: Target, rng: Random) -> Target:
    """With a tarpaulin tied over some or all of it. That takes its shape, so its label is the same."""
    (height, width), nose, tail = target.mask.shape, target.keypoints[0, 1], target.keypoints[2, 1]
    aft = (np.arange(height)[:, None] + 0.5 - height / 2 - nose) / (tail - nose)
    aside = np.abs(np.arange(width) + 0.5 - width / 2) / (tail - nose)
    start, end, half_width = rng.choices(COVERS, COVER_SHARES)[0]
    under = (aft > start) & (aft < end) & (aside < half_width) & (target.mask > 0)
    tarpaulin: Colour = shaded(rng.choice(TARPAULINS), rng.uniform(0.85, 1.15))
    creases = (max(float(tail - nose) / 30, 1.0), 0.3, rng.getrandbits(31))
    cloth = wear_at(np.arange(height * width, dtype=np.uint32), width, creases).reshape(height, width, 1) * tarpaulin
    colour = target.colour.copy()
    colour[under] = _as_seen(cloth[under], target)
    return replace(target, colour=colour)
