"""A detector's boxes on validation scenes, their COCO scores, and pictures of its mistakes."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from atss.labels.draw import cards_of
from atss.labels.label import Label, LabelledImage

CONFIDENT, MATCHED, SHOWN = 0.3, 0.5, 8
Detections = Sequence[Sequence[Sequence[float]]]  # for each image, rows of x, y, width, height, score and class


def _coco(images: int, classes: int, annotations: list[dict[str, Any]]) -> COCO:
    found = COCO()
    numbered = [
        {"id": n, "area": entry["bbox"][2] * entry["bbox"][3], "iscrowd": 0} | entry
        for n, entry in enumerate(annotations, 1)
    ]
    found.dataset = {
        "images": [{"id": n} for n in range(images)],
        "categories": [{"id": n} for n in range(classes)],
        "annotations": numbered,
    }
    found.createIndex()
    return found


def score(images: Sequence[LabelledImage], detections: Detections, classes: Sequence[str]) -> dict[str, Any]:
    truth = [
        {
            "image_id": number,
            "category_id": classes.index(label.category),
            "bbox": list(label.bbox),
            "iscrowd": int(label.crowd or label.difficult),
        }
        for number, image in enumerate(images)
        for label in image.labels
    ]
    found = [
        {"image_id": number, "category_id": int(row[5]), "bbox": list(row[:4]), "score": row[4]}
        for number, rows in enumerate(detections)
        for row in rows
    ]
    with contextlib.redirect_stdout(None):
        result = COCOeval(*(_coco(len(images), len(classes), entries) for entries in (truth, found)), "bbox")
        # COCO's limit of 100 would cut an airport short.
        result.params.maxDets = [max(100, 2 * max(len(image.labels) for image in images))]
        result.params.areaRng, result.params.areaRngLbl = [[0, 1e12]], ["all"]
        result.evaluate()
        result.accumulate()
    precision = 100 * result.eval["precision"][..., 0, 0]  # overlap, recall, class
    present = precision[0, 0] >= 0
    by_class = {name: float(precision[..., index].mean()) for index, name in enumerate(classes) if present[index]}
    return {
        "AP": float(precision[..., present].mean()),
        "AP50": float(precision[0][:, present].mean()),
        "classes": by_class,
    }


def mistakes(images: Sequence[LabelledImage], detections: Detections, classes: Sequence[str]) -> dict[str, Any]:
    missed, false = [], []
    for image, rows in zip(images, detections, strict=True):
        sure = [
            Label(classes[int(row[5])], (row[0], row[1], row[2], row[3]), synthetic=True)
            for row in rows
            if row[4] >= CONFIDENT
        ]
        hits = np.zeros((len(sure), len(image.labels)), bool)
        if hits.size:
            overlaps = rle.iou(
                *(np.array([one.bbox for one in group]) for group in (sure, image.labels)), [0] * len(image.labels)
            )
            hits = (overlaps >= MATCHED) & [[one.category == other.category for other in image.labels] for one in sure]
        missed += [
            (image, label, "missed")
            for label, hit in zip(image.labels, hits.sum(0), strict=True)
            if not (hit or label.crowd or label.difficult)
        ]
        false += [(image, label, "false") for label, hit in zip(sure, hits.sum(1), strict=True) if not hit]
    cards = []
    for image, label, kind in (one for group in (missed, false) for one in group[:: len(group) // SHOWN or 1][:SHOWN]):
        cards.append({"rgb": cards_of(image.open(), [label], 168)[0], "caption": f"{kind}: {image.path.name}"})
    return {"missed_count": len(missed), "false_count": len(false), "cards": cards}
