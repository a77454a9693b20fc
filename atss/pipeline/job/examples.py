"""A manifest's examples, less any on held-out scenes."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from atss.aircraft.chips.cut import ChipSet
from atss.aircraft.chips.margin import Margin, measure_margin
from atss.aircraft.chips.real_aircraft import chips_of, read_examples
from atss.errors import AtssError, about
from atss.labels.label import LabelledImage
from atss.manifest import Manifest
from atss.pipeline.job.scenes import Scene
from atss.storage.files import fingerprint

MOST_CALIBRATED = 160  # labels; more take minutes to mask and change the margin by under 1%

log = logging.getLogger(__name__)


class JobExamples:
    """They are masked only if that is needed."""

    def __init__(self, manifest: Manifest, scenes: Sequence[Scene]) -> None:
        self.stated, self.labelled = manifest.examples, None
        if self.stated is None:
            return
        with about("examples"):
            self.labelled = read_examples(self.stated.path, self.stated.images, self.stated.layer)
        if self.labelled is not None:
            # By content, so that a copy of a held-out scene is known too.
            held_out = {fingerprint(scene.raster.path) for scene in scenes if scene.split != "train"}
            rasters = {scene.raster.path.resolve(): scene.raster for scene in scenes}
            kept = [
                replace(image, scene=rasters.get(image.path.resolve()))
                for image in self.labelled
                if fingerprint(image.path) not in held_out
            ]
            if len(kept) < len(self.labelled):
                log.info("%d example images are held-out scenes, and are not used", len(self.labelled) - len(kept))
            self.labelled = kept

    def _cut(self, labelled: list[LabelledImage] | None) -> ChipSet:
        if self.stated is None:
            raise AtssError("`source: cutout` needs `examples`")
        with about("examples"):
            return chips_of(self.stated.path, labelled, self.stated.gsd)

    @cached_property
    def chips(self) -> ChipSet:
        return self._cut(self.labelled)

    def has_class(self, name: str) -> bool:
        return any(label.category == name for image in self.labelled or [] for label in image.labels)

    def margin(self) -> Margin:
        if self.stated is None:
            return Margin(1.0, "default")
        total = sum(len(image.labels) for image in self.labelled or [])
        if total <= MOST_CALIBRATED or "chips" in vars(self):
            return measure_margin(self.chips)
        chosen = iter(np.random.default_rng(0).permutation(total) < MOST_CALIBRATED)
        some = [replace(image, labels=[one for one in image.labels if next(chosen)]) for image in self.labelled or []]
        return measure_margin(self._cut(some))
