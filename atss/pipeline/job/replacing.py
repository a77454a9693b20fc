"""Placements that take the stand of a real aircraft, which leaves the scene with its label."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from atss.errors import AtssError
from atss.labels.label import Label
from atss.pipeline.job.placements import FixedAircraft, Replaced
from atss.pipeline.job.scenes import Scene
from atss.scenes.ground import heading_of

SAME_AIRCRAFT = 0.5  # intersection over union; two labellings of one aircraft reach about 0.85, and neighbours 0.3


def _labels_to_replace(place: FixedAircraft, labels: Sequence[Label], gone: set[int]) -> list[int]:
    """The nearest label under the placement, and then any others of the same aircraft."""
    free = [index for index, label in enumerate(labels) if index not in gone and not label.crowd]
    if not (under := [index for index in free if labels[index].window.holds(place.x, place.y)]):
        raise AtssError(f"{place.where}: no labelled aircraft is left there for it to replace")
    nearest = min(under, key=lambda index: math.dist(labels[index].centre, (place.x, place.y)))
    return [nearest] + [i for i in free if i != nearest and labels[i].overlap(labels[nearest]) >= SAME_AIRCRAFT]


def prepare_replacements(places: Sequence[FixedAircraft], scenes: Sequence[Scene], device: str) -> list[FixedAircraft]:
    """Move placements onto the aircraft that they replace. Nothing is erased until the plan has found them room."""
    prepared = []
    gone: dict[int, set[int]] = defaultdict(set)
    for place in places:
        if place.placement.replace:
            from atss.aircraft.erase import erase

            scene, placement = scenes[place.scene], place.placement
            own = _labels_to_replace(place, scene.labels, gone[place.scene])
            gone[place.scene].update(own)
            others = [label for index, label in enumerate(scene.labels) if index not in own]
            patch, x, y, forward = erase(scene.raster, scene.labels[own[0]], others, device)
            if placement.heading is None and forward is not None:
                heading = float(heading_of(forward, scene.raster.ground.frame(x, y)))
                placement = placement.model_copy(update={"heading": heading})
            place = place._replace(placement=placement, x=x, y=y, replaces=Replaced(patch, frozenset(own)))
        prepared.append(place)
    return prepared


def without_replaced(scenes: Sequence[Scene], placed: Iterable[FixedAircraft]) -> list[Scene]:
    replaced = defaultdict(list)
    for place in placed:
        if place.replaces:
            replaced[place.scene].append(place.replaces)
    found = list(scenes)
    for index, erased in replaced.items():
        scene, gone = scenes[index], {number for one in erased for number in one.labels}
        raster = replace(scene.raster, patches=tuple(one.patch for one in erased))
        labels = [label for number, label in enumerate(scene.labels) if number not in gone]
        found[index] = replace(scene, raster=raster, labels=labels)
    return found
