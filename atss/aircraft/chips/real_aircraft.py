"""Real aircraft from whatever the user has: labels, folders of pictures or a chip store."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from atss.aircraft.chips import chip_store
from atss.aircraft.chips.class_folders import crops_of_pictures
from atss.aircraft.chips.cut import ChipSet, crops_of, cut_chips
from atss.errors import AtssError
from atss.labels import lineage
from atss.labels.label import LabelledImage, identity_of, with_fallback_gsd
from atss.labels.matching.discovery import has_labels
from atss.labels.read import Reading, read_labels
from atss.scenes.raster import images_in
from atss.scenes.traces import Trace
from atss.storage.files import digest, to_json
from atss.storage.listing import stamps

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RealAircraft:
    path: Path
    form: Literal["labels", "pictures", "store"]
    images: list[LabelledImage]  # a store has none, and pictures have no labels

    @cached_property
    def seen(self) -> list[Trace]:
        return chip_store.seen(self.path) if self.form == "store" else lineage.seen_in(self.images)

    @property
    def files(self) -> list[Path]:
        return [self.path, *(image.path for image in self.images)]

    @property
    def identity(self) -> str:
        if self.form == "store":
            return digest(to_json(stamps(self.path)))
        # A picture's folders name its class.
        places = [image.path.relative_to(self.path) for image in self.images] if self.form == "pictures" else []
        return digest(to_json([identity_of(self.images), places]))

    def without(self, held_out: Sequence[Trace]) -> RealAircraft:
        """Less the images that show those scenes. What cannot be left out is refused."""
        kept = replace(self, images=lineage.without(self.images, held_out))
        if dropped := len(self.images) - len(kept.images):
            log.info("%d of the images in %s show held-out scenes, and are not used", dropped, self.path)
        if held_out:
            lineage.refuse_seen(held_out, kept.seen, str(self.path), "Give the labels that it was made from instead.")
        return kept

    def chips(self, device: str = "auto", nose_up: bool = True) -> ChipSet:
        """`device` is for SAM, if there are boxes to mask."""
        if self.form == "store":
            found = chip_store.load(self.path)
            if found.nose_up != nose_up:
                raise AtssError(
                    f"{self.path}: holds chips made {'without' if found.nose_up else 'with'} --preset paper"
                )
            return found
        found = ChipSet(nose_up=nose_up, seen=self.seen)
        if self.form == "pictures":
            return cut_chips(crops_of_pictures(self.images, self.path, nose_up), len(self.images), found, device)
        total = sum(len(image.labels) for image in self.images)
        return cut_chips(crops_of(self.images, found.rejected), total, found, device)


def read_real_aircraft(
    path: Path,
    images: Path | None = None,
    layer: str | None = None,
    gsd: float | None = None,
    reading: Reading | None = None,
) -> RealAircraft:
    """`gsd` is for images that do not say their resolution."""
    if chip_store.is_store(path):
        return RealAircraft(path, "store", [])
    if not path.is_dir() or has_labels(path):
        labelled = (reading.read if reading else read_labels)(path, images, layer=layer)
        return RealAircraft(path, "labels", with_fallback_gsd(labelled, gsd))
    if not (pictures := images_in(path)):
        raise AtssError(f"{path}: holds no labels and no pictures")
    return RealAircraft(path, "pictures", [LabelledImage(picture, 0, 0, gsd=gsd) for picture in pictures])
