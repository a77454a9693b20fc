"""Where aircraft may stand, from polygons and lines, with OpenStreetMap's tags understood."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import shapely

from atss.scenes.raster import Raster
from atss.scenes.vectors import Features

OSM_AREAS = ("apron", "taxiway", "taxilane", "runway", "parking_position")
OSM_OBSTACLES = ("terminal", "hangar", "tower", "control_tower", "jet_bridge")


@dataclass(frozen=True)
class Zones:
    """In the scene's pixels."""

    areas: list[Any] = field(default_factory=list)
    lines: list[Any] = field(default_factory=list)
    lead_ins: list[Any] = field(default_factory=list)  # lines that are drawn towards a stand's nose wheel
    stands: list[Any] = field(default_factory=list)  # points
    obstacles: list[Any] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.areas or self.lines or self.lead_ins or self.stands)


def _tags(properties: dict[str, Any]) -> dict[str, Any]:
    """GDAL's OSM driver packs most tags into one column."""
    return dict(re.findall(r'"([^"]+)"=>"([^"]*)"', str(properties.get("other_tags", "")))) | properties


def zones_in(features: Features, rasters: Sequence[Raster]) -> list[Zones]:
    features.refuse_faults()
    tags = [_tags(properties) for properties in features.properties]
    is_osm = any("aeroway" in row or "osm_id" in row for row in tags)
    return [_zones(features.seen_in(raster), tags, is_osm) for raster in rasters]


def _zones(shapes: list[tuple[int, Any]], tags: list[dict[str, Any]], is_osm: bool) -> Zones:
    zones = Zones()
    for index, shape in shapes:
        aeroway = str(tags[index].get("aeroway") or tags[index].get("area:aeroway", "")).lower()
        if is_osm and (aeroway in OSM_OBSTACLES or tags[index].get("building", "no") != "no"):
            zones.obstacles.append(shapely.make_valid(shape))
        elif not is_osm or aeroway in OSM_AREAS:
            for part in shapely.get_parts(shapely.get_parts(shapely.make_valid(shape))):
                if part.geom_type == "Polygon":
                    zones.areas.append(part)
                elif part.geom_type == "LineString" and aeroway == "apron" and part.is_ring:
                    zones.areas.append(shapely.Polygon(part))
                elif part.geom_type == "LineString":
                    (zones.lead_ins if aeroway == "parking_position" else zones.lines).append(part)
                elif part.geom_type == "Point" and aeroway in ("", "parking_position"):
                    zones.stands.append(part)
    return zones
