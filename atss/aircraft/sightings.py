"""Labelled aircraft with their surroundings, cut the same way whether they are real or synthetic."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from atss.errors import AtssError
from atss.labels.label import Label, LabelledImage
from atss.labels.lineage import scene_key
from atss.labels.masks import rasterise
from atss.labels.read import Reading
from atss.progress import progress
from atss.scenes.window import Window

CONTEXT = 1.15  # times the box's longer side
SMALLEST = 8  # pixels


@dataclass(frozen=True)
class Sighting:
    rgb: np.ndarray
    mask: np.ndarray | None  # of a synthetic aircraft
    label: Label
    file: str
    scene: str  # the same for a scene and for the tiles cut from it
    position: tuple[float, float]  # in that scene
    gsd: float | None


def read_aircraft(reading: Reading, path: Path, images: Path | None = None, *, synthetic: bool) -> list[LabelledImage]:
    """With only the labels of one kind, since a dataset carries its scenes' real aircraft along."""
    found = reading.read(path, images)
    # Another tool's synthetic data has no flag.
    if not synthetic or any(label.synthetic for image in found for label in image.labels):
        found = [replace(image, labels=[one for one in image.labels if one.synthetic == synthetic]) for image in found]
    if not any(image.labels for image in found):
        others = sorted({label.category for image in found for label in image.others})
        hint = f", only {', '.join(others[:5])}. --classes says which classes count." if others else ""
        raise AtssError(f"{path}: has no {'synthetic' if synthetic else 'real'} aircraft{hint}")
    return found


def _window(label: Label) -> Window:
    return Window.square(*label.centre, round(CONTEXT * max(label.bbox[2:])))


def sightings(images: Sequence[LabelledImage], most: int, seed: int) -> list[Sighting]:
    """Up to `most`, drawn from those that are whole and whose square lies in the image: padding would be a tell."""
    usable = [
        (index, label)
        for index, image in enumerate(images)
        for label in image.labels
        if not (label.crowd or label.difficult or label.truncated)
        and label.visible > 0.98
        and (window := _window(label)).width >= SMALLEST
        if window.overlap(Window(0, 0, image.width, image.height)) == window
    ]
    chosen = defaultdict(list)
    for number in np.sort(np.random.default_rng(seed).permutation(len(usable))[:most]):
        chosen[usable[number][0]].append(usable[number][1])
    found = []
    with progress("Cutting crops", len(chosen)) as advance:
        for index, labels in chosen.items():
            image, windows = images[index], [_window(label) for label in labels]
            raster, scene = image.open(), scene_key(image)
            left, top = image.details.get("window", (0, 0))[:2]
            metres = raster.gsd
            for label, window, (pixels, _) in zip(labels, windows, raster.read_many(windows), strict=True):
                mask = rasterise(label.polygons, window) if label.synthetic and label.polygons else None
                rgb, position = raster.stretch.display(pixels), (left + label.centre[0], top + label.centre[1])
                found.append(Sighting(rgb, mask, label, image.path.name, scene, position, metres))
            advance(1)
    return found
