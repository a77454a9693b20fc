"""From what a file says of an image to that image's labels: in its pixels, checked, and of the classes wanted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from atss.errors import AtssError
from atss.labels import points
from atss.labels.classes import Choice, is_area, renamed
from atss.labels.formats.entry import Entry
from atss.labels.label import DOUBTFUL_CLASS, Label, LabelledImage
from atss.labels.ledger import Ledger
from atss.labels.matching.pairing import Said
from atss.options import DOUBTFUL, SURE
from atss.scenes.raster import orientation_of
from atss.scenes.raster.orientation import Orientation
from atss.scenes.window import Window

REPEATED = "a repeat of labels that are kept"
SAME_BOX = 0.8  # intersection over union of one label in two formats


def _in_pixels(said: Said, path: Path, shown: Orientation) -> list[tuple[str, Label]]:
    entry, (width, height) = said.entry, shown.size
    if entry.in_shares:
        matrix = np.array([(width, 0, 0), (0, height, 0)], float)
    elif entry.size in (None, shown.size):
        return entry.labels
    elif entry.size == shown.stored_size:  # by a tool that ignored the EXIF tag
        matrix = shown.matrix
    else:
        drawn_on = "×".join(map(str, entry.size or ()))
        raise AtssError(
            f"{path} is {width}×{height}, but its labels in {said.file.path} were drawn on {drawn_on}. Was it resized?"
        )
    return [(where, label.mapped(matrix)) for where, label in entry.labels]


def _fault_in(label: Label, extent: Window) -> str | None:
    shapes = (
        label.bbox,
        *label.polygons,
        () if label.obb is None else label.obb,
        () if label.keypoints is None else label.keypoints,
    )
    if not all(np.isfinite(shape).all() for shape in shapes):
        return "a number is not finite"
    if label.is_point:
        return None if extent.holds(*label.centre) else "it lies outside its image"
    if min(label.bbox[2:]) <= 0:
        return "it has no area"
    return None if label.window.overlap(extent) else "it lies outside its image"


def _agree(first: Sequence[Label], second: Sequence[Label]) -> bool:
    def covered(some: Sequence[Label], others: Sequence[Label]) -> bool:
        return all(any(one.bbox == other.bbox or one.overlap(other) >= SAME_BOX for other in others) for one in some)

    return len(first) == len(second) and covered(first, second) and covered(second, first)


@dataclass
class Settler:
    choice: Choice | None
    device: str
    ledger: Ledger
    faults: list[str] = field(default_factory=list)  # all that it has met

    def _one_set(
        self, path: Path, claims: Sequence[Said], shown: Orientation
    ) -> tuple[list[tuple[str, Label]], list[str]]:
        """The labels and the faults of an image, each with its place. Two files may repeat each other, and no more."""
        by_file: dict[Path, list[tuple[str, Label]]] = {}
        faults = []
        for said in claims:
            file = said.file.path
            own = [(f"{file}: {where}", label) for where, label in _in_pixels(said, path, shown)]
            # Layers on the map add up, as do two mentions of one image in one file.
            earlier = by_file.setdefault(file if said.name else path, [])
            known = {(label.category, label.bbox) for _, label in earlier}
            fresh = [(where, label) for where, label in own if (label.category, label.bbox) not in known]
            if len(fresh) < len(own):
                self.ledger.set_aside(REPEATED, str(file), len(own) - len(fresh), is_fault=False)
            earlier += fresh
            faults += [f"{file}: {where}: {why}" for where, why in said.entry.faults]
        (first, labels), *others = by_file.items()
        if len({said.name for said in claims if said.file.path == first}) > 1:
            raise AtssError(f"{first}: both '{claims[0].name}' and '{claims[-1].name}' could be {path}")
        for other, repeated in others:
            if not _agree([label for _, label in labels], [label for _, label in repeated]):
                raise AtssError(
                    f"{first} and {other} are two different sets of labels for {path}. Name the folder of one."
                )
            self.ledger.set_aside(REPEATED, str(other), len(repeated), is_fault=False)
        return labels, faults

    def settle(self, image: LabelledImage, claims: Sequence[Said]) -> bool:
        """Fill in `image`, and say whether it may be used: not if all that was said of it is unreadable."""
        shown = self._orientation(image, claims)
        image.width, image.height = shown.size
        if not claims:
            return True
        labels, faults = self._one_set(image.path, claims, shown)
        image.gsd = next((said.entry.gsd for said in claims if said.entry.gsd), None)
        image.details = claims[0].entry.details
        sound = []
        for where, label in labels:
            if not (fault := _fault_in(label, Window(0, 0, *shown.size))):
                sound.append((where, label))
            elif renamed(label.category, self.choice):
                faults.append(f"{where}: {fault}")
            else:
                self.ledger.set_aside("unreadable", f"{where}: {fault}")
        self.faults += faults
        for fault in faults:
            self.ledger.set_aside("unreadable", fault)
        self._sort_by_class(image, sound)
        if faults and not image.labels:
            self.ledger.set_aside("an image none of whose labels could be read", str(image.path))
            return False
        return True

    def _orientation(self, image: LabelledImage, claims: Sequence[Said]) -> Orientation:
        if image.scene:
            return image.scene.orientation
        entry = claims[0].entry if claims else Entry()
        if entry.size and "window" in entry.details:  # ATSS's own tile, of which there may be very many
            return Orientation(1, entry.size)
        return orientation_of(image.path)

    def _sort_by_class(self, image: LabelledImage, labels: Sequence[tuple[str, Label]]) -> None:
        kept = []
        for where, label in labels:
            if label.category == DOUBTFUL_CLASS:
                kept.append(replace(label, crowd=True, score=label.score or DOUBTFUL))
                continue
            if label.score is not None and label.score < DOUBTFUL:
                self.ledger.set_aside(f"found with a score under {DOUBTFUL}", where.rpartition(": ")[0], is_fault=False)
                continue
            if label.score is not None and label.score < SURE:
                label = replace(label, crowd=True)
            name = renamed(label.category, self.choice) or (label.category if label.synthetic else None)
            if name or (label.is_point and points.is_keypoint(label)):
                kept.append(label if name in (None, label.category) else replace(label, category=name))
                continue
            why = "is not among `classes`" if self.choice else "is not an aircraft"
            self.ledger.set_aside(f"'{label.category}' {why}", where.rpartition(": ")[0], is_fault=False)
            if not (is_area(label.category) or label.is_point):
                image.others.append(label)
        image.labels = [label for label in kept if not label.is_point]
        alone = points.onto_boxes([label for label in kept if label.is_point], image.labels)
        for point in filter(points.is_keypoint, alone):
            self.ledger.set_aside("a keypoint on no aircraft", f"{image.path}: {point.centre}")
        if alone := [point for point in alone if not points.is_keypoint(point)]:
            for label in points.with_boxes(alone, image.open(), self.device):
                image.labels.append(label)
                if label.crowd:
                    reason = "a point where no aircraft was made out, kept as a region to ignore"
                    self.ledger.set_aside(reason, f"{image.path}: ({label.centre[0]:.0f}, {label.centre[1]:.0f})")
