"""What the ground is, from the pixels and from where real aircraft stand on it. A cell is about four metres wide."""

from typing import NamedTuple

import cv2
import numpy as np

from atss.scenes.look import Levels

# From worst to best. BUILT is buildings, car parks, trees and deep shade. PLAIN is smooth, but may be a roof, cloud
# or water. FIELD is grass and the like.
BUILT, PLAIN, FIELD, PAVEMENT, APRON = range(5)

# Colour, as shares of a cell's brightness. Concrete and asphalt are warm or neutral, and plants are not.
MOST_GREEN_OVER_RED = 0.06
MOST_EXCESS_GREEN = 0.17  # twice green, less red and blue, which also catches dry grass
MOST_RED_OVER_GREEN = 0.16  # bare soil and tiles are redder
# Water and shade are bluer than this many times their red. The slack, in levels, is for noise in dark cells.
MOST_BLUE, BLUE_SLACK = 1.2, 5
# As shares of the range from the scene's black to its white.
DARKEST = 0.08  # below it lies shadow
STEEPEST = 0.13  # between neighbouring cells; painted lines and slab joints stay under it, and a roof's edge does not
BUSIEST = 0.11  # mean contrast between neighbouring metres; cars and roof fittings are over it
FEATURELESS = 0.02  # the same, which no made or grown surface stays under for long
BILLOW = 0.06  # by which a cloud's brightness varies over WIDE cells
WATER_LEVEL = 0.3  # water is darker
CLOUD_BRIGHTNESS = 170  # of 255. The scene's own range is no guide, since a large cloud sets it
# In haze that range is taken as this many times what the cells span, and at least this share of itself.
HAZE_SLACK, THICKEST_HAZE = 1.3, 0.4
# How far a cell may be from the ground under some real aircraft: brightness as a ratio, and hue as above.
LIKE_BRIGHTNESS, LIKE_HUE = 1.22, 0.027
HUE_SLACK = 60  # levels added to the brightness, since the hue of dark ground is noisy
MOST_SAMPLES = 12  # of that ground
# In cells.
NARROWEST = 3  # a way that joins two stretches of pavement; paths and gaps in a roof's edge are narrower
CLUTTER = 3  # vehicles and markings narrower than this are part of the ground around them
WIDE = 9  # cloud and water are featureless over at least this
LARGEST_ROOF = 900  # in area, which is 1.4 ha
LARGEST_HANGAR = 3500  # 5.6 ha. Where aircraft show the apron, other pavement has to be larger than this


class Cells(NamedTuple):
    colour: np.ndarray  # RGB
    brightness: np.ndarray
    level: np.ndarray  # brightness from the scene's black, 0, to its white, 1
    step: np.ndarray  # to the next cell, on that scale
    texture: np.ndarray  # within the cell, on that scale


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def _morph(mask: np.ndarray, operation: int, side: int) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), operation, _square(side)).view(bool)


