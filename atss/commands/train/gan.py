"""`atss train`: from labels or chips to a stored AWCA-GAN with its encoder."""

import math
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np

from atss.aircraft.chips import chip_store
from atss.aircraft.chips.cut import ChipSet
from atss.aircraft.chips.real_aircraft import RealAircraft, read_real_aircraft
from atss.errors import AtssError
from atss.labels.classes import ClassesGiven
from atss.labels.lineage import refuse_seen, scenes_labelled_in
from atss.labels.read import Reading
from atss.models.budget import Budget
from atss.models.card import CARD, GAN, STARTER, read_card, warn_if_undertrained
from atss.options import GAN_SIZES, SCRATCH_GAN_SIZE, PresetName
from atss.pictures import save_picture
from atss.scenes.traces import seen_by, to_records
from atss.storage.files import digest, to_json
from atss.storage.kinds import MODEL
from atss.storage.ownership import Claim, Outbox
from atss.storage.stores import StrPath

if TYPE_CHECKING:
    from atss.models.gan.embedding import Embedder

MOST_SIZES = 250  # of each class, kept on the model's card
CHIPS = "chips.zarr"


class _Origin(NamedTuple):
    """The model that is fine-tuned."""

    folder: Path
    card: dict[str, Any]


class _Lessons(NamedTuple):
    names: list[str]  # of the classes
    pictures: np.ndarray
    classes: np.ndarray  # for each picture
    sizes: dict[str, list[list[float]]]  # for each class, lengths and aspects


def _origin(start: StrPath | None, preset: str, out: Path) -> _Origin | None:
    if start == "none" or (start is None and preset == "paper"):
        return None
    folder = Path(start or STARTER)
    card = read_card(folder, GAN)
    if folder.resolve() == out.resolve():
        raise AtssError(f"{folder}: is both --from and --out. Fine-tune into a new folder.")
    if preset == "paper" or card["channels"] != 4:
        raise AtssError(f"{folder}: a model with --preset paper is neither fine-tuned nor fine-tuned from")
    return _Origin(folder, card)


def _cut(real: RealAircraft, nose_up: bool, device: str) -> ChipSet:
    chips = real.chips(device, nose_up)
    if not chips.chips:
        raise AtssError(f"{real.path}: no aircraft to train on: {chips.describe()}")
    return chips


def _lessons(chips: ChipSet, size: int) -> _Lessons:
    names = chips.classes
    sizes: dict[str, list[list[float]]] = {name: [] for name in names}
    for chip in chips.chips:
        sizes[chip.category].append([round(chip.length, 2), round(chip.aspect, 3)])  # JSON has null for NaN
    classes = np.array([names.index(chip.category) for chip in chips.chips])
    return _Lessons(names, chip_store.stacked(chips, size), classes, sizes)


