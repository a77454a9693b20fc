"""Training a detector on sets of labelled images, and storing it with its card."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from atss.errors import AtssError
from atss.finding.pools import Pool
from atss.labels import lineage
from atss.labels.label import Label, LabelledImage, identity_of
from atss.models.budget import Budget
from atss.models.card import DETECTOR
from atss.models.detector.stored import Detector
from atss.scenes.traces import Trace, seen_by, to_records
from atss.storage.files import digest, to_json
from atss.storage.ownership import Outbox

TYPICAL_PIXELS, SMALL_PIXELS = 36, 12  # along the median aircraft, and along one at the tenth percentile
NEAR_ENOUGH = 1.3  # times the resolution of the model that is fine-tuned, which is then kept

Sets = Sequence[Sequence[LabelledImage]]


def _taught(sets: Sets) -> list[tuple[LabelledImage, Label]]:
    return [(image, label) for images in sets for image in images for label in image.labels if not label.crowd]


def classes_of(sets: Sets, order: Sequence[str] = ()) -> list[str]:
    """A found aircraft's class is a guess, so it counts only where there are no other labels."""
    labels = [label for _, label in _taught(sets)]
    names = {label.category for label in labels if label.score is None} or {label.category for label in labels}
    return [name for name in dict.fromkeys([*order, *sorted(names)]) if name in names]


def with_resolution(images: Sequence[LabelledImage]) -> None:
    """Fill in each image's `gsd`."""
    for image in images:
        if not ("window" in image.details and image.gsd):  # ATSS's own tile, of which there may be very many
            image.gsd = image.open().gsd
        if not image.gsd:
            raise AtssError(f"{image.path} has no georeference: give --gsd in metres per pixel")


def working_gsd(sets: Sets, origin: Detector | None) -> float:
    """The coarsest resolution at which both the usual aircraft and the small ones can be made out."""
    taught = _taught(sets)
    whole = [(image, label) for image, label in taught if label.visible > 0.9] or taught
    small, typical = np.percentile([max(label.bbox[2:]) * (image.gsd or 1) for image, label in whole], (10, 50))
    finest = min(image.gsd or 1 for image, _ in whole)
    gsd = round(max(float(min(typical / TYPICAL_PIXELS, small / SMALL_PIXELS)), finest), 3)
    return origin.gsd if origin and 1 / NEAR_ENOUGH < gsd / origin.gsd < NEAR_ENOUGH else gsd


def _box_margin(sets: Sets) -> float | None:
    """Of the datasets that ATSS made, if they agree. Their real labels are taken to be what it was measured on."""
    records = (lineage.record_of(images[0]) for images in sets if images)
    margins = {record["box_margin"]["value"] for record in records if record}
    return margins.pop() if len(margins) == 1 else None


def seen_in(sets: Sets) -> list[Trace]:
    """A dataset's record speaks for its tiles."""
    return [trace for images in sets for trace in lineage.made_from(images) or lineage.seen_in(images)]


@dataclass(frozen=True)
class Course:
    """All that decides a detector, but for its budget."""

    sets: Sets
    shares: Sequence[float]  # of the views, for each set
    classes: list[str]
    gsd: float
    origin: Detector | None  # None for ImageNet's weights
    seed: int
    is_drawn: bool = False  # whether the ground too was drawn by ATSS, so that it shows the sun and nobody's scene

    @property
    def identity(self) -> str:
        origin = self.origin and self.origin.weights_digest
        data = list(map(identity_of, self.sets))
        return digest(to_json([DETECTOR, data, self.shares, self.classes, self.gsd, origin, self.seed]))

    def pools(self) -> list[Pool]:
        return [Pool(images, self.gsd, self.classes, self.is_drawn) for images in self.sets]

    def _card(self) -> dict[str, Any]:
        taught = [label for _, label in _taught(self.sets)]
        has_shapes = any(one.has_outline and one.keypoints is not None and one.score is None for one in taught)
        seen = [] if self.is_drawn else seen_in(self.sets) + seen_by(self.origin.card() if self.origin else {})
        aircraft = {
            "synthetic": sum(label.synthetic for label in taught),
            "labelled": sum(not label.synthetic and label.score is None for label in taught),
            "found": sum(label.score is not None for label in taught),
        }
        return {
            "classes": self.classes,
            "gsd": self.gsd,
            "box_margin": _box_margin(self.sets),
            "knows_shapes": has_shapes,
            "training": {"seed": self.seed, "images": sum(map(len, self.sets)), "aircraft": aircraft},
            "seen": to_records(seen),
        }

    def teach(self, outbox: Outbox, budget: Budget, device: str) -> None:
        """Train in the outbox's folder, or go on from the checkpoint there."""
        import torch

        from atss.models import checkpoint, training
        from atss.models.detector.network import Network
        from atss.models.detector.trainer import FRESH_RATE, TUNING_RATE, DetectorTrainer
        from atss.models.device import choose_device

        torch.manual_seed(self.seed)
        model, card, pools = Network(len(self.classes)), self._card(), self.pools()
        if self.origin:
            known = self.origin.classes
            model.start_from(
                self.origin.weights(), {n: known.index(c) for n, c in enumerate(self.classes) if c in known}
            )
        else:
            model.start_from_imagenet()
        for pool in pools:
            pool.load()
        rate = TUNING_RATE if self.origin else FRESH_RATE
        trainer = DetectorTrainer(model, pools, self.shares, rate, choose_device(device), self.seed)
        card["training"] |= {"batch": trainer.batches.size} | training.run(trainer, outbox, budget, self.seed)
        with outbox.staged() as folder:
            checkpoint.save_model(folder, DETECTOR, deepcopy(model).half(), card)
