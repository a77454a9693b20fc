"""A domain-gap report on 3,000 crops a side, against its own feature extraction, and then again from the cache."""

import argparse
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from timing import cost

import atss
from atss.storage.files import read_json, write_json


def _merged(paths: list[Path]) -> dict:
    """No one set of labels has 3,000 aircraft."""
    images, annotations = [], []
    for number, path in enumerate(paths):
        part = read_json(path)
        for image in part["images"]:
            images.append(image | {"id": f"{number}-{image['id']}", "file_name": path.parent / image["file_name"]})
        annotations += [
            one | {"image_id": f"{number}-{one['image_id']}", "category_id": 1} for one in part["annotations"]
        ]
    return {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "aircraft"}]}


def report(args: argparse.Namespace, work: Path) -> Iterator[str]:
    shutil.rmtree(work, ignore_errors=True)
    data, os.environ["ATSS_CACHE"] = args.shared.absolute() / "data", str(work / "cache")
    write_json(
        work / "real.json", _merged([data / "airbus/train.json", data / "airbus/val.json", data / "nwpu/aircraft.json"])
    )
    aircraft = [{"type": "airliner", "class": "aircraft", "count": 3600}]
    manifest = {"scenes": [{"path": data / "airbus/empty.json"}], "aircraft": aircraft, "output": {"tiles": 600}}
    atss.generate(manifest, work / "dataset")
    for run in ("first", "second"):
        inputs = ("--synthetic", work / "dataset", "--real", work / "real.json")
        seconds = cost("-m", "atss", "domain-gap", "report", *inputs, "-o", work / run).seconds
        record = read_json(work / run / "report.json")
        yield f"{run} report on {record['crops']}: {seconds:.1f} s, of which features {record['seconds']['features']} s"
