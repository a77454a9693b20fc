"""A sheet with a portrait of each of some aircraft types."""

from collections.abc import Mapping

import numpy as np

from atss.aircraft.airframes.build import render_airframe
from atss.aircraft.design import Design
from atss.pictures import contact_sheet, to_uint8
from atss.pipeline.compose.sprite import make_sprite
from atss.scenes.sun import Sun
from atss.scenes.window import Window

CELL, GROUND = 192, (112, 116, 108)


def _portrait(design: Design, seed: int) -> np.ndarray:
    metres = max(design.length, design.span) / (0.82 * CELL)
    target = render_airframe(design, design.length, design.span, metres / 2, seed)
    at, sun = (CELL / 2, CELL / 2 + 4), Sun(300, 55).seen_from(0)
    sprite = make_sprite(target, at, np.eye(2) / metres, sun, 0.25, levels=None, exposure=1, blur=0.4, hard=False)
    picture = np.full((CELL, CELL, 3), GROUND, np.float32)
    place = sprite.window.within(Window(0, 0, CELL, CELL))
    picture[place] = picture[place] * (1 - sprite.colour[..., 3:]) + sprite.colour[..., :3]
    return to_uint8(picture)


def draw_portraits(designs: Mapping[str, Design]) -> np.ndarray:
    portraits = [_portrait(design, seed) for seed, design in enumerate(designs.values())]
    return contact_sheet(portraits, CELL, captions=list(designs))
