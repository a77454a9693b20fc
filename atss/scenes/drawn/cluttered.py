"""A random scene full of things that are not aircraft, lit by a known sun and seen by a random sensor."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from atss.scenes.drawn import airport, land
from atss.scenes.drawn.sketch import Sketch

OVERCAST_SHARE = 0.08


class Drawn(NamedTuple):
    rgb: np.ndarray
    azimuth: float
    elevation: float
    ambient: float
    gates: list[tuple[complex, complex]]  # as a sketch has them


def _furnish(sketch: Sketch) -> None:
    rng = sketch.rng
    land.terrain(sketch)
    is_airport = rng.random() < 0.7
    # In the order of drawing, each with the most of it in an airport and elsewhere.
    for draw, in_airport, elsewhere in (
        (land.harbour, 0, 1),
        (land.woods, 1, 2),
        (land.town, 1, 4),
        (airport.runway, 2, 0),
        (airport.apron, 3, 1),
        (land.road, 2, 6),
        (airport.terminal, 2, 0),
        (land.yard, 5, 5),
        (land.litter, 1, 2),
    ):
        for _ in range(rng.randint(0, in_airport if is_airport else elsewhere)):
            draw(sketch)
    for _ in range(rng.randint(0, 10)):
        land.building(sketch, sketch.place(), sketch.direction(), sketch.between(10, 130))
    for _ in range(rng.randint(0, 200)):
        land.vehicle(sketch, sketch.place(), sketch.direction())
    if rng.random() < 0.08:
        land.woods(sketch)
    sketch.mottle(sketch.between(3, 40), rng.uniform(0.01, 0.06), rng.choice((1, 1, 8)))


def _sunlight(sketch: Sketch, azimuth: float, elevation: float) -> np.ndarray:
    """The direct light on each pixel, where level ground has 1."""
    east, south = math.sin(math.radians(azimuth)), -math.cos(math.radians(azimuth))
    drop, size = sketch.gsd * math.tan(math.radians(elevation)), (sketch.side, sketch.side)
    shade, distance = sketch.height, 1.0  # the height up to which each point is in shadow
    while distance * drop < sketch.height.max():
        shift = np.array([(1, 0, -east * distance), (0, 1, -south * distance)])
        shade = np.maximum(
            shade, cv2.warpAffine(shade, shift, size, flags=cv2.INTER_NEAREST) - np.float32(distance * drop)
        )
        distance *= 2
    slope = cv2.Sobel(sketch.height, -1, 1, 0) * east + cv2.Sobel(sketch.height, -1, 0, 1) * south
    return (1 - (slope / (8 * drop)).clip(-0.35, 0.35)) * (shade < sketch.height + 0.2)


def _photograph(sketch: Sketch, light: np.ndarray, ambient: float) -> np.ndarray:
    rng = sketch.rng
    blueness = rng.uniform(0, 0.35)
    # Light adds linearly, and pixel values go about as its square root.
    levels = [np.sqrt(sky + (1 - sky) * light) for sky in (ambient ** (1 + side * blueness) for side in (1, 0, -1))]
    picture: np.ndarray = cv2.multiply(sketch.colour, cv2.merge(levels), dtype=cv2.CV_32F)
    picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.55, 1.1))
    sharpening = rng.uniform(0, 1.2)
    picture = cv2.addWeighted(
        picture, 1 + sharpening, cv2.GaussianBlur(picture, (0, 0), rng.uniform(1, 2)), -sharpening, 0
    )
    picture = picture + cv2.merge([sketch.arrays.standard_normal(light.shape, np.float32) * rng.uniform(0.3, 3)] * 3)
    haze = rng.uniform(0, 0.5) ** 2
    rgb = cv2.addWeighted(picture, (1 - haze) * rng.uniform(0.8, 1.1), picture, 0, 190 * haze, dtype=cv2.CV_8U)
    brightness, *hues = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    sigma = rng.uniform(0.5, 2.5)  # colour is seen more coarsely
    return cv2.cvtColor(
        cv2.merge([brightness, *(cv2.GaussianBlur(one, (0, 0), sigma) for one in hues)]), cv2.COLOR_YCrCb2RGB
    )


def draw_cluttered(side: int, gsd: float, seed: int) -> Drawn:
    sketch = Sketch(side, gsd, seed)
    _furnish(sketch)
    rng = sketch.rng
    azimuth, elevation = rng.uniform(0, 360), rng.uniform(18, 78)
    ambient = rng.uniform(0.7, 1) if rng.random() < OVERCAST_SHARE else sketch.between(0.03, 0.5)
    rgb = _photograph(sketch, _sunlight(sketch, azimuth, elevation), ambient)
    return Drawn(rgb, azimuth, elevation, ambient, sketch.gates)
