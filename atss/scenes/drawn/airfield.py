"""An airfield drawn by code, for the demo."""

import cv2
import numpy as np

from atss.pictures import resize, to_uint8

WIDTH, HEIGHT, GSD = 1536, 1024, 0.5
APRONS = ((60, 610, 760, 330), (900, 610, 580, 330))  # x, y, width, height
TAXIWAY_Y, RUNWAY_Y = 440, 190


def _mottle(rng: np.random.Generator, *grains: tuple[int, float]) -> np.ndarray:
    """Noise at several scales, each a size in pixels and a strength."""
    layers = (rng.normal(0, strength, (HEIGHT // size, WIDTH // size)).astype(np.float32) for size, strength in grains)
    return np.sum([resize(layer, WIDTH, HEIGHT) for layer in layers], axis=0)[..., None]


def draw_airfield(seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    field = np.array((84, 104, 66)) + _mottle(rng, (128, 7), (24, 4), (4, 3)) * (1.2, 1, 0.6)
    paved = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    asphalt, concrete, yellow, white = (88, 88, 90), (150, 146, 138), (205, 180, 80), (228, 228, 222)
    for x in (180, 720, 1300):
        cv2.line(paved, (x, RUNWAY_Y), (x, 640), asphalt, 56)
    cv2.line(paved, (0, RUNWAY_Y), (WIDTH, RUNWAY_Y), (70, 70, 73), 104)
    cv2.line(paved, (0, TAXIWAY_Y), (WIDTH, TAXIWAY_Y), asphalt, 60)
    for left, top, width, height in APRONS:
        for x in range(left, left + width, 20):
            for y in range(top, top + height, 15):
                cv2.rectangle(paved, (x, y, 20, 15), np.add(concrete, rng.normal(0, 2.5)).tolist(), cv2.FILLED)
        cv2.rectangle(paved, (left + 34, top + height, width - 60, 66), (38, 42, 44), cv2.FILLED)
        cv2.rectangle(paved, (left + 40, top + height + 8, width - 60, 62), (205, 207, 210), cv2.FILLED)
    cv2.line(paved, (0, TAXIWAY_Y), (WIDTH, TAXIWAY_Y), yellow)
    for x in range(20, WIDTH, 100):
        cv2.line(paved, (x, RUNWAY_Y), (x + 60, RUNWAY_Y), white, 2)
    for y in (RUNWAY_Y - 45, RUNWAY_Y + 45):
        cv2.line(paved, (0, y), (WIDTH, y), white)
    field = np.where(paved.any(2, keepdims=True), paved + _mottle(rng, (64, 3), (8, 1.5)), field)
    return to_uint8(cv2.GaussianBlur(field, (0, 0), 0.6) + _mottle(rng, (1, 1.2)))
