"""Exact placements, from the manifest or a file, as positions in a scene's pixels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atss.errors import AtssError, about, suggestion
from atss.manifest import Placement, Placements
from atss.pipeline.job.placement_table import read_placements
from atss.pipeline.job.scenes import Scene
from atss.scenes.raster import Patch


class Replaced(NamedTuple):
    """A real aircraft that leaves its scene if its replacement is placed."""

    patch: Patch
    labels: frozenset[int]  # places among the scene's labels; more than one if it was labelled twice


class FixedAircraft(NamedTuple):
    where: str  # its key or row, for messages
    placement: Placement
    scene: int
    x: float
    y: float
    replaces: Replaced | None = None


def _rows(placements: Placements) -> Iterator[tuple[str, Placement]]:
    for index, row in enumerate(placements.rows):
        yield f"placements[{index}]", row
    if placements.table and (path := placements.table.path):
        with about("placements"):
            rows = read_placements(path, Placement.known_keys(), placements.table.layer, placements.table.crs)
        for place, values in rows:
            where = f"placements: {path}: {place}"
            with about(where):
                row = Placement.parse(values, folder=path.parent)
            yield where, row


def resolve_placements(placements: Placements, scenes: Sequence[Scene]) -> list[FixedAircraft]:
    by_name = defaultdict(set)
    for index, scene in enumerate(scenes):
        parts = scene.raster.path.parts
        for name in (scene.raster.path.stem, *("/".join(parts[start:]) for start in range(1, len(parts)))):
            by_name[name.lower()].add(index)
    found = []
    for where, placement in _rows(placements):
        with about(where):
            candidates = list(range(len(scenes)))
            if placement.scene:
                parts = Path(placement.scene.replace("\\", "/")).parts
                candidates = sorted(by_name["/".join(part for part in parts if part not in ("..", "/")).lower()])
                if not candidates:
                    hint = suggestion(placement.scene, (scene.name for scene in scenes))
                    raise AtssError(f"no scene is called '{placement.scene}'. {hint}")
            found.append(FixedAircraft(where, placement, *_locate(placement, scenes, candidates)))
    return found


def _locate(placement: Placement, scenes: Sequence[Scene], candidates: list[int]) -> tuple[int, float, float]:
    if placement.x is not None and placement.y is not None:
        if len(candidates) > 1:
            raise AtssError(f"`scene` must name one scene, and {len(candidates)} are possible")
        scene = scenes[candidates[0]]
        if not scene.raster.extent.holds(placement.x, placement.y):
            size = f"{scene.raster.width}×{scene.raster.height}"
            raise AtssError(f"x {placement.x:g}, y {placement.y:g} is outside {scene.name}, which is {size} pixels")
        hits = [(candidates[0], placement.x, placement.y)]
    else:
        hits = _containing(scenes, candidates, placement.lon, placement.lat)
        if not hits:
            if not any(scenes[index].raster.ground.crs for index in candidates):
                raise AtssError("`lon` and `lat` need a georeferenced scene; give `x` and `y`")
            swapped = _containing(scenes, candidates, placement.lat, placement.lon)
            hint = ": they seem to be swapped" if swapped else ""
            raise AtssError(f"lon {placement.lon}, lat {placement.lat} is on no scene{hint}")
        if len(hits) > 1:
            raise AtssError(f"lies on both {scenes[hits[0][0]].name} and {scenes[hits[1][0]].name}: give `scene`")
    if (scene := scenes[hits[0][0]]).split != "train":
        raise AtssError(f"{scene.name} is in the {scene.split} split, which stays real")
    return hits[0]


def _containing(
    scenes: Sequence[Scene], candidates: list[int], lon: float | None, lat: float | None
) -> list[tuple[int, float, float]]:
    mapped = [index for index in candidates if scenes[index].raster.ground.crs]
    pixels = [scenes[index].raster.ground.from_crs(np.array([[lon, lat]]))[0].tolist() for index in mapped]
    return [
        (index, x, y) for index, (x, y) in zip(mapped, pixels, strict=True) if scenes[index].raster.extent.holds(x, y)
    ]
