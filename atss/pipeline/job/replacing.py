"""Placements that take the stand of a real aircraft, which leaves the scene with its label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from atss.errors import AtssError
from atss.pipeline.job.placements import FixedAircraft
from atss.pipeline.job.scenes import Scene
from atss.scenes.ground import heading_of


def replace_aircraft(
    places: Sequence[FixedAircraft], scenes: Sequence[Scene]
) -> tuple[list[FixedAircraft], list[Scene]]:
    """The placements moved onto the aircraft they replace, and the scenes without those."""
    places, scenes = list(places), list(scenes)
    for index, place in enumerate(places):
        if not place.placement.replace:
            continue
        from atss.aircraft.erase import erase

        scene = scenes[place.scene]
        under = [label for label in scene.labels if label.window.holds(place.x, place.y) and not label.crowd]
        if not under:
            raise AtssError(f"{place.where}: no labelled aircraft is left there for it to replace")
        old = min(under, key=lambda label: np.hypot(label.centre[0] - place.x, label.centre[1] - place.y))
        others = [label for label in scene.labels if label is not old]
        patch, x, y, forward = erase(scene.raster, old, others)
        raster = replace(scene.raster, patches=(*scene.raster.patches, patch))
        scenes[place.scene] = replace(scene, raster=raster, labels=others)
        placement = place.placement
        if placement.heading is None and forward is not None:
            heading = float(heading_of(forward, raster.ground.frame(x, y)))
            placement = placement.model_copy(update={"heading": heading})
        places[index] = place._replace(placement=placement, x=x, y=y)
    return places, scenes
