"""The `airframe` source's drawing: a shape with height, from a type's planform, outline or dimensions."""

import math
from random import Random

import cv2
import numpy as np

from atss.aircraft.airframes import solids
from atss.aircraft.airframes.assembly import Assembly, Scale
from atss.aircraft.airframes.camouflage import camouflage
from atss.aircraft.airframes.equipment import APRON, ground_equipment
from atss.aircraft.airframes.livery import Livery, draw_livery
from atss.aircraft.airframes.parametric import Airframe
from atss.aircraft.design import Design
from atss.aircraft.target import Target, inflate, keypoints_of

STAINS = (0.04, 0.24)  # how far wear darkens the paint
THINNEST_PIXELS = 1.1  # of the scene, across a wing or a blade
WIDEST_THIN_PART = 0.13  # of the length, where the scene is so coarse that the rule above would make a blob


def _canvas_size(length: float, span: float, metres: float) -> tuple[int, int]:
    return 2 * math.ceil(length / metres / 2) + 4, 2 * math.ceil(span / metres / 2) + 4


def _from_outline(design: Design, length: float, span: float, metres: float, livery: Livery) -> Target:
    height, width = _canvas_size(length, span, metres)
    half = np.array(design.outline)
    half = (half - (0, (half[:, 1].min() + half[:, 1].max()) / 2)) / (half[:, 0].max() * 2, np.ptp(half[:, 1]))
    ring = np.concatenate([half, half[::-1] * (-1, 1)]) * (span, length) / metres + (width / 2 - 0.5, height / 2 - 0.5)
    solid = cv2.fillPoly(np.zeros((height, width), np.uint8), [np.rint(ring * 16).astype(np.int32)], 1, shift=4).view(
        bool
    )
    relief, mask = inflate(solid), solid.astype(np.float32)
    colour = np.where(relief[..., 2:3] != 0, livery.fuselage, livery.wing).astype(np.float32)
    return Target(colour, mask, mask, relief, keypoints_of(solid), (metres, metres))


def _from_solids(
    airframe: Airframe | Assembly, length: float, span: float, metres: float, seed: int, attended: bool, stains: float
) -> Target:
    apron = APRON if attended else 0
    equipment = ground_equipment(length, span, airframe.radius, seed) if apron else np.zeros((0, solids.PANEL_COLUMNS))
    height, width = _canvas_size(length + 2 * apron, span + apron, metres)
    top = height / 2 - length / metres / 2
    bodies, panels = solids.in_pixels(airframe.bodies, airframe.panels, equipment, metres, top)
    wear = (max(length / 55 / metres, 1.0), stains, seed)
    colour, mask, cover, relief = solids.draw(bodies, panels, height, width, wear)
    keypoints = (np.array(airframe.keypoints) - (0, length / 2)) / metres
    return Target(colour, mask if apron else cover, cover, relief, keypoints, (metres, metres))


def render_airframe(
    design: Design,
    length: float,
    span: float,
    metres: float,
    seed: int,
    attended: bool = False,
    *,
    folded: bool = False,
    gsd: float | None = None,
) -> Target:
    """At `metres` per pixel, for a scene of `gsd`, which is twice that unless it is given.

    An `attended` airliner has ground equipment around it. Only some types can be `folded`.
    """
    thinnest = min(THINNEST_PIXELS * (gsd or 2 * metres), WIDEST_THIN_PART * length)
    rng = Random(seed)
    livery = draw_livery(rng.choice(design.paint), rng)
    if design.outline:
        target = _from_outline(design, length, span, metres, livery)
    else:
        airframe = (
            Assembly(design.planform, Scale(length, span, metres, thinnest), livery, folded, rng)
            if design.planform
            else Airframe(design, length, span, livery, rng)
        )
        target = _from_solids(
            airframe, length, span, metres, seed, attended and design.is_airliner, rng.uniform(*STAINS)
        )
    if livery.pattern:
        camouflage(target.colour, target.mask, livery.pattern, livery.angular, seed)
    return target
