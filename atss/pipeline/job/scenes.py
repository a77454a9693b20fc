"""The manifest's scenes, opened and checked, each with its labels, zones and sun."""

import re
import zlib
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from atss.errors import AtssError, about
from atss.labels import lineage
from atss.labels.label import Label, LabelledImage
from atss.labels.read import read_labels
from atss.manifest import Manifest, Scenes
from atss.scenes.raster import Raster, images_in, open_raster
from atss.scenes.sun import Sun
from atss.scenes.traces import Trace
from atss.storage.stores import store_of

if TYPE_CHECKING:
    from atss.scenes.zones import Zones


@dataclass(frozen=True)
class Scene:
    name: str  # its path below the folder that all scenes share
    raster: Raster
    gsd: float
    labels: list[Label]
    zones: "Zones | None"
    sun: Sun
    ambient: float  # the sky's share of the light, which is all that a shadow gets
    split: str | None
    group: str | None
    cut_from: list[Trace]  # the scene behind it, if it is itself a tile of a dataset


def _files(pattern: Path) -> list[Path]:
    if pattern.is_file():
        return [pattern]
    if pattern.is_dir():
        found = images_in(pattern)
    else:
        from fsspec.utils import glob_translate

        # Brackets are common in folder names and rare in globs, so they are taken literally.
        root = next(parent for parent in pattern.parents if not set("*?") & set(str(parent)))
        below = "/".join(pattern.parts[len(root.parts) :]).replace("[", "[[]")
        wanted = re.compile(glob_translate(below))
        found = [path for path in images_in(root) if wanted.match("/".join(path.parts[len(root.parts) :]))]
    if not found:
        raise AtssError(f"no image at {pattern}")
    return found


def _listed(entry: Scenes) -> list[LabelledImage] | list[Path]:
    if entry.path.suffix.lower() == ".json":
        if entry.labels:
            raise AtssError("a COCO file brings its own labels: leave `labels` out")
        if not (images := read_labels(entry.path)):
            raise AtssError(f"{entry.path}: lists no images")
        return images
    return _files(entry.path)


def _open(entry: Scenes, listed: Path | LabelledImage) -> Raster:
    path, stated = (listed.path, listed.gsd) if isinstance(listed, LabelledImage) else (listed, None)
    raster = open_raster(
        path, gsd=entry.gsd, fallback_gsd=stated or entry.default_gsd, crs=entry.crs, band_names=entry.bands
    )
    if not raster.ground.has_scale:
        raise AtssError(f"{path} has no georeference: give `gsd` in metres per pixel, or `crs` if it has a world file")
    return raster


def _labels(entry: Scenes, rasters: list[Raster]) -> list[LabelledImage]:
    if entry.labels is None:
        raise AtssError(
            "this key is required: give the real aircraft's labels, or `labels: none` if there are no aircraft. "
            "An unlabelled aircraft teaches the detector to miss aircraft."
        )
    if entry.labels.path is None:
        return [LabelledImage(raster.path, raster.width, raster.height) for raster in rasters]
    return read_labels(entry.labels.path, rasters, layer=entry.labels.layer, crs=entry.labels.crs)


def _zones(entry: Scenes, rasters: list[Raster]) -> list["Zones | None"]:
    if entry.zones is None or entry.zones.path is None:
        return [None] * len(rasters)
    from atss.scenes.vectors import read_features
    from atss.scenes.zones import zones_in

    features = read_features(entry.zones.path, entry.zones.layer, entry.zones.crs)
    if not len(features.shapes):
        raise AtssError(f"{entry.zones.path}: is empty")
    zones: list[Zones | None] = [zones_in(features, raster) for raster in rasters]
    if not any(zones):
        raise features.missed("aprons, polygons or lines")
    return zones


def _sun(entry: Scenes, raster: Raster, rng: np.random.Generator) -> Sun:
    if entry.sun:
        return Sun(entry.sun.azimuth, entry.sun.elevation)
    if entry.time is None:
        return Sun.drawn(rng)
    if raster.ground.crs is None:
        raise AtssError(f"{raster.path} has no georeference, so `time` cannot give its sun: give `sun`")
    return Sun.at(entry.time, *raster.ground.to_lonlat(np.array([[raster.width / 2, raster.height / 2]]))[0])


def open_scenes(manifest: Manifest) -> list[Scene]:
    scenes: dict[Path, Scene] = {}
    for index, entry in enumerate(manifest.scenes):
        key = f"scenes[{index}]"
        with about(f"{key}.path"):
            store_of(entry.path).check_reachable(entry.path)
            listed = _listed(entry)
            rasters = [_open(entry, item) for item in listed]
        with about(f"{key}.labels"):
            labelled = [item for item in listed if isinstance(item, LabelledImage)] or _labels(entry, rasters)
        with about(f"{key}.zones"):
            zones = _zones(entry, rasters)
        for raster, image, zone in zip(rasters, labelled, zones, strict=True):
            with about(key):
                if (real_path := raster.path.resolve()) in scenes:
                    raise AtssError(f"{raster.path} is listed twice")
                _check_labels(raster, image)
                rng = np.random.default_rng([manifest.seed, zlib.crc32(raster.path.stem.encode())])
                ambient, sun, gsd = rng.uniform(0.03, 0.24), _sun(entry, raster, rng), raster.gsd
            assert gsd is not None
            scenes[real_path] = Scene(
                "", raster, gsd, image.labels, zone, sun, ambient, entry.split, entry.group, lineage.cut_from(image)
            )
    levels = zip(*(scene.raster.path.parent.parts for scene in scenes.values()), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [replace(scene, name=Path(*scene.raster.path.parts[shared:]).as_posix()) for scene in scenes.values()]


def _check_labels(raster: Raster, image: LabelledImage) -> None:
    if (image.width, image.height) != (raster.width, raster.height):
        raise AtssError(
            f"{raster.path} is {raster.width}×{raster.height}, but its labels were drawn on "
            f"{image.width}×{image.height}. Was it resized, or turned by an EXIF tag, which ATSS ignores?"
        )
    for label in image.labels:
        if not label.window.overlap(raster.extent):
            raise AtssError(f"the label at {label.bbox} lies outside {raster.path}")
