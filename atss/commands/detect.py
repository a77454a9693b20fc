"""`atss detect`: the aircraft in some scenes, as labels with scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from atss.errors import AtssError, suggestion
from atss.finding import label_file
from atss.finding.search import search
from atss.labels.label import LabelledImage
from atss.labels.read import Reading
from atss.manifest import Manifest
from atss.models.detector.stored import Detector
from atss.options import SURE, Format
from atss.pipeline.job.scenes import brings_labels, in_command_words, open_scenes
from atss.pipeline.output.label_files import image_label_file
from atss.scenes.raster import Raster
from atss.storage.files import digest, to_json
from atss.storage.kinds import FOUND
from atss.storage.ownership import Claim, check_file, write_file
from atss.storage.stores import StrPath, path_or_url
from atss.workers import Workers

LOWEST_SCORE = 0.02
ONE_FILE = {"coco": ".json", "geojson": ".geojson"}


def _open(scenes: StrPath, gsd: float | None, bands: Sequence[str] | None) -> list[Raster]:
    entry = {"path": scenes, "default_gsd": gsd, "bands": bands}
    entry |= {} if brings_labels(path_or_url(scenes)) else {"labels": "auto"}
    try:
        return [scene.raster for scene in open_scenes(Manifest.parse({"scenes": [entry]}), Reading())]
    except AtssError as error:
        raise AtssError(in_command_words(error)) from error


def _check_format(path: Path, format: str | None) -> None:
    if format is not None and format not in get_args(Format):
        raise AtssError(f"unknown format '{format}'. {suggestion(format, get_args(Format))}")
    if format in ONE_FILE and path.suffix.lower() != ONE_FILE[format]:
        raise AtssError(f"{path}: {format} is one file, whose name must end in {ONE_FILE[format]}")
    if format is None and path.suffix.lower() not in label_file.SUFFIXES:
        raise AtssError(f"{path}: must end in {', '.join(label_file.SUFFIXES)}, or be a folder with --format")
    if format not in (None, *ONE_FILE) and path.suffix.lower() in label_file.SUFFIXES:
        raise AtssError(f"{path}: {format} is a file for each scene, so name a folder")


def _write_folder(claim: Claim, images: Sequence[LabelledImage], classes: Sequence[str], format: str) -> None:
    texts = (image_label_file(image, "", classes, format, scores=True) for image in images)
    files = {f"labels/{Path(name).name}": text.encode() for name, text in texts}
    with claim.held() as (outbox, _):
        outbox.write(files | {"classes.txt": "".join(f"{name}\n" for name in classes).encode()})


def detect(
    scenes: StrPath,
    out: StrPath,
    *,
    model: StrPath | None = None,
    gsd: float | None = None,
    bands: str | Sequence[str] | None = None,
    min_score: float = SURE,
    format: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, int]:
    """Find the aircraft in `scenes`, write them to `out`, and return how many there are of each class.

    `out` is a .json (COCO), .gpkg or .geojson file, or a folder for a `format` that has a file for each scene.
    `model` is the starter if left out. Running it again resumes.
    """
    path, detector = Path(out), Detector.open(model)
    _check_format(path, format)
    if not LOWEST_SCORE <= min_score <= 1:
        raise AtssError(f"--min-score must be from {LOWEST_SCORE} to 1")
    rasters = _open(scenes, gsd, [name.strip() for name in bands.split(",")] if isinstance(bands, str) else bands)
    inputs = [path_or_url(scenes), *(raster.path for raster in rasters), *detector.files]
    claim = None
    if format in (None, *ONE_FILE):
        check_file(path, inputs)
        if reason := label_file.why_not(path.suffix.lower(), rasters):
            raise AtssError(f"{path}: {reason}")
    else:
        if twin := label_file.repeated_name(rasters):
            raise AtssError(f"{path}: each file is named after its scene, and {twin} shares its name. Write .json.")
        identity = digest(to_json([detector.weights_digest, [raster.path for raster in rasters], format]))
        claim = Claim(path, FOUND, identity, inputs[1:], overwrite, afresh=True)
        claim.check()
    with Workers(workers, scheduler) as pool:
        results = search(detector, rasters, min_score, pool, device)
    images = [
        LabelledImage(raster.path, raster.width, raster.height, labels, raster.gsd, scene=raster)
        for raster, labels in zip(rasters, results, strict=True)
    ]
    if claim:
        _write_folder(claim, images, detector.classes, str(format))
    else:
        write_file(path, label_file.found_file(images, detector.classes, path))
    return {name: sum(label.category == name for labels in results for label in labels) for name in detector.classes}
