"""Labels that are only a point. SAM gives each its box."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from atss.labels import keypoints
from atss.labels.label import Label
from atss.labels.masks import trace
from atss.models import segment
from atss.scenes.raster import Raster
from atss.scenes.window import Window

VIEWS = (130, 45)  # metres across what SAM is shown: for the largest aircraft, and then for a small one
UNKNOWN_GSD = 0.5
MOST_FILLED = 0.75  # of its convex hull, by an aircraft; a fuselage, a wing or a slab of ground is more solid
NARROWEST = 0.55  # width over length; a narrower mask has lost its wings
MOST_OFF_CENTRE = 0.2  # of its size, from the point; further off, it has taken in a jet bridge or a neighbour
FEWEST_PIXELS = 20
IGNORED_METRES = 60  # across the region to ignore where no aircraft is made out


def is_keypoint(point: Label) -> bool:
    return keypoints.index_of(point.category) is not None


def onto_boxes(points: Sequence[Label], labels: list[Label]) -> list[Label]:
    """The points that are aircraft of their own. One called `nose`, `tail` or a wing joins the label around it."""
    alone = []
    for point in points:
        around = [index for index, label in enumerate(labels) if label.window.grown(2).holds(*point.centre)]
        part = keypoints.index_of(point.category)
        if around and part is not None:
            index = min(around, key=lambda index: np.hypot(*np.subtract(labels[index].centre, point.centre)))
            marked = labels[index].keypoints
            marked = np.zeros((4, 3)) if marked is None else marked.copy()
            marked[part] = (*point.centre, 2)
            labels[index] = replace(labels[index], keypoints=marked)
        else:
            alone.append(point)
    return alone


def _aircraft_among(masks: np.ndarray) -> np.ndarray | None:
    """The first of SAM's guesses, which come surest first, that is whole and has an aircraft's outline."""
    for mask in masks:
        count, parts, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        if count < 2:
            continue
        largest = 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()
        x, y, width, height, area = statistics[largest]
        solid, middle = parts == largest, len(mask) / 2
        if area < FEWEST_PIXELS or min(x, y) < 2 or max(x + width, y + height) > len(mask) - 2:
            continue
        pixels = cv2.findNonZero(solid.view(np.uint8))
        sides = cv2.minAreaRect(pixels)[1]
        is_hollow = area < MOST_FILLED * cv2.contourArea(cv2.convexHull(pixels))
        off_centre = max(abs(x + width / 2 - middle), abs(y + height / 2 - middle)) / max(width, height)
        if is_hollow and min(sides) >= NARROWEST * max(sides) and off_centre <= MOST_OFF_CENTRE:
            return solid
    return None


def with_boxes(points: Sequence[Label], raster: Raster, device: str) -> list[Label]:
    """Where no aircraft is made out, the point becomes a region to ignore."""
    gsd = raster.gsd or UNKNOWN_GSD
    found: dict[int, Label] = {}
    for metres in VIEWS:
        waiting = [index for index in range(len(points)) if index not in found]
        windows = [Window.square(*points[index].centre, max(round(metres / gsd), 32)) for index in waiting]
        crops = [raster.stretch.display(pixels) for pixels, _ in raster.read_many(windows)] if windows else []
        for index, window, masks in zip(waiting, windows, segment.guesses(crops, device), strict=True):
            if (mask := _aircraft_among(masks)) is not None:
                polygons = trace(mask, window.x, window.y)
                box = Label.around("", np.concatenate(polygons).astype(float)).bbox
                found[index] = replace(points[index], bbox=box, is_point=False)
    side = IGNORED_METRES / gsd
    unsure = (
        replace(one, bbox=(one.bbox[0] - side / 2, one.bbox[1] - side / 2, side, side), is_point=False, crowd=True)
        for one in points
    )
    return [found.get(index, region) for index, region in enumerate(unsure)]
