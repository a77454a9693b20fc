"""The manifest's scenes, opened and checked, each with its labels, zones and sun."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from atss.errors import AtssError, about
from atss.labels import lineage
from atss.labels.label import Label, LabelledImage
from atss.labels.matching.discovery import shared_depth, splits_by_folder
from atss.labels.read import Reading
from atss.manifest import Manifest, Scenes
from atss.scenes.raster import Raster, open_raster
from atss.scenes.raster.deliveries import Delivered, is_stac_item, one_scene, scenes_among
from atss.scenes.sun import Sun
from atss.scenes.traces import Trace
from atss.storage.listing import files_in
from atss.storage.stores import store_of
from atss.workers import Workers

if TYPE_CHECKING:
    from atss.scenes.zones import Zones

AMBIENT = (0.03, 0.24)  # from a clear sky to a hazy one
# What is known of aircraft besides a scene's labels: that there are none, that this is to be checked, or to find them.
Rest = Literal["none", "check", "auto"]


@dataclass(frozen=True)
class Scene:
    name: str  # its path below the folder that all scenes share
    raster: Raster
    gsd: float
    labels: list[Label]
    others: list[Label]  # ships, vehicles and the like, which are kept clear of and not written
    zones: Zones | None
    sun: Sun
    ambient: float  # the sky's share of the light, which is all that a shadow gets
    split: str | None
    group: str | None
    doubtful: list[Label]  # found, and perhaps aircraft. They are among `others` too, and are painted out
    rest: Rest
    cut_from: list[Trace]  # the scene behind it, if it is itself a tile of a dataset

    @property
    def has_found(self) -> bool:
        """Whether any of its labels are, or will be, a detector's."""
        return self.rest == "auto" or bool(self.doubtful) or any(label.score is not None for label in self.labels)


def delivered(pattern: Path) -> list[Delivered]:
    if pattern.is_file():
        return [one_scene(pattern)]
    if pattern.is_dir():
        files = beside = files_in(pattern)
    else:
        from fsspec.utils import glob_translate

        # Brackets are common in folder names and rare in globs, so they are taken literally.
        root = next(parent for parent in pattern.parents if not set("*?") & set(str(parent)))
        below = "/".join(pattern.parts[len(root.parts) :]).replace("[", "[[]")
        wanted = re.compile(glob_translate(below))
        beside = files_in(root)
        files = [path for path in beside if wanted.match("/".join(path.parts[len(root.parts) :]))]
    if not (found := scenes_among(files, beside)):
        raise AtssError(f"no image at {pattern}")
    return found


def brings_labels(path: Path) -> bool:
    """Whether a `path` of scenes is a file of labels, which names its images."""
    return path.suffix.lower() in (".json", ".yaml", ".yml") and not is_stac_item(path)


def _open(entry: Scenes, file: Delivered, stated_gsd: float | None = None) -> Raster:
    options: dict[str, Any] = {"gsd": entry.gsd, "crs": entry.crs, "nodata": entry.nodata}
    options["fallback_gsd"] = stated_gsd or entry.default_gsd
    raster = open_raster(file.path, band_names=entry.bands, **options)
    if (
        file.bands
        and not entry.bands
        and len(file.bands) == len(raster.bands.names)
        and "red" not in raster.bands.names
    ):
        return open_raster(file.path, band_names=file.bands, **options)
    return raster


def _with_scale(raster: Raster, gsd: float | None) -> Raster:
    """`gsd` is what its labels say, which counts for more than `default_gsd` and less than anything else."""
    return replace(raster, ground=replace(raster.ground, gsd=gsd)) if gsd and not raster.ground.crs else raster


def _labelled(
    entry: Scenes, key: str, reading: Reading, workers: Workers
) -> list[tuple[Delivered, Raster, LabelledImage]]:
    with about(f"{key}.path"):
        store_of(entry.path).check_reachable(entry.path)
        if brings_labels(entry.path):
            if entry.labels:
                raise AtssError("a file of labels brings its own: leave `labels` out")
            if not (images := reading.read(entry.path, split=None)):
                raise AtssError(f"{entry.path}: lists no images")
            opened = workers.map("Opening", _open, [(entry, Delivered(one.path), one.gsd) for one in images])
            return [(Delivered(one.path), raster, one) for raster, one in zip(opened, images, strict=True)]
        files = {file.path: file for file in delivered(entry.path)}
        opened = workers.map("Opening", _open, [(entry, file) for file in files.values()])
        rasters = dict(zip(files, opened, strict=True))
    with about(f"{key}.labels"):
        images = _labels(entry, list(rasters.values()), reading)
    return [(files[one.path], _with_scale(rasters[one.path], None if entry.gsd else one.gsd), one) for one in images]


