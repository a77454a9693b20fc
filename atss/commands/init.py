"""`atss init`: a commented manifest for a folder of imagery, and what was found in it."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import numpy as np

from atss.aircraft.catalogue import catalogue
from atss.errors import AtssError
from atss.labels.read import VECTOR_SUFFIXES, has_labels
from atss.manifest import Manifest
from atss.pipeline.job.fleets import FEWEST_PIXELS
from atss.pipeline.job.scenes import Scene, open_scenes
from atss.pipeline.survey.blocks import Tiling, blocks_of
from atss.storage.ownership import check_file, write_file
from atss.storage.stores import StrPath

TILES, TILE = 600, 512
GROUND_PER_AIRCRAFT = 12_000  # square metres; about six on a tile of 512 pixels at 0.5 m


def _find_labels(scenes: Path) -> Path:
    folder = scenes if scenes.is_dir() else scenes.parent
    vectors = [path for path in sorted(folder.glob("*")) if path.suffix.lower() in VECTOR_SUFFIXES]
    beside = [path for path in folder.absolute().parent.glob("*/") if path.name.lower() in ("labels", "annotations")]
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
    classes = Counter(label.category for scene in scenes for label in scene.labels)
    listed = ", ".join(f"{count} {name!r}" for name, count in classes.most_common())
    return [*found, f"Real labels: {listed or 'none'}"]


def _between(low: float, high: float, style: str) -> str:
    return " to ".join(dict.fromkeys((format(low, style), format(high, style))))


def _aircraft_class(scenes: list[Scene]) -> str | None:
    """Of the real labels: the commonest whose name says aircraft, or else the commonest."""
    classes = [name for name, _ in Counter(label.category for scene in scenes for label in scene.labels).most_common()]
    return min(classes, key=lambda name: not any(word in name.lower() for word in ("aircraft", "plane")), default=None)


def init(
    scenes: StrPath, out: StrPath, *, labels: StrPath | None = None, gsd: float | None = None, overwrite: bool = False
) -> list[str]:
    """Write a manifest for `scenes` (a folder, an image or a COCO file) to `out`, and return what was found."""
    source, path = Path(scenes), Path(out)
    check_file(path, [source, Path(labels)] if labels else [source])
    if path.exists() and not overwrite:
        raise AtssError(f"{path}: exists already. Choose another name, or add --overwrite.")
    if not source.exists():
        raise AtssError(f"{source}: no such file or folder")

    def relative(other: StrPath) -> str:
        return Path(os.path.relpath(other, path.parent)).as_posix()

    entry: dict[str, str | float] = {"path": relative(source)}
    if labels or source.suffix.lower() != ".json":
        entry["labels"] = (
            "none" if labels and str(labels).lower() == "none" else relative(labels or _find_labels(source))
        )
    entry |= {"default_gsd": gsd} if gsd else {}
    try:
        opened = open_scenes(Manifest.parse({"scenes": [entry]}, folder=path.parent))
    except AtssError as error:  # in the words of the command, since there is no manifest yet
        raise AtssError(re.sub(r"^scenes\[0\]\S*: ", "", str(error)).replace("`gsd`", "--gsd")) from error
    if gsd and all(
        scene.raster.ground.gsd == gsd for scene in opened
    ):  # none says otherwise, so the plainer key will do
        entry["gsd"] = entry.pop("default_gsd")
    metres, category = max(scene.gsd for scene in opened), _aircraft_class(opened)
    if metres * FEWEST_PIXELS > 21:
        raise AtssError(f"{source}: at {metres:.3g} m per pixel it is too coarse to show aircraft")
    tiles = [
        (scene, tile)
        for scene in opened
        for block in blocks_of(0, scene.raster.extent, Tiling(TILE))
        for tile in block.tiles
    ]
    area = np.mean([tile.width * tile.height * scene.gsd**2 for scene, tile in tiles])
    count = max(TILES, len(tiles)) * np.clip(area / GROUND_PER_AIRCRAFT, 0.8, 12)
    # JSON strings are YAML strings, whatever a name holds.
    keys = "\n    ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items())
    examples = {"path": entry.get("labels", entry["path"])} | ({"images": entry["path"]} if "labels" in entry else {})
    found = _findings(opened)
    text = TEMPLATE.format(
        found="\n".join(f"#   {line}" for line in found),
        scene=keys,
        examples=("" if category else "# ")
        + f"examples: {json.dumps(examples if category else 'labels.json', ensure_ascii=False)}",
        family="airliner" if area > GROUND_PER_AIRCRAFT else "narrowbody" if area > 3000 else "light",
        category=json.dumps(category or "aircraft", ensure_ascii=False),
        count=max(1, round(count)),
        tiles=max(TILES, len(tiles)),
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
    # sun: {{azimuth: 140, elevation: 50}} # drawn from the seed otherwise
    # bands: [blue, green, red, nir]     # if the colours come out wrong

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
