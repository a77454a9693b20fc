"""A patch of ground as colour and height, drawn on in metres. A place or a direction is a complex number."""

import cmath
import math
from collections.abc import Sequence
from random import Random

import cv2
import numpy as np

Colour = tuple[float, float, float]
FRACTION_BITS = 4  # OpenCV takes fractions of a pixel as fixed-point numbers
SQUARE = (-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j)


def scaled(colour: Colour, gain: float) -> Colour:
    return colour[0] * gain, colour[1] * gain, colour[2] * gain


class Sketch:
    def __init__(self, side: int, gsd: float, seed: int) -> None:
        self.side, self.gsd, self.metres = side, gsd, side * gsd
        self.rng = Random(seed)
        self.arrays = np.random.default_rng(seed)
        self.colour: np.ndarray = np.zeros((side, side, 3), np.uint8)
        self.height = np.zeros((side, side), np.float32)
        self.gates: list[tuple[complex, complex]] = []  # a place on a terminal's wall, and the way out from it
        self.lean = self.direction() * self.rng.uniform(0, 0.45)  # of a wall, for each metre of its height

    def place(self) -> complex:
        return complex(self.rng.uniform(0, self.metres), self.rng.uniform(0, self.metres))

    def direction(self) -> complex:
        return cmath.rect(1, self.rng.uniform(0, math.tau))

    def between(self, low: float, high: float) -> float:
        """As likely to be twice the smallest as half the largest."""
        return low * (high / low) ** self.rng.random()

    def near(self, colour: Colour, spread: float = 0.2, tint: float = 0.04) -> Colour:
        gain, warmth = self.rng.uniform(1 - spread, 1 + spread), self.rng.uniform(-tint, tint)
        return colour[0] * gain * (1 + warmth), colour[1] * gain, colour[2] * gain * (1 - warmth)

    def paint(self, white: float = 0.45) -> Colour:
        """Of something built: white, some grey, or now and then a colour."""
        if self.rng.random() < white:
            return self.near((240, 238, 232), 0.1, 0.02)
        if self.rng.random() < 0.75:
            return self.near((self.rng.uniform(30, 210),) * 3, 0.1, 0.08)
        return self.rng.uniform(30, 220), self.rng.uniform(30, 170), self.rng.uniform(30, 200)

    def noise(self, metres: float, stretch: float = 1, roughness: float = 0.55) -> np.ndarray:
        """Blotches from this size down, with a spread of about 1."""
        total: np.ndarray = np.zeros((2, 2), np.float32)
        cells, strength = self.metres / metres, 1.0
        for _ in range(4):
            shape = [int(min(max(count, 2), self.side)) for count in (cells, cells / stretch)]
            total = cv2.resize(total, shape[::-1], interpolation=cv2.INTER_CUBIC)
            total = total + strength * self.arrays.standard_normal(shape, np.float32)
            cells, strength = cells * 2.3, strength * roughness
        return cv2.resize(total, (self.side, self.side))

    def _fixed(self, points: Sequence[complex]) -> list[np.ndarray]:
        scale = 2**FRACTION_BITS / self.gsd
        return [np.array([(point.real * scale, point.imag * scale) for point in points], np.int32)]

    def polygon(self, points: Sequence[complex], colour: Colour, height: float | None = 0) -> None:
        """With no `height` it lies on whatever is there."""
        if height and height > 4:  # its walls show on one side
            for share in (0, 0.33, 0.66):
                wall = self._fixed([point + self.lean * height * share for point in points])
                cv2.fillPoly(self.colour, wall, scaled(colour, 0.45), cv2.LINE_8, FRACTION_BITS)
            points = [point + self.lean * height for point in points]
        ring = self._fixed(points)
        cv2.fillPoly(self.colour, ring, colour, cv2.LINE_8, FRACTION_BITS)
        if height is not None:
            cv2.fillPoly(self.height, ring, (height,), cv2.LINE_8, FRACTION_BITS)

    def box(
        self, middle: complex, along: complex, length: float, width: float, colour: Colour, height: float | None = 0
    ) -> None:
        corners = [middle + along * complex(corner.real * length, corner.imag * width) / 2 for corner in SQUARE]
        self.polygon(corners, colour, height)

    def disc(self, middle: complex, radius: float, colour: Colour, height: float | None = 0, sides: int = 20) -> None:
        turn = self.direction()
        ring = [middle + turn * cmath.rect(radius, math.tau * step / sides) for step in range(sides)]
        self.polygon(ring, colour, height)

    def line(self, points: Sequence[complex], width: float, colour: Colour, height: float | None = None) -> None:
        path, pixels = self._fixed(points), max(1, round(width / self.gsd))
        cv2.polylines(self.colour, path, False, colour, pixels, cv2.LINE_AA, FRACTION_BITS)
        if height is not None:
            cv2.polylines(self.height, path, False, (height,), pixels, cv2.LINE_8, FRACTION_BITS)

    def curve(self, start: complex, along: complex, length: float, bend: float, step: float = 6) -> list[complex]:
        """`bend` is in radians for each metre."""
        points = [start]
        for number in range(max(1, int(length / step))):
            points.append(points[-1] + along * cmath.rect(step, bend * step * number))
        return points

    def cover(self, where: np.ndarray, colour: Colour) -> None:
        cv2.copyTo(cv2.add(np.zeros_like(self.colour), colour), where.view(np.uint8), self.colour)  # type: ignore[call-overload]

    def mottle(self, metres: float, strength: float, stretch: float = 1) -> None:
        gain = 1 + strength * self.noise(metres, stretch, self.rng.uniform(0.4, 0.9))
        self.colour = cv2.multiply(self.colour, cv2.merge([gain] * 3), dtype=cv2.CV_8U)
