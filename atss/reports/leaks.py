"""Refusing validation imagery that training has seen."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from atss.errors import AtssError
from atss.labels.label import LabelledImage, fingerprints
from atss.scenes.ground import Ground
from atss.storage.files import RUN, fingerprint, read_json


def _footprint(image: LabelledImage) -> np.ndarray | None:
    """Its corners in longitude and latitude, a pixel in, so that neighbouring tiles do not touch."""
    recorded = "crs" in image.details
    ground = Ground(crs=image.details["crs"], transform=image.details["transform"]) if recorded else image.open().ground
    right, bottom = image.width - 1, image.height - 1
    return ground.to_lonlat(np.array([(1, 1), (right, 1), (right, bottom), (1, bottom)])) if ground.crs else None


def refuse_leaks(validation: Sequence[LabelledImage], training: Sequence[LabelledImage], dataset: Path) -> None:
    """By content, by the scene that a tile was cut from, and by place on the map."""
    seen, scenes = set(fingerprints(training)), {image.details.get("scene") for image in training} - {None}
    if (dataset / RUN).is_file():  # its backgrounds, its examples, and what its models learnt from
        seen |= set(read_json(dataset / RUN).get("sources", []))
    for image in validation:
        if fingerprint(image.path) in seen or image.details.get("scene") in scenes:
            raise AtssError(f"--val: {image.path} was used in training, as real data, as ground or as an example")
    if mapped := [(image, corners) for image in validation if (corners := _footprint(image)) is not None]:
        import shapely

        used = [(image, corners) for image in training if (corners := _footprint(image)) is not None]
        tree = shapely.STRtree([shapely.Polygon(corners) for _, corners in used])
        for image, corners in mapped:
            for index in tree.query(shapely.Polygon(corners), "intersects"):
                raise AtssError(
                    f"--val: {image.path} shows the same ground as {used[index][0].path}, which is used in training"
                )
