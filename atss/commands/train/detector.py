"""`atss train detector`: from datasets or labels to a stored detector."""

import os
from collections.abc import Sequence
from pathlib import Path

from atss.errors import AtssError
from atss.finding.teaching import Course, classes_of, seen_in, with_resolution, working_gsd
from atss.labels import lineage
from atss.labels.classes import ClassesGiven
from atss.labels.label import with_fallback_gsd
from atss.labels.read import Reading
from atss.models.budget import Budget
from atss.models.detector.stored import Detector
from atss.scenes.traces import seen_by
from atss.storage.kinds import MODEL
from atss.storage.ownership import Claim
from atss.storage.stores import StrPath


def _shares(sizes: Sequence[int]) -> list[float]:
    """By the square root of each set's size, so that a few real labels are neither drowned nor learnt by heart."""
    return [size**0.5 / sum(other**0.5 for other in sizes) for size in sizes]


def train_detector(
    data: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    start: StrPath | None = None,
    images: StrPath | None = None,
    classes: ClassesGiven = None,
    leave_out: StrPath | None = None,
    gsd: float | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Path:
    """Train a detector in the folder `out`, or resume the run there. `data` is one or more datasets or sets of labels.

    `start` is the detector to fine-tune, or "none" for ImageNet's weights; the starter if left out.
    `leave_out` is labels of held-out scenes; images that show those are not used.
    """
    folder, paths = Path(out), [Path(data)] if isinstance(data, str | os.PathLike) else list(map(Path, data))
    origin = None if start == "none" else Detector.open(start)
    if origin and origin.folder.resolve() == folder.resolve():
        raise AtssError(f"{folder}: is both --from and --out. Fine-tune into a new folder.")
    held_out = lineage.scenes_labelled_in(leave_out, images)
    with Reading(classes, device) as reading:
        sets = [reading.read(path, Path(images) if images else None) for path in paths]
    sets = [with_fallback_gsd(lineage.without(found, held_out), gsd) for found in sets]
    for path, found in zip(paths, sets, strict=True):
        if not found:
            raise AtssError(f"{path}: has no images to train on")
        with_resolution(found)
        lineage.refuse_seen(held_out, seen_in([found]) if held_out else [], str(path), "Make it without that scene.")
    if origin:
        lineage.refuse_seen(held_out, seen_by(origin.card()), str(origin.folder), "Start --from another model.")
    if not (names := classes_of(sets, reading.order)):
        raise AtssError(f"{', '.join(map(str, paths)) or '--data'}: there are no aircraft to train on")
    course = Course(sets, _shares(list(map(len, sets))), names, working_gsd(sets, origin), origin, seed)
    inputs = [*paths, *(image.path for found in sets for image in found), *(origin.files if origin else ())]
    claim = Claim(folder, MODEL, course.identity, inputs, overwrite)
    claim.check()

    from atss.models.device import choose_device

    choose_device(device)
    with claim.held() as (outbox, _):
        course.teach(outbox, Budget.of(steps, minutes), device)
    return folder