def _labels(entry: Scenes, rasters: list[Raster], reading: Reading) -> list[LabelledImage]:
    if entry.labels is None:
        raise AtssError(
            "this key is required: give the real aircraft's labels, `auto` to have them found, or `none` if there "
            "are no aircraft. An unlabelled aircraft teaches the detector to miss aircraft."
        )
    if entry.labels.path is None:
        splits = splits_by_folder([raster.path for raster in rasters])
        return [
            LabelledImage(one.path, one.width, one.height, split=split)
            for one, split in zip(rasters, splits, strict=True)
        ]
    stated = entry.labels
    return reading.read(
        entry.labels.path, rasters, layer=stated.layer, crs=stated.crs, is_partial=stated.rest == "auto"
    )


def _zones(entry: Scenes, rasters: list[Raster]) -> Sequence[Zones | None]:
    if entry.zones is None or entry.zones.path is None:
        return [None] * len(rasters)
    from atss.scenes.vectors import read_features
    from atss.scenes.zones import zones_in

    features = read_features(entry.zones.path, entry.zones.layer, entry.zones.crs)
    zones = zones_in(features, rasters)
    if not len(features.shapes):
        raise AtssError(f"{entry.zones.path}: is empty")
    if not any(zones):
        raise features.missed("aprons, polygons, lines or stands")
    return zones


def _sun(entry: Scenes, file: Delivered, raster: Raster, rng: np.random.Generator) -> Sun:
    def at(time: datetime) -> Sun:
        if raster.ground.crs is None:
            raise AtssError(f"{raster.path} has no georeference, so `time` cannot give its sun: give `sun`")
        return Sun.at(time, *raster.ground.to_lonlat(np.array([[raster.width / 2, raster.height / 2]]))[0])

    if entry.sun:
        return Sun(entry.sun.azimuth, entry.sun.elevation)
    if entry.time:
        return at(entry.time)
    if file.sun:
        return Sun.recorded(*file.sun)
    if file.time and file.time.time() != datetime.min.time():  # midnight stands for a time that is not known
        with suppress(AtssError):
            return at(file.time)
    return Sun.drawn(rng)


def _rest(entry: Scenes) -> Rest:
    if entry.labels is None:
        return "none"
    return "check" if entry.labels.rest == "none" and not entry.labels.path and entry.check_empty else entry.labels.rest


def _scene(
    entry: Scenes, file: Delivered, raster: Raster, image: LabelledImage, zones: Zones | None, seed: int
) -> Scene:
    if (image.width, image.height) != (raster.width, raster.height):
        raise AtssError(
            f"{raster.path} is {raster.width}×{raster.height}, "
            f"but its labels were drawn on {image.width}×{image.height}"
        )
    if (gsd := raster.gsd) is None:
        raise AtssError(
            f"{raster.path} has no georeference: give `gsd` in metres per pixel, or `crs` if it has a world file"
        )
    rng = np.random.default_rng([seed, zlib.crc32(raster.path.stem.encode())])
    ambient = rng.uniform(*AMBIENT)
    doubtful = [label for label in image.labels if label.is_doubtful]
    return Scene(
        name="",
        raster=raster,
        gsd=gsd,
        labels=[label for label in image.labels if not label.is_doubtful],
        others=image.others + doubtful,
        doubtful=doubtful,
        rest=_rest(entry),
        zones=zones,
        sun=_sun(entry, file, raster, rng),
        ambient=entry.sun.ambient if entry.sun and entry.sun.ambient is not None else ambient,
        split=entry.split or image.split,
        group=entry.group,
        cut_from=lineage.cut_from(image),
    )


def open_scenes(manifest: Manifest, reading: Reading, workers: Workers | None = None) -> list[Scene]:
    scenes: dict[Path, Scene] = {}
    for index, entry in enumerate(manifest.scenes):
        key = f"scenes[{index}]"
        labelled = _labelled(entry, key, reading, workers or Workers(1))
        with about(f"{key}.zones"):
            all_zones = _zones(entry, [raster for _, raster, _ in labelled])
        for (file, raster, image), zones in zip(labelled, all_zones, strict=True):
            with about(key):
                if (real_path := raster.path.resolve()) in scenes:
                    raise AtssError(f"{raster.path} is listed twice")
                scenes[real_path] = _scene(entry, file, raster, image, zones, manifest.seed)
    shared = shared_depth([scene.raster.path for scene in scenes.values()])
    return [replace(scene, name=Path(*scene.raster.path.parts[shared:]).as_posix()) for scene in scenes.values()]


def in_command_words(error: AtssError) -> str:
    """For a command that opens scenes with no manifest."""
    return re.sub(r"^scenes\[0\]\S*: ", "", str(error)).replace("`gsd`", "--gsd")
