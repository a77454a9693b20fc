"""Roofs and walls that are built into a target, so that they are lit and cast shadows as it does.

They keep within a metre of the aircraft's rectangle, which the usual clearance leaves free.
"""

import math
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np

from atss.aircraft.airframes.livery import grey
from atss.aircraft.target import NORMAL_X, TOP, UNDERSIDE, Target

REACH = 1.0  # metres past the rectangle
ROOFED = (0.2, 0.65)  # least and most of the aircraft's length
NOSE_OUT = 0.75  # the share that are parked tail first
HEADROOM = 1.0  # metres
SHADED = (0.3, 0.7)  # of the rectangle that a wall's shadow would cross
TALLEST_WALL = 0.4  # of the rectangle's diagonal; tiles look only so far for the shadows that fall on them


class Sight(NamedTuple):
    """What a roof leaves to be seen."""

    share: float = 1
    hidden: tuple[int, ...] = ()  # keypoints


def _with_room(target: Target, length: float, span: float, reach: float) -> tuple[Target, np.ndarray, np.ndarray]:
    """A padded copy, and each pixel's metres to starboard and aft of the middle."""
    across, along = target.metres
    wanted = ((length + 2 * reach) / along, (span + 2 * reach) / across)
    padding = [
        (max(math.ceil((size - has) / 2) + 2, 0),) * 2 for size, has in zip(wanted, target.mask.shape, strict=True)
    ]
    colour, relief = (np.pad(layer, [*padding, (0, 0)]) for layer in (target.colour, target.relief))
    mask, cover = np.pad(target.mask, padding), np.pad(target.cover, padding)
    height, width = mask.shape
    x, y = np.meshgrid((np.arange(width) + 0.5 - width / 2) * across, (np.arange(height) + 0.5 - height / 2) * along)
    return replace(target, colour=colour, mask=mask, cover=cover, relief=relief), x, y


def _build(target: Target, where: np.ndarray, top: np.ndarray | float, level: np.ndarray | float, rng: Random) -> None:
    """In place. `top` is in pixels, and `level` from 0 to 1."""
    black, white = np.array(target.levels)
    target.colour[where] = black + np.multiply.outer(level, grey(1, rng.uniform(-0.08, 0.05))) * (white - black)
    target.cover[where], target.mask[where], target.relief[where] = 1, 0, 0
    target.relief[where, TOP] = top
    target.relief[where, UNDERSIDE] = 0


def sheltered(target: Target, length: float, span: float, rng: Random) -> tuple[Target, Sight]:
    """With one end under an arched roof."""
    roofed, x, y = _with_room(target, length, span, REACH)
    nose, tail = target.keypoints[[0, 2], 1] * target.metres[1]
    inwards = 1 if rng.random() < NOSE_OUT else -1
    door = inwards * (nose + tail) / 2 + (0.5 - rng.uniform(*ROOFED)) * (tail - nose)
    half = span / 2 + REACH
    under = (inwards * y > door) & (inwards * y < length / 2 + REACH) & (np.abs(x) < half)
    arch = x[under] / half
    highest = roofed.relief[under & (roofed.mask > 0), TOP].max(initial=0) + HEADROOM / target.metres[1]
    ribs = 1 - 0.08 * (y[under] % rng.uniform(2, 4) < 0.6)
    _build(roofed, under, highest * (1.1 - 0.4 * arch**2), rng.uniform(0.35, 0.9) * ribs, rng)
    roofed.relief[under, NORMAL_X] = rng.uniform(0.2, 0.6) * arch
    hidden = np.flatnonzero(inwards * target.keypoints[:, 1] * target.metres[1] > door)
    return roofed, Sight(float(roofed.mask.sum() / target.mask.sum()), tuple(hidden.tolist()))


def walled(
    target: Target, length: float, span: float, sun: tuple[float, float, float], gsd: float, rng: Random
) -> Target:
    """With a wall along its sunward side, whose shadow falls across it. `sun` is in the aircraft's own axes."""
    thickness = max(REACH, gsd)  # or it would cast no shadow
    shaded, x, y = _with_room(target, length, span, thickness)
    if abs(sun[0]) > abs(sun[1]):
        out, along, depth, width, slant = x * math.copysign(1, sun[0]), y, span, length, abs(sun[0])
    else:
        out, along, depth, width, slant = y * math.copysign(1, sun[1]), x, length, span, abs(sun[1])
    wall = (out > depth / 2) & (out < depth / 2 + thickness) & (np.abs(along) < width / 2 + thickness)
    height = min(rng.uniform(*SHADED) * depth * sun[2] / max(slant, 1e-3), TALLEST_WALL * math.hypot(length, span))
    _build(shaded, wall & (shaded.mask == 0), height / target.metres[1], rng.uniform(0.4, 0.8), rng)
    return shaded
