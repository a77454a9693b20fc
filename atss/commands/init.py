"""`atss init`: a commented manifest for a folder of imagery, and what was found in it."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from atss.aircraft.catalogue import catalogue
from atss.aircraft.mix import fleet_mix
from atss.errors import AtssError
from atss.finding.emptiness import SURVEY, plain_aircraft
from atss.labels.classes import ClassesGiven
from atss.labels.formats import VECTOR_SUFFIXES
from atss.labels.label import DEFAULT_CLASS
from atss.labels.matching.discovery import LABEL_FOLDER, has_labels
from atss.labels.read import Reading
from atss.manifest import Manifest
from atss.pipeline.job.fleets import FEWEST_PIXELS
from atss.pipeline.job.found import pin_to_train, refuse_unlabelled
from atss.pipeline.job.label_census import census, census_lines, class_order, doubts
from atss.pipeline.job.scenes import Scene, brings_labels, in_command_words, open_scenes
from atss.pipeline.job.splits import split_scenes
from atss.pipeline.survey.blocks import Tiling, blocks_of
from atss.storage.ownership import check_file, write_file
from atss.storage.stores import StrPath

TILES, TILE = 600, 512
WORDS = ("none", "auto")  # that stand in place of a path of labels
SAMPLED_AREA, SAMPLED_AIRCRAFT = 15e6, 60  # square metres and aircraft, at which sizing up the scenes stops
SHORTEST_AIRLINER = 21  # metres
GROUND_PER_AIRCRAFT = 13_000  # square metres; five on a tile of 512 pixels at 0.5 m
REVISITS = 1.5  # tiles for each that the scenes have. The further ones are aprons, with other aircraft on them


def _labels_near(scenes: Path) -> Path | None:
    """A vector file could as well be aprons as aircraft, so it is offered and not assumed."""
    folder = scenes if scenes.is_dir() else scenes.parent
    beside = [path for path in folder.absolute().parent.glob("*/") if LABEL_FOLDER.fullmatch(path.name)]
    if (folder / "data.yaml").is_file():
        return folder / "data.yaml"
    return None if _vectors_near(scenes) else next((path for path in (folder, *beside) if has_labels(path)), None)


def _vectors_near(scenes: Path) -> list[Path]:
    folder = scenes if scenes.is_dir() else scenes.parent
    return [path for path in sorted(folder.glob("*")) if path.suffix.lower() in VECTOR_SUFFIXES]


def _findings(scenes: list[Scene]) -> list[str]:
    found = []
    for (bands, dtype, rgb), count in Counter(
        (s.raster.bands.names, s.raster.dtype, s.raster.bands.rgb) for s in scenes
    ).items():
        shown = ", ".join(bands[index] for index in rgb)
        found.append(f"{count} scenes with the {dtype} bands {', '.join(bands)}, shown as {shown}")
    finest, coarsest = min(scene.gsd for scene in scenes), max(scene.gsd for scene in scenes)
    span, located = catalogue()["A320"].span, sum(bool(scene.raster.ground.crs) for scene in scenes)
    found.append(
        f"{_between(finest, coarsest, '.3g')} m per pixel; {located} of {len(scenes)} scenes are georeferenced"
    )
    found.append(f"An A320's wingspan will be {_between(span / coarsest, span / finest, '.0f')} pixels")
    return found


def _between(low: float, high: float, style: str) -> str:
    return " to ".join(dict.fromkeys((format(low, style), format(high, style))))


def _aircraft_class(scenes: list[Scene]) -> str | None:
    """Of the real labels: the commonest whose name says aircraft, or else the commonest."""
    classes = [name for name, _ in Counter(label.category for scene in scenes for label in scene.labels).most_common()]
    return min(classes, key=lambda name: not any(word in name.lower() for word in ("aircraft", "plane")), default=None)


def _scene_keys(source: Path, folder: Path, labels: StrPath | None, gsd: float | None) -> dict[str, Any]:
    def relative(other: StrPath) -> str:
        return Path(os.path.relpath(other, folder)).as_posix()

    keys: dict[str, Any] = {"path": relative(source)}
    if labels and str(labels).lower() in WORDS:
        keys["labels"] = str(labels).lower()
    elif labels or not brings_labels(source):
        labels = labels or _labels_near(source)
        named = relative(labels) if labels else "auto"
        keys["labels"] = f"./{named}" if labels and named.lower() in WORDS else named
    return keys | ({"default_gsd": gsd} if gsd else {})


def _open(keys: dict[str, Any], folder: Path, reading: Reading) -> list[Scene]:
    try:
        manifest = Manifest.parse({"scenes": [keys]}, folder=folder)
        scenes = split_scenes(pin_to_train(open_scenes(manifest, reading), manifest), manifest)[0]
        reading.check_classes()
    except AtssError as error:
        raise AtssError(in_command_words(error)) from error
    if (metres := max(scene.gsd for scene in scenes)) * FEWEST_PIXELS > SHORTEST_AIRLINER:
        raise AtssError(f"{manifest.scenes[0].path}: at {metres:.3g} m per pixel it is too coarse to show aircraft")
    remedy = (
        "Give --labels auto to have them found. If they are not aircraft, write `check_empty: false` in a manifest."
    )
    refuse_unlabelled(scenes, SURVEY, remedy)
    return scenes


def _real_sizes(scenes: list[Scene]) -> list[float]:
    """In metres, of the labelled aircraft and of a sample of those that have yet to be found."""
    sizes = [max(label.bbox[2:]) * scene.gsd for scene in scenes for label in scene.labels if not label.crowd]
    if rasters := [scene.raster for scene in scenes if scene.rest == "auto"]:
        seen = plain_aircraft(rasters, SAMPLED_AREA, enough=SAMPLED_AIRCRAFT)
        sizes += [one.label.details["length"] for one in seen if one.is_whole and one.label.details.get("length")]
    return sizes


def _families(area: float, scenes: list[Scene]) -> dict[str, float]:
    """The shares of those that fit a tile of this area, and that can be made out in the scenes."""
    if area <= GROUND_PER_AIRCRAFT:
        return {"narrowbody" if area > GROUND_PER_AIRCRAFT / 4 else "light": 1}
    training = [scene for scene in scenes if scene.split == "train"]
    return fleet_mix(_real_sizes(training), 2 * FEWEST_PIXELS * max(scene.gsd for scene in scenes))


def _proposal(scenes: list[Scene], category: str) -> dict[str, Any]:
    """A fleet that fits a tile, and how many tiles."""
    areas = [
        tile.width * tile.height * scene.gsd**2
        for scene in scenes
        if scene.split == "train"
        for block in blocks_of(0, scene.raster.extent, Tiling(TILE))
        for tile in block.tiles
    ]
    area, tiles = float(np.mean(areas or [0])), max(TILES, round(REVISITS * len(areas)))
    count = tiles * np.clip(area / GROUND_PER_AIRCRAFT, 0.8, 12)
    entries = (
        f"  - {{type: {family}, class: {_yaml(category)}, count: {max(1, round(share * count))}}}"
        for family, share in _families(area, scenes).items()
    )
    return {"fleet": "\n".join(entries), "tiles": tiles}


def _yaml(value: Any) -> str:
    """JSON is YAML, whatever a name holds."""
    return json.dumps(value, ensure_ascii=False)


def init(
    scenes: StrPath,
    out: StrPath,
    *,
    labels: StrPath | None = None,
    gsd: float | None = None,
    classes: ClassesGiven = None,
    overwrite: bool = False,
) -> list[str]:
    """Write a manifest for `scenes` (a folder, an image or a file of labels) to `out`, and return what was found.

    `labels` is a path, "none" or "auto". If it is left out and none lie beside the scenes, it is "auto".
    """
    source, path, reading = Path(scenes), Path(out), Reading(classes)
    check_file(path, [source, Path(labels)] if labels else [source])
    if path.exists() and not overwrite:
        raise AtssError(f"{path}: exists already. Choose another name, or add --overwrite.")
    if not source.exists():
        raise AtssError(f"{source}: no such file or folder")
    keys = _scene_keys(source, path.parent, labels, gsd)
    opened = _open(keys, path.parent, reading)
    if gsd and all(scene.raster.ground.gsd == gsd for scene in opened):  # none says otherwise: the plainer key will do
        keys["gsd"] = keys.pop("default_gsd")
    counted = census(opened, reading.ledger, class_order(reading, opened, set()), set())
    is_auto = keys.get("labels") == "auto"
    found = [*_findings(opened), *(() if is_auto else census_lines(counted)), *doubts(counted)]
    if is_auto:
        found.append("No labels were given, so a detector will find the real aircraft")
        found += [f"If {one} holds labels of aircraft, give it as --labels" for one in _vectors_near(source)[:1]]
    category = _aircraft_class(opened)
    examples = {"path": keys["labels"], "images": keys["path"]} if "labels" in keys else {"path": keys["path"]}
    text = TEMPLATE.format(
        found="\n".join(f"#   {' '.join(line.split())}" for line in found),
        scene="\n    ".join(f"{key}: {_yaml(value)}" for key, value in keys.items()),
        classes=f"classes: {_yaml(reading.choice)}" if reading.choice else "# classes: {plane: aircraft}",
        examples=f"examples: {_yaml(examples)}" if category else "# examples: labels.json",
        **_proposal(opened, category or DEFAULT_CLASS),
    )
    write_file(path, text.encode())
    picture = "../preview.png" if source.resolve() == Path.cwd() else "preview.png"
    if is_auto:
        return [*found, f"Next: atss bootstrap --manifest {path} -o {'../' * (picture != 'preview.png')}out"]
    return [*found, f"Next: atss preview --manifest {path} -o {picture}"]


TEMPLATE = """\
# `atss init` found:
{found}
seed: 0
scenes:
  - {scene}
    # zones: aprons.geojson              # where aircraft may stand; open pavement otherwise
    # sun: {{azimuth: 140, elevation: 50}} # from metadata, or else the pixels
    # bands: [blue, green, red, nir]     # if the colours come out wrong

# The real classes to keep, in order, with their new names. By default, all that are aircraft.
{classes}

# Real aircraft, to measure how loosely you draw boxes. Boxes alone need one model download.
{examples}

aircraft:                                # `atss types` lists the types and families
{fleet}

parking: {{across_tiles: false}}           # whole aircraft teach more than cut ones
# box_margin: 1.1                        # if you draw boxes looser than the aircraft
# splits: {{val: 0.2}}                     # hold out some of the scenes that you have labelled
output:
  tile: 512
  tiles: {tiles}                             # the ground is revisited to reach this many
  image: png                             # or jpg, tif, zarr
  formats: [coco]                        # add yolo, yolo-obb, yolo-seg, yolo-pose, dota, voc or geojson
"""
