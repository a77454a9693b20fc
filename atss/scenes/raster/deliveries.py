"""Imagery as vendors deliver it: one scene in many files, with its sun in the metadata, among thumbnails."""

import logging
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from atss.errors import AtssError
from atss.scenes.raster import IMAGE_SUFFIXES
from atss.storage.files import read_json, read_text
from atss.storage.stores import is_url, path_or_url

DIMAP = re.compile(r"DIM_.*\.XML", re.IGNORECASE)
THUMBNAIL = re.compile(
    r"(.*[-_.])?(browse|preview|icon|layout|logo|thumb|thumbnail|quicklook)([-_.].*)?\.(jpe?g|png)", re.IGNORECASE
)
QUALITY_MASK = re.compile(r".*_udm2?(_clip)?\.tif", re.IGNORECASE)  # Planet's
FULL_DEPTH = (".tif", ".tiff", ".jp2", ".til", ".xml")
MAXAR_BANDS = {"R": "red", "G": "green", "B": "blue", "N": "nir", "N2": "nir2", "C": "coastal",
               "Y": "yellow", "RE": "rededge", "P": "pan"}  # fmt: skip
LARGEST_ITEM = 2**20  # bytes

log = logging.getLogger(__name__)


class Delivered(NamedTuple):
    path: Path  # what GDAL opens
    sun: tuple[float, float] | None = None  # azimuth and elevation
    time: datetime | None = None
    bands: tuple[str, ...] | None = None
    parts: tuple[Path, ...] = ()  # images that belong to it, and are no scenes of their own


def _sun(azimuth: Any, elevation: Any) -> tuple[float, float] | None:
    return None if azimuth is None or elevation is None else (float(azimuth) % 360, float(elevation))


def _maxar(path: Path, metadata: Path | None) -> Delivered:
    tiles = re.findall(r'filename\s*=\s*"([^"]+)"', read_text(path)) if path.suffix.lower() == ".til" else []
    text = read_text(metadata) if metadata else ""
    angles = (re.search(rf"\b(?:meanSun|sun){name}\s*=\s*([-+.\deE]+)", text) for name in ("Az", "El"))
    bands = tuple(MAXAR_BANDS.get(code, code.lower()) for code in re.findall(r"BEGIN_GROUP\s*=\s*BAND_(\w+)", text))
    return Delivered(
        path,
        _sun(*(found and found[1] for found in angles)),
        None,
        bands or None,
        tuple(path.parent / name for name in tiles),
    )


def _pleiades(path: Path) -> Delivered:
    root = ElementTree.fromstring(path.read_bytes())
    places = root.findall(".//Located_Geometric_Values/Solar_Incidences")  # top, centre and bottom
    sun = _sun(*map(places[len(places) // 2].findtext, ("SUN_AZIMUTH", "SUN_ELEVATION"))) if places else None
    return Delivered(path, sun, parts=tuple(path.parent / one.attrib["href"] for one in root.iter("DATA_FILE_PATH")))


def is_stac_item(path: Path) -> bool:
    if path.suffix.lower() != ".json" or not path.is_file() or path.stat().st_size > LARGEST_ITEM:
        return False
    content = path.read_bytes()
    return b'"stac_version"' in content and re.search(rb'"type"\s*:\s*"Feature"', content) is not None


def _stac(path: Path) -> Delivered:
    item = read_json(path)
    images, scenes = {}, []
    for name, asset in item["assets"].items():
        if asset["href"].lower().endswith(IMAGE_SUFFIXES):
            images[name] = path_or_url(asset["href"]) if is_url(asset["href"]) else path.parent / asset["href"]
            kinds = {name.lower(), *asset.get("roles", ())}
            if kinds.isdisjoint(("thumbnail", "overview", "preview", "metadata", "data-mask", "cloud", "udm", "udm2")):
                scenes.append(("visual" in kinds, name))
    best = [name for is_visual, name in scenes if is_visual] or [name for _, name in scenes]
    if len(best) != 1:
        raise AtssError(f"{path}: has no one `visual` image among its assets {sorted(images)}. Name the image itself.")
    facts = item.get("properties", {})
    time = datetime.fromisoformat(facts["datetime"]) if facts.get("datetime") else None
    sun = _sun(facts.get("view:sun_azimuth"), facts.get("view:sun_elevation"))
    return Delivered(images[best[0]], sun, time, parts=tuple(images.values()))


def _described(path: Path, metadata: dict[tuple[Path, str], Path]) -> Delivered | None:
    """None for a plain image, and for a file that is no image."""
    try:
        if DIMAP.fullmatch(path.name):
            return _pleiades(path)
        if is_stac_item(path):
            return _stac(path)
        own = metadata.get((path.parent, re.sub(r"_R\d+C\d+", "", path.stem)))
        if path.suffix.lower() == ".til" or (own and path.suffix.lower() in IMAGE_SUFFIXES):
            return _maxar(path, own)
    except (KeyError, TypeError, ValueError, AttributeError, ElementTree.ParseError) as error:
        raise AtssError(f"{path}: its metadata cannot be read ({type(error).__name__}: {error})") from error
    return None


def scenes_among(files: Sequence[Path], beside: Sequence[Path]) -> list[Delivered]:
    """`beside` are the files around them, where their metadata may be."""
    metadata = {(path.parent, path.stem): path for path in beside if path.suffix.lower() == ".imd"}
    described = {path: _described(path, metadata) for path in files}
    parts = {part for one in described.values() if one for part in one.parts}
    scenes = [
        one or Delivered(path)
        for path, one in described.items()
        if path not in parts and (one or path.suffix.lower() in IMAGE_SUFFIXES)
    ]
    if not any(
        scene.path.suffix.lower() in FULL_DEPTH and not QUALITY_MASK.fullmatch(scene.path.name) for scene in scenes
    ):
        return scenes  # then a picture called preview.png is all there is
    extras = {
        scene.path
        for scene in scenes
        if THUMBNAIL.fullmatch(scene.path.name) or QUALITY_MASK.fullmatch(scene.path.name)
    }
    if extras:
        log.info("%d thumbnails and masks, such as %s, are not scenes", len(extras), min(extras).name)
    return [scene for scene in scenes if scene.path not in extras]


def one_scene(path: Path) -> Delivered:
    """For a file that was named by itself, whatever it is called."""
    stem = re.sub(r"_R\d+C\d+", "", path.stem)
    sidecars = (path.with_name(stem + suffix) for suffix in (".IMD", ".imd"))
    sidecar = next(filter(Path.is_file, sidecars), None)
    return _described(path, {(path.parent, stem): sidecar} if sidecar else {}) or Delivered(path)
