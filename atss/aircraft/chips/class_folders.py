"""Folders of pictures that show one aircraft each, with or without transparency."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from atss.aircraft.chips.cut import CONTEXT, MAX_CROP, Crop
from atss.labels.label import DEFAULT_CLASS, LabelledImage
from atss.pictures import resize, to_uint8
from atss.scenes.look import FULL_RANGE, measure_levels
from atss.scenes.window import Window

APRON_GREY = 120
SPLITS = ("train", "training", "val", "valid", "validation", "test", "testing")


def classes_of(paths: Sequence[Path], folder: Path) -> list[str]:
    """A picture's own folder names its class; with the folders above it too, if two groups use that name."""
    places = [
        tuple(part for part in path.relative_to(folder).parts[:-1] if part.lower() not in SPLITS) for path in paths
    ]
    uses = Counter(place[-1:] for place in set(places))
    return [" ".join(place if uses[place[-1:]] > 1 else place[-1:]) or DEFAULT_CLASS for place in places]


def crops_of_pictures(pictures: Sequence[LabelledImage], folder: Path, nose_up: bool) -> Iterator[Crop]:
    for picture, category in zip(pictures, classes_of([one.path for one in pictures], folder), strict=True):
        raster = picture.open()
        pixels, opaque = raster.read(raster.extent)
        rgb, transparent = raster.stretch.display(pixels), opaque.any() and not opaque.all()
        content = Window(*cv2.boundingRect(opaque.view(np.uint8))) if transparent else raster.extent
        side = math.ceil(max(content[2:]) * (CONTEXT if nose_up else 1))
        left, top = (side - content.width) // 2, (side - content.height) // 2
        padding = ((top, side - content.height - top), (left, side - content.width - left))
        place, kept = content.within(raster.extent), min(side, MAX_CROP)
        square, mask = np.pad(rgb[place], (*padding, (0, 0)), "edge"), None
        if transparent:
            solid = np.pad(opaque[place], padding)
            square = _bleed(square, solid)
            mask = resize(solid.astype(np.float32), kept, kept)
        box = np.array([left, top, left + content.width, top + content.height]) * kept / side
        levels = FULL_RANGE if transparent else measure_levels(rgb, opaque)
        metres = (raster.gsd or math.nan) * side / kept
        yield Crop(category, resize(square, kept, kept), box, metres, levels, mask, boxed=False)


def _bleed(rgb: np.ndarray, solid: np.ndarray) -> np.ndarray:
    """Carry the edge's colour a little way out and then go grey: what lay under the transparency would fringe."""
    sigma = max(1, len(rgb) / 400)
    weight = cv2.GaussianBlur(solid.astype(np.float32), (0, 0), sigma)[..., None]
    spread = cv2.GaussianBlur(rgb * solid[..., None].astype(np.float32), (0, 0), sigma)
    return np.where(solid[..., None], rgb, to_uint8((spread + 0.01 * APRON_GREY) / (weight + 0.01)))