def _mixed(own: list[list[float]], recalled: list[list[float]]) -> list[list[float]]:
    """Half and half, as the chips are. Examples of unknown size stay so."""
    if any(math.isnan(length) for length, _ in own):
        return own
    return list(islice(cycle(own), MOST_SIZES // 2)) + list(islice(cycle(recalled), MOST_SIZES // 2))


def _start_from(origin: _Origin, model: Embedder, lessons: _Lessons) -> _Lessons:
    """Copy the origin's weights into `model`, and fill out the small classes with its help."""
    from atss.models import checkpoint
    from atss.models.gan import few_shot, transfer
    from atss.models.gan.drawing import build_gan

    names, pictures, classes, sizes = lessons
    source, known = checkpoint.load_model(origin.folder, GAN, build_gan), origin.card["classes"]
    starts = transfer.starting_classes(source, known, names, pictures, classes)
    transfer.transfer(model, source, starts)
    kin = few_shot.kin_of(names, classes, known, starts)
    mixed = {names[own]: _mixed(sizes[names[own]], origin.card["sizes"][known[other]]) for own, other in kin.items()}
    return _Lessons(names, *few_shot.fill_out(pictures, classes, source, kin), sizes | mixed)


def _fit(
    chips: ChipSet,
    origin: _Origin | None,
    outbox: Outbox,
    size: int,
    preset: str,
    budget: Budget,
    seed: int,
    device: str,
) -> None:
    import torch

    from atss.models import checkpoint, training
    from atss.models.device import choose_device
    from atss.models.gan.drawing import build_gan
    from atss.models.gan.outlines import outline_match
    from atss.models.gan.trainer import PRESETS, GanTrainer

    lessons = _lessons(chips, size)
    card: dict[str, Any] = {"classes": lessons.names, "size": size, "channels": 4 if chips.nose_up else 3}
    torch.manual_seed(seed)
    model = build_gan(card)
    if origin:
        lessons = _start_from(origin, model, lessons)
    trainer = GanTrainer(model, lessons.pictures, lessons.classes, PRESETS[preset], choose_device(device))
    spent = training.run(trainer, outbox, budget, seed)
    card["training"] = {"preset": preset, "seed": seed, "chips": len(chips.chips), "rejected": chips.rejected, **spent}
    card["sizes"] = {name: found[:: math.ceil(len(found) / MOST_SIZES)] for name, found in lessons.sizes.items()}
    card["seen"] = to_records(chips.seen + seen_by(origin.card if origin else {}))
    if chips.nose_up:
        matches = outline_match(trainer.model, lessons.pictures, lessons.classes)
        card["outline_match"] = dict(zip(lessons.names, matches, strict=True))
        warn_if_undertrained(card, lessons.names, outbox.folder)
    with outbox.staged() as folder:
        checkpoint.save_model(folder, GAN, trainer.model, card)


def train(
    data: StrPath,
    out: StrPath,
    *,
    images: StrPath | None = None,
    classes: ClassesGiven = None,
    leave_out: StrPath | None = None,
    gsd: float | None = None,
    size: int | None = None,
    start: StrPath | None = None,
    preset: str = "default",
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Path:
    """Train a model in the folder `out`, or resume the run there. `data` is labels, class folders or a chip store.

    `start` is the model to fine-tune, or "none". It is the starter model unless the preset is the paper's.
    `leave_out` is labels of held-out scenes; images that show those are not used.
    """
    folder = Path(out)
    origin = _origin(start, preset, folder)
    size = size or (origin.card["size"] if origin else SCRATCH_GAN_SIZE)
    if preset not in get_args(PresetName) or size not in GAN_SIZES:
        raise AtssError(f"`preset` must be one of {list(get_args(PresetName))}, and `size` one of {list(GAN_SIZES)}")
    held_out = scenes_labelled_in(leave_out, images)
    with Reading(classes, device) as reading:
        real = read_real_aircraft(Path(data), Path(images) if images else None, gsd=gsd, reading=reading).without(
            held_out
        )
        if classes and real.form != "labels":
            raise AtssError(f"{data}: --classes chooses among labels. Class folders and chip stores are taken whole.")
    if origin:
        refuse_seen(held_out, seen_by(origin.card), str(origin.folder), "Start --from another model.")
    identity = digest(to_json([GAN, real.identity, size, preset, seed, origin and origin.card["weights_digest"]]))
    claim = Claim(folder, MODEL, identity, real.files + ([origin.folder / CARD] if origin else []), overwrite)
    found = claim.check()

    from atss.models.device import choose_device

    choose_device(device)
    # Before anything is replaced, so that data with no usable aircraft costs no model.
    has_chips = claim.resumes(found) and found.is_whole(CHIPS)
    chips = None if has_chips else _cut(real, preset != "paper", device)
    with claim.held() as (outbox, _):
        if chips:
            with outbox.staged() as stage:
                save_picture(stage / "chips.png", chip_store.sheet(chips))
                chip_store.save(chips, stage / CHIPS)
        _fit(chip_store.load(folder / CHIPS), origin, outbox, size, preset, Budget.of(steps, minutes), seed, device)
    return folder
