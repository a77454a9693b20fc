"""A manifest's examples, less any on held-out scenes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from atss.aircraft.chips.cut import ChipSet
from atss.aircraft.chips.margin import Margin, measure_margin
from atss.aircraft.chips.real_aircraft import RealAircraft, read_real_aircraft
from atss.errors import AtssError, about
from atss.labels.label import LabelledImage
from atss.labels.read import Reading
from atss.manifest import Manifest
from atss.pipeline.job.scenes import Scene
from atss.scenes.raster import open_raster
from atss.scenes.traces import Trace

MOST_CALIBRATED = 160  # labels; more take minutes to mask and change the margin by under 1%


def _found_in(scenes: Sequence[Scene]) -> RealAircraft | None:
    """The aircraft of the scenes in which some were found."""
    images = [
        LabelledImage(scene.raster.path, scene.raster.width, scene.raster.height, scene.labels, scene=scene.raster)
        for scene in scenes
        if scene.has_found and scene.labels
    ]
    return RealAircraft(images[0].path, "labels", images) if images else None


class JobExamples:
    """They are masked only if that is needed."""

    def __init__(self, manifest: Manifest, scenes: Sequence[Scene], held_out: Sequence[Trace], device: str) -> None:
        self.device = device
        self.classes_met: set[str] = set()
        self.real: RealAircraft | None = None
        if (stated := manifest.examples) is None:
            self.real = _found_in(scenes)
            return
        with about("examples"):
            reading = Reading(manifest.classes, device)
            real = read_real_aircraft(stated.path, stated.images, stated.layer, reading=reading)
            self.classes_met = reading.ledger.met
            if all(stated.path not in (entry.path, entry.labels and entry.labels.path) for entry in manifest.scenes):
                reading.ledger.tell()
            rasters = {scene.raster.path.resolve(): scene.raster for scene in scenes}
            for image in real.images:
                image.scene = rasters.get(image.path.resolve())
                if stated.gsd and not image.scene:  # like a scene's `gsd`, it overrides the file's own
                    image.scene = open_raster(image.path, gsd=stated.gsd)
            self.real = real.without(held_out)

    @property
    def _images(self) -> list[LabelledImage]:
        return self.real.images if self.real else []

    def _cut(self, real: RealAircraft | None) -> ChipSet:
        if real is None:
            raise AtssError("`source: cutout` needs `examples`, or scenes in which `labels: auto` finds aircraft")
        with about("examples"):
            return real.chips(self.device)

    @cached_property
    def chips(self) -> ChipSet:
        return self._cut(self.real)

    def has_class(self, name: str) -> bool:
        return any(label.category == name for image in self._images for label in image.labels)

    def margin(self) -> Margin:
        """Only a person's boxes say how loosely that person draws."""
        drawn = [replace(image, labels=[one for one in image.labels if one.score is None]) for image in self._images]
        total, found_too = sum(len(image.labels) for image in drawn), sum(len(image.labels) for image in self._images)
        if self.real is None or (found_too and not total):
            return Margin(1.0, "default")
        if total == found_too and (total <= MOST_CALIBRATED or "chips" in vars(self)):
            return measure_margin(self.chips)
        chosen = iter(np.random.default_rng(0).permutation(total) < MOST_CALIBRATED)
        some = [replace(image, labels=[one for one in image.labels if next(chosen)]) for image in drawn]
        return measure_margin(self._cut(replace(self.real, images=some)))
