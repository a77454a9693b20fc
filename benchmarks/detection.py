"""Finding aircraft.

    python benchmarks/detection.py starter empty shift large
    python benchmarks/detection.py bootstrap     # then: accuracy.py bootstrap

The labels of the Airbus training scenes only score what is found in them.
"""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
import yaml
from common import parser, remembered
from found_quality import average_precision, found_in, precision_and_recall
from speed_scale import one_scene
from timing import cost, empty_cache

import atss
from atss.finding.search import PIECE
from atss.labels.label import LabelledImage
from atss.labels.read import read_labels
from atss.models.detector.stored import Detector
from atss.options import SURE
from atss.pictures import save_picture
from atss.scenes.window import Window

STATED_MARGIN = 1.09  # the yardstick's own figure for the Airbus labels
UNUSABLE = ("all-nodata", "control-points-only", "sar-complex")


def starter(args: argparse.Namespace) -> dict:
    """Or the detector that --model names. Its boxes are brought to each set's margin."""
    results, own = {}, Detector.open(args.model).box_margin
    for name, margin in (("airbus/val.json", STATED_MARGIN), ("nwpu/aircraft.json", 1)):
        truth, found = args.shared / "data" / name, args.work / "found.json"
        atss.detect(truth, found, model=args.model, gsd=0.5, min_score=0.2)
        results[name] = average_precision(found, truth, margin / own)
        results[name] |= precision_and_recall(found, truth, SURE, margin / own)
    return results


def empty(args: argparse.Namespace) -> dict:
    data, results = args.shared / "data", {}
    (args.work / "ucmerced").mkdir(exist_ok=True)
    for path in (data / "ucmerced").rglob("airplane*.tif"):
        shutil.copy(path, args.work / "ucmerced")
    sets = [(data / "airbus/train", 0.5), (data / "nwpu/images", 0.5), (args.work / "ucmerced", 0.3)]
    sets += [(data / "airbus/empty", 0.5)]
    sets += [(path, None) for path in sorted((data / "geotiffs").iterdir()) if path.stem not in UNUSABLE]
    for path, gsd in sets:
        try:
            atss.init(path, args.work / "job.yaml", labels="none", gsd=gsd, overwrite=True)
            results[str(path).rpartition("data/")[2]] = "accepted"
        except atss.AtssError as error:
            results[str(path).rpartition("data/")[2]] = "aircraft seen" if "plainly" in str(error) else str(error)
    return results


def shift(args: argparse.Namespace) -> dict:
    """Mosaics of four validation scenes, as they are and moved by half a window and a few pixels."""
    images, step = read_labels(args.shared / "data/airbus/val.json"), PIECE + 3
    changed = total = 0
    for start in range(0, len(images), 4):
        parts = [image.open().read_rgb(Window(0, 0, image.width, image.height)) for image in images[start : start + 4]]
        mosaic, results = np.vstack([np.hstack(parts[:2]), np.hstack(parts[2:])]), []
        for moved in (0, step):
            save_picture(path := args.work / "mosaic.png", np.pad(mosaic, ((moved, 0), (moved, 0), (0, 0))))
            atss.detect(path, args.work / "found.json", model=args.model, gsd=0.5)
            (labels,) = found_in(args.work / "found.json", [LabelledImage(path, 0, 0)])
            results.append([label.moved(-moved, -moved) for label in labels])
        for own, others in (results, results[::-1]):
            changed += sum(all(label.overlap(other) < 0.5 for other in others) for label in own)
        total += len(results[0])
    return {"found": total, "gained or lost": changed}


def large(args: argparse.Namespace) -> dict:
    """A GeoTIFF of 50,000², or of --share of that area, tiled from training windows with and without aircraft."""
    airbus = args.shared / "data/airbus"
    windows = sorted((airbus / "empty").iterdir()) + sorted((airbus / "few100").iterdir())[::4]
    scene = one_scene(windows, args.share, args.work)["scenes"][0]["path"]
    with empty_cache():
        spent = cost("-m", "atss", "detect", scene, "-o", args.work / "found.gpkg", memory=True)
    return spent._asdict() | {"megapixels a second": 2500 * args.share / spent.seconds}


def bootstrap(args: argparse.Namespace) -> dict:
    airbus, path, out = args.shared / "data/airbus", args.work / "unlabelled.yaml", args.work / "bootstrap"
    atss.init(airbus / "train", path, labels="auto", gsd=0.5, overwrite=True)
    manifest = yaml.safe_load(path.read_text()) | {"box_margin": STATED_MARGIN}
    manifest["scenes"][0]["path"] = airbus / "train"
    started = time.monotonic()
    report = atss.bootstrap(manifest, out, minutes=args.minutes)
    minutes = round((time.monotonic() - started) / 60, 1)
    return precision_and_recall(out / "found.json", airbus / "train.json") | {
        "minutes": minutes,
        "rounds": report["rounds"],
    }


def main() -> None:
    parts = {part.__name__: part for part in (starter, empty, shift, large, bootstrap)}
    options = parser(__doc__)
    options.add_argument("parts", nargs="+", choices=list(parts))
    options.add_argument("--model", type=Path)
    options.add_argument("--minutes", type=float, default=atss.options.BOOTSTRAP_MINUTES)
    options.add_argument("--share", type=float, default=1)
    args = options.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for name in args.parts:
        path = args.work / f"{name}-{Detector.open(args.model).weights_digest}-{args.share}.json"
        print(name, remembered(path, lambda name=name: parts[name](args)), flush=True)


if __name__ == "__main__":
    main()