def _measure(rgb: np.ndarray, cell: int, levels: Levels) -> Cells:
    size = (rgb.shape[1] // cell, rgb.shape[0] // cell)
    if cell > 4:
        rgb = cv2.resize(rgb, (4 * size[0], 4 * size[1]), interpolation=cv2.INTER_AREA)
    colour = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    brightness = colour @ np.full(3, 1 / 3, np.float32) + 1
    black, white = np.mean(levels, axis=1).tolist()
    level = (brightness - black) / (white - black)
    full = white - black
    if brightness.size >= LARGEST_HANGAR * 4:  # so much ground has dark and pale things in it, unless haze dims them
        darkest, palest = np.percentile(brightness[::3, ::3], (0.1, 99.9)).tolist()
        full = min(max(HAZE_SLACK * (palest - darkest), THICKEST_HAZE * full), full)
    step = cv2.morphologyEx(brightness, cv2.MORPH_GRADIENT, _square(2)) / np.float32(full)
    contrast = cv2.morphologyEx(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, _square(2))
    texture = cv2.resize(contrast, size, interpolation=cv2.INTER_AREA) / np.float32(full)
    return Cells(colour, brightness, level, step, texture)


def _looks_paved(cells: Cells) -> np.ndarray:
    red, green, blue = cv2.split(cells.colour)
    paved = (green - red < MOST_GREEN_OVER_RED * cells.brightness) & (blue < MOST_BLUE * red + BLUE_SLACK)
    paved &= red - green < MOST_RED_OVER_GREEN * cells.brightness
    return paved & (2 * green - red - blue < MOST_EXCESS_GREEN * cells.brightness)


def _cloud_or_water(cells: Cells) -> np.ndarray:
    red, green, blue = cv2.split(cells.colour)
    featureless = cells.texture < FEATURELESS
    water = featureless & (cells.level < WATER_LEVEL) & (green > 1.1 * red) & (blue > red)
    misty = featureless & (blue > 0.97 * red)
    billowing = cv2.morphologyEx(cells.level, cv2.MORPH_GRADIENT, _square(WIDE)) > BILLOW
    cloud = _morph(misty & (cells.brightness > CLOUD_BRIGHTNESS), cv2.MORPH_ERODE, WIDE) & billowing
    # A cloud thins towards its edges.
    return _morph(water, cv2.MORPH_OPEN, WIDE) | (_joined(misty, cloud) if cloud.any() else cloud)


def _like(cells: Cells, smooth: np.ndarray, aircraft: np.ndarray) -> np.ndarray:
    """Where the colour is that of the ground under one of the aircraft."""
    red, green, blue = cv2.split(cells.colour)
    traits = cv2.merge([
        np.log(cells.brightness) / np.float32(np.log(LIKE_BRIGHTNESS)),
        (red - green) / (cells.brightness + HUE_SLACK) / LIKE_HUE,
        (green - blue) / (cells.brightness + HUE_SLACK) / (1.5 * LIKE_HUE),
    ])  # fmt: skip
    samples: list[np.ndarray] = []
    for x, y, length in aircraft.tolist():
        near = np.s_[
            max(int(y - length / 2), 0) : int(y + length / 2) + 1, max(int(x - length / 2), 0) : int(x + length / 2) + 1
        ]
        if len(under := traits[near][smooth[near]]) >= 4:
            samples.append(np.median(under, axis=0))
    like = np.zeros(smooth.shape, np.uint8)
    left = np.reshape(samples, (-1, 3)).astype(float)
    for _ in range(MOST_SAMPLES):
        if not len(left):
            break
        alike = np.abs(left[:, None] - left).max(2) < 0.5
        commonest = alike.sum(1).argmax()
        like |= cv2.inRange(traits, left[commonest] - 1, left[commonest] + 1).view(np.uint8)
        left = left[~alike[commonest]]
    return like > 0


def _joined(ground: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The parts of `ground` that can be reached from `start`."""
    ways = _morph(ground | start, cv2.MORPH_OPEN, NARROWEST)
    count, parts = cv2.connectedComponents(ways.view(np.uint8), connectivity=4)
    reached = np.zeros(count, bool)
    reached[parts[start & ways]] = True
    return reached[np.asarray(parts, int)]


def _wide_open(ground: np.ndarray, least: float) -> np.ndarray:
    """Less the small parts that are cut off from the rest, as a roof is by its edges."""
    ways = _morph(ground, cv2.MORPH_OPEN, NARROWEST)
    _, parts, facts, _ = cv2.connectedComponentsWithStats(ways.view(np.uint8), connectivity=4)
    return (facts[:, cv2.CC_STAT_AREA] >= least)[np.asarray(parts, int)] & ways


def _discs(shape: tuple[int, ...], aircraft: np.ndarray) -> np.ndarray:
    under = np.zeros(shape, np.uint8)
    for x, y, length in aircraft.tolist():
        cv2.circle(under, (int(x), int(y)), max(round(0.45 * length), 2), 1, cv2.FILLED)
    return under.view(bool)


def classify_ground(rgb: np.ndarray, cell: int, levels: Levels, aircraft: np.ndarray) -> np.ndarray:
    """BUILT to APRON for each square of `cell` pixels. `aircraft` is the real ones' x, y and length, in pixels.

    The apron is what has the colour of their ground and is joined to it. With none to go by, it is all pavement.
    """
    cells = _measure(rgb, cell, levels)
    red, green, blue = cv2.split(cells.colour)
    smooth = (cells.texture < BUSIEST) & (cells.step < STEEPEST)
    lit = cells.level > DARKEST
    land = smooth & ~_cloud_or_water(cells)
    paved = land & lit & _looks_paved(cells)
    field = land & (green > np.where(lit, blue, 1.1 * blue)) & (green > 0.9 * red) & ~paved
    largest_roof = min(LARGEST_ROOF, smooth.size / 16)  # a small piece of a scene shows only part of an apron
    if len(aircraft):
        like = land & lit & _like(cells, land & lit, aircraft / cell)
        apron = like & _joined(paved | like, _discs(smooth.shape, aircraft / cell))
        pavement = apron | _wide_open((paved | like) & ~apron, LARGEST_HANGAR)
    else:
        apron = pavement = _wide_open(paved, largest_roof)
    open_ground = pavement | _wide_open(field | pavement, largest_roof)
    kinds = np.where(smooth & lit, np.uint8(PLAIN), np.uint8(BUILT))
    for kind, where in ((FIELD, open_ground), (PAVEMENT, pavement), (APRON, apron)):
        kinds[_morph(where, cv2.MORPH_CLOSE, CLUTTER)] = kind
    return kinds
