"""`atss init`: a commented manifest for a folder of imagery, and what was found in it."""

import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from atss.aircraft.catalogue import catalogue
from atss.errors import AtssError
from atss.labels.classes import ClassesGiven
from atss.labels.formats import VECTOR_SUFFIXES
from atss.labels.matching.discovery import LABEL_FOLDER, has_labels
from atss.labels.read import Reading
from atss.manifest import Manifest
from atss.pipeline.job.fleets import FEWEST_PIXELS
from atss.pipeline.job.label_census import census, census_lines, class_order, doubts
from atss.pipeline.job.scenes import Scene, brings_labels, open_scenes
from atss.pipeline.job.splits import split_scenes
from atss.pipeline.survey.blocks import Tiling, blocks_of
from atss.storage.ownership import check_file, write_file
from atss.storage.stores import StrPath

TILES, TILE = 600, 512
SHORTEST_AIRLINER = 21  # metres
GROUND_PER_AIRCRAFT = 12_000  # square metres; about six on a tile of 512 pixels at 0.5 m


def _find_labels(scenes: Path) -> Path:
    folder = scenes if scenes.is_dir() else scenes.parent
    vectors = [path for path in sorted(folder.glob("*")) if path.suffix.lower() in VECTOR_SUFFIXES]
    beside = [path for path in folder.absolute().parent.glob("*/") if LABEL_FOLDER.fullmatch(path.name)]
    if (folder / "data.yaml").is_file():
        return folder / "data.yaml"
    # A vector file could as well be aprons as aircraft, so it is offered and not assumed.
    if not vectors and (found := [path for path in (folder, *beside) if has_labels(path)]):
        return found[0]
    offer = f" Is it {vectors[0]}?" if vectors else ""
    raise AtssError(
        f"{scenes}: say where the labels of its real aircraft are, with --labels.{offer} If it has none, "
        "give --labels none: an unlabelled aircraft teaches the detector to miss aircraft."
    )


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
    if labels and str(labels).lower() == "none":
        keys["labels"] = "none"
    elif labels or not brings_labels(source):
        keys["labels"] = relative(labels or _find_labels(source))
    return keys | ({"default_gsd": gsd} if gsd else {})


def _open(keys: dict[str, Any], folder: Path, reading: Reading) -> list[Scene]:
    try:
        manifest = Manifest.parse({"scenes": [keys]}, folder=folder)
        scenes = split_scenes(open_scenes(manifest, reading), manifest)[0]
        reading.check_classes()
    except AtssError as error:  # in the words of the command, since there is no manifest yet
        raise AtssError(re.sub(r"^scenes\[0\]\S*: ", "", str(error)).replace("`gsd`", "--gsd")) from error
    if (metres := max(scene.gsd for scene in scenes)) * FEWEST_PIXELS > SHORTEST_AIRLINER:
        raise AtssError(f"{manifest.scenes[0].path}: at {metres:.3g} m per pixel it is too coarse to show aircraft")
    return scenes


def _proposal(scenes: list[Scene]) -> dict[str, Any]:
    """A family that fits a tile, and how many of it on how many tiles."""
    areas = [
        tile.width * tile.height * scene.gsd**2
        for scene in scenes
        if scene.split == "train"
        for block in blocks_of(0, scene.raster.extent, Tiling(TILE))
        for tile in block.tiles
    ]
    area, tiles = np.mean(areas or [0]), max(TILES, len(areas))
    family = "airliner" if area > GROUND_PER_AIRCRAFT else "narrowbody" if area > GROUND_PER_AIRCRAFT / 4 else "light"
    return {
        "family": family,
        "count": max(1, round(tiles * np.clip(area / GROUND_PER_AIRCRAFT, 0.8, 12))),
        "tiles": tiles,
    }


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
    """Write a manifest for `scenes` (a folder, an image or a file of labels) to `out`, and return what was found."""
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
    found = [*_findings(opened), *census_lines(counted), *doubts(counted)]
    category = _aircraft_class(opened)
    examples = {"path": keys["labels"], "images": keys["path"]} if "labels" in keys else {"path": keys["path"]}
    text = TEMPLATE.format(
        found="\n".join(f"#   {' '.join(line.split())}" for line in found),
        scene="\n    ".join(f"{key}: {_yaml(value)}" for key, value in keys.items()),
        classes=f"classes: {_yaml(reading.choice)}" if reading.choice else "# classes: {plane: aircraft}",
        examples=f"examples: {_yaml(examples)}" if category else "# examples: labels.json",
        category=_yaml(category or "aircraft"),
        **_proposal(opened),
    )
    write_file(path, text.encode())
    picture = "../preview.png" if source.resolve() == Path.cwd() else "preview.png"
    return [*found, f"Next: atss preview --manifest {path} -o {picture}"]


TEMPLATE = """\
# `atss init` found:
{found}
seed: 0
scenes:
  - {scene}
    # zones: aprons.geojson              # where aircraft may stand; open pavement otherwise
    # sun: {{azimuth: 140, elevation: 50}} # from metadata, or else the seed
    # bands: [blue, green, red, nir]     # if the colours come out wrong

# The real classes to keep, in order, with their new names. By default, all that are aircraft.
{classes}

# Real aircraft, to measure how loosely you draw boxes. Boxes alone need one model download.
{examples}

aircraft:                                # `atss types` lists the types and families
  - {{type: {family}, class: {category}, count: {count}}}

# splits: {{val: 0.2}}                     # hold out some scenes, which stay real
output:
  tile: 512
  tiles: {tiles}                             # the ground is revisited to reach this many
  image: png                             # or jpg, tif, zarr
  formats: [coco]                        # add yolo, yolo-obb, yolo-seg, yolo-pose, dota, voc or geojson
"""
