"""Scores of found labels against a COCO file of the same images."""

from pathlib import Path

import numpy as np

from atss.labels.label import Label, LabelledImage
from atss.labels.read import read_labels
from atss.pipeline.job.label_census import NEAR_DUPLICATE
from atss.reports import scoring
from atss.storage.files import read_json


def found_in(path: Path, images: list[LabelledImage], margin: float = 1) -> list[list[Label]]:
    """Whatever their scores, and with boxes made `margin` times as wide."""
    document = read_json(path)
    names = {image["id"]: Path(image["file_name"]).name for image in document["images"]}
    found: dict[str, list[Label]] = {image.path.name: [] for image in images}
    for one in document["annotations"]:
        label = Label("", tuple(one["bbox"]), score=one["score"], crowd=bool(one["iscrowd"]))
        found[names[one["image_id"]]].append(label)
    return [[one.loosened(margin, image.open().extent) for one in found[image.path.name]] for image in images]


def average_precision(found: Path, truth: Path, margin: float = 1) -> dict[str, float]:
    images = read_labels(truth)
    rows = [[[*one.bbox, one.score, 0] for one in own] for own in found_in(found, images, margin)]
    scores = scoring.score(images, rows, [images[0].labels[0].category])
    return {key: round(scores[key], 1) for key in ("AP", "AP50")}


def _aircraft(labels: list[Label]) -> list[list[Label]]:
    """Some scenes were labelled twice, so an aircraft may have two boxes."""
    groups: list[list[Label]] = []
    for label in labels:
        twin = next((group for group in groups if group[0].overlap(label) >= NEAR_DUPLICATE - 0.2), None)
        groups.append([label]) if twin is None else twin.append(label)
    return groups


def precision_and_recall(found: Path, truth: Path, least: float = 0, margin: float = 1) -> dict[str, float]:
    """At an overlap of 0.5, of the found aircraft that are not doubtful."""
    images, overlaps, said, wanted = read_labels(truth), [], 0, 0
    for image, labels in zip(images, found_in(found, images, margin), strict=True):
        waiting = _aircraft(image.labels)
        wanted += len(waiting)
        for label in (one for one in labels if not one.crowd and one.score >= least):
            said += 1
            own = [max(label.overlap(box) for box in group) for group in waiting]
            if own and max(own) >= 0.5:
                overlaps.append(max(own))
                del waiting[int(np.argmax(own))]
    return {
        "found": said,
        "aircraft": wanted,
        "precision": round(100 * len(overlaps) / max(said, 1), 1),
        "recall": round(100 * len(overlaps) / wanted, 1),
        "overlap": round(float(np.mean(overlaps)), 3),
    }
