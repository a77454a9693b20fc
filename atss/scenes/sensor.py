"""A sensor and its processing, as the pixels show them: blur, sharpening, the tone curve and JPEG compression."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from atss.kernels import f32, inlined, kernel

# Displayed values go as the square root of the light up to the knee, and then roll off to 255.
KNEE = 190.0
BURNT = 510 - KNEE  # the level at which they get there

HALO = 2.0  # sharpening takes away a copy that is this many times as blurred
BLURS, SHARPENINGS = np.geomspace(0.45, 2.5, 36), np.arange(0, 1.25, 0.1)  # that are tried
STEPS = np.arange(-6, 7)  # pixels across an edge, from its dark side
EDGE_QUANTILE, FAINTEST_EDGE = 0.97, 3  # the steepest pixels are edges, unless they are noise; in levels a pixel
MOST_EDGES, FEWEST_EDGES = 2500, 20
STEP_SHARE = 0.6  # of its whole range, by which a step's ends differ. A line's ends are level
CLIPPED = 250

BLOCK = 8
# The brightness table of ITU-T T.81, annex K, which nearly every encoder scales by its `quality`.
JPEG_TABLE = np.array([
    (16, 11, 10, 16, 24, 40, 51, 61), (12, 12, 14, 19, 26, 58, 60, 55), (14, 13, 16, 24, 40, 57, 69, 56),
    (14, 17, 22, 29, 51, 87, 80, 62), (18, 22, 37, 56, 68, 109, 103, 77), (24, 35, 55, 64, 81, 104, 113, 92),
    (49, 64, 78, 87, 103, 121, 120, 101), (72, 92, 95, 98, 112, 100, 103, 99),
])  # fmt: skip
COSINES = cv2.dct(np.eye(BLOCK, dtype=np.float32), flags=cv2.DCT_ROWS).T.copy()  # a block's DCT is C @ block @ C.T
QUALITIES = range(30, 91, 5)  # above them, compression changes less than noise does
MOST_BLOCKS, FEWEST_COEFFICIENTS = 96, 60
MOST_STRAY = 0.14  # mean distance from a multiple of the table, in steps. By chance it is 0.25


class Edges(NamedTuple):
    blur: float  # sigma of the Gaussian that gives an edge as steep
    sharpening: float  # the unsharp mask's amount


class Jpeg(NamedTuple):
    quality: int
    x: int  # where its blocks start
    y: int


@inlined
def light_of(value: float) -> float:
    """The light behind a displayed value, as the square of the level that it would have with no roll-off."""
    if value > f32(KNEE):
        value = f32(BURNT) - np.sqrt(max(f32(255) - value, f32(0)) * f32(4 * (255 - KNEE)))
    return value * value


@inlined
def value_of(light: float) -> float:
    level = min(np.sqrt(max(light, f32(0))), f32(BURNT))
    over = max(level - f32(KNEE), f32(0))
    return level - over * over * f32(0.25 / (255 - KNEE))


def _gaussians(blur: float, sharpening: float) -> tuple[tuple[float, float], ...]:
    """Weights and sigmas of a sharpened blur that leaves edges as steep as a plain one of `blur` does."""
    sigma = blur * (1 + sharpening - sharpening / HALO)
    return (1 + sharpening, sigma), (-sharpening, HALO * sigma)


def reach_of(blur: float) -> int:
    """Pixels that `point_spread` reaches."""
    return math.ceil(3 * blur) + 1


@lru_cache(maxsize=256)
def point_spread(blur: float, sharpening: float, already: float) -> np.ndarray:
    """Along one axis, for a picture that has a Gaussian blur of `already`."""
    offsets = np.arange(-reach_of(blur), reach_of(blur) + 1)
    taps = np.zeros(len(offsets))
    for weight, sigma in _gaussians(blur, sharpening):
        bell = np.exp(-(offsets**2) / (2 * max(sigma**2 - already**2, 1e-3)))
        taps += weight * bell / bell.sum()
    return taps.astype(np.float32)


@cache
def _step_responses() -> np.ndarray:
    """For each of BLURS and SHARPENINGS. An edge lies anywhere within its pixel, which adds a variance of 1/12."""
    erf = np.vectorize(math.erf)

    def response(blur: float, sharpening: float) -> np.ndarray:
        parts = _gaussians(blur, sharpening)
        return np.sum([weight * erf(STEPS / math.sqrt(2 * (sigma**2 + 1 / 12))) for weight, sigma in parts], axis=0)

    return _from_0_to_1(np.array([response(blur, sharpening) for blur in BLURS for sharpening in SHARPENINGS]))


def _from_0_to_1(profiles: np.ndarray) -> np.ndarray:
    low, high = profiles[:, :2].mean(1, keepdims=True), profiles[:, -2:].mean(1, keepdims=True)
    return (profiles - low) / (high - low)


@kernel
def _ridges(image: np.ndarray, valid: np.ndarray, faintest: float) -> np.ndarray:
    """Slope, x, y and the unit step uphill, where an edge that crosses every other row or column is steepest."""
    found, count = np.empty((image.size // 4, 5), np.float32), 0
    for row in range(2, image.shape[0] - 2, 2):
        for column in range(2, image.shape[1] - 2):
            across = image[row, column + 1] - image[row, column - 1]
            down = image[row + 1, column] - image[row - 1, column]
            if across * across + down * down > 4 * faintest * faintest and valid[row, column] and count < len(found):
                y, x = (0, 1) if abs(across) > abs(down) else (1, 0)
                here, own = image[row, column], across if x else down
                before, after = here - image[row - 2 * y, column - 2 * x], image[row + 2 * y, column + 2 * x] - here
                if own * before < own * own and own * after <= own * own:
                    slope = np.sqrt(across * across + down * down)
                    found[count] = slope, f32(column), f32(row), across / slope, down / slope
                    count += 1
    return found[:count]


def measure_edges(image: np.ndarray, valid: np.ndarray) -> Edges | None:
    """From the typical profile across the strongest steps. `valid` must keep clear of nodata by their reach."""
    ridges = _ridges(cv2.blur(image, (3, 3)), valid, FAINTEST_EDGE)
    most = max(round((1 - EDGE_QUANTILE) * image.size / 6), 10 * FEWEST_EDGES)  # a sixth of an edge's pixels are here
    if len(ridges) > most:
        ridges = ridges[ridges[:, 0] >= np.partition(ridges[:, 0], -most)[-most]]
    if len(ridges) < FEWEST_EDGES:
        return None
    _, x, y, across, down = ridges[:: math.ceil(len(ridges) / MOST_EDGES)].T[..., None]
    steps = STEPS.astype(np.float32)
    profiles = cv2.remap(image, x + steps * across, y + steps * down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    rise = profiles[:, -2:].mean(1) - profiles[:, :2].mean(1)
    profiles = _from_0_to_1(profiles[(rise > STEP_SHARE * np.ptp(profiles, axis=1)) & (profiles.max(1) < CLIPPED)])
    if len(profiles) < FEWEST_EDGES:
        return None
    typical = np.median(profiles, axis=0)
    blur, sharpening = divmod(int(((_step_responses() - typical) ** 2).sum(1).argmin()), len(SHARPENINGS))
    return Edges(float(BLURS[blur]), float(SHARPENINGS[sharpening]))


@cache
def jpeg_steps(quality: int) -> np.ndarray:
    """As libjpeg scales the table."""
    percent = 5000 // quality if quality < 50 else 200 - 2 * quality
    return np.maximum((JPEG_TABLE * percent + 50) // 100, 1).astype(np.float32)


@kernel
def _seams(grey: np.ndarray) -> np.ndarray:
    """How much the slope jumps before each place in a block, across and then down. Real edges count for little."""
    jumps = np.zeros((2, BLOCK), np.float32)
    for row in range(2, grey.shape[0] - 1 - (grey.shape[0] - 3) % BLOCK):
        for column in range(2 + row % 3 * BLOCK, grey.shape[1] - 1 - BLOCK, 3 * BLOCK):
            for x in range(column, column + BLOCK):
                across = grey[row, x + 1] - grey[row, x - 2] - f32(3) * (grey[row, x] - grey[row, x - 1])
                down = grey[row + 1, x] - grey[row - 2, x] - f32(3) * (grey[row, x] - grey[row - 1, x])
                jumps[0, x % BLOCK] += min(abs(across), f32(8))
                jumps[1, row % BLOCK] += min(abs(down), f32(8))
    return jumps


def measure_jpeg(grey: np.ndarray) -> Jpeg | None:
    """The compression that left its mark, even where the picture has since been cut and saved in another format."""
    x, y = _seams(grey).argmax(1).tolist()
    rows, columns = (grey.shape[0] - y) // BLOCK, (grey.shape[1] - x) // BLOCK
    if rows < 1 or columns < 1:
        return None
    blocks = grey[y : y + rows * BLOCK, x : x + columns * BLOCK].reshape(rows, BLOCK, columns, BLOCK)
    some = np.arange(0, rows * columns, rows * columns // (4 * MOST_BLOCKS) | 1)
    blocks = blocks[some // columns, :, some % columns]
    brightest = blocks.max((1, 2))
    blocks = blocks[np.argsort((brightest - blocks.min((1, 2))) * (brightest < CLIPPED), kind="stable")[-MOST_BLOCKS:]]
    coefficients = np.abs(COSINES @ blocks @ COSINES.T)
    coefficients[:, 0, 0] = 0
    strays = {}
    for quality in QUALITIES:
        multiples = coefficients / jpeg_steps(quality)
        if len(multiples := multiples[multiples > 0.5]) >= FEWEST_COEFFICIENTS:  # 0 is a multiple of any table
            strays[quality] = np.abs(multiples - np.rint(multiples)).mean()
    best = min(strays, key=strays.__getitem__, default=None)
    return Jpeg(best, x, y) if best and strays[best] < MOST_STRAY else None
