"""A sheet with a portrait of each of some aircraft types."""

from collections.abc import Mapping

import numpy as np

from atss.aircraft.design import Design, MeshType
from atss.aircraft.sources import Order
from atss.aircraft.sources.airframe import AirframeSource, mesh_variant
from atss.pictures import contact_sheet, to_uint8, write_on
from atss.pipeline.compose.sprite import make_sprite
from atss.scenes.sun import Sun
from atss.scenes.window import Window

CELL, GROUND = 192, (150, 142, 126)
FILL, SHADOW = 0.8, 0.3  # the share of a cell that an aircraft spans, and of the ground's level that a shadow takes


def portrait(kind: Design | MeshType, seed: int) -> np.ndarray:
    """Nose up. A mesh must have its `span`."""
    span = kind.span or kind.length
    metres = max(kind.length, span) / (FILL * CELL)
    shape = kind if isinstance(kind, Design) else mesh_variant("", kind, kind.length, metres).shape
    target = AirframeSource({0: shape}).target(Order(0, kind.length, span, metres, seed, False, None))
    at, sun = (CELL / 2, CELL / 2 + 2), Sun(300, 68).seen_from(0)
    sprite = make_sprite(target, at, np.eye(2) / metres, sun, 0.25, levels=None, exposure=1, blur=0.4, hard=False)
    cell = Window(0, 0, CELL, CELL)
    whole = Window.around([cell, sprite.window, sprite.shadow_window])
    picture = np.full((whole.height, whole.width, 3), GROUND, np.float32)
    picture[sprite.shadow_window.within(whole)] *= 1 - SHADOW * sprite.shadow[..., None]
    place = sprite.window.within(whole)
    picture[place] = picture[place] * (1 - sprite.colour[..., 3:]) + sprite.colour[..., :3]
    shown = to_uint8(picture[cell.within(whole)])
    if isinstance(kind, MeshType):
        write_on(shown, f"up {kind.up}, forward {kind.forward}", 3, CELL - 5)
    return shown


def draw_portraits(kinds: Mapping[str, Design | MeshType]) -> np.ndarray:
    portraits = [portrait(kind, seed) for seed, kind in enumerate(kinds.values())]
    return contact_sheet(portraits, CELL, captions=list(kinds))
