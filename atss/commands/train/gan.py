"""`atss train`: from labels or chips to a stored AWCA-GAN with its encoder."""

import math
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from atss.aircraft.chips import chip_store
from atss.aircraft.chips.real_aircraft import chips_of, read_examples
from atss.errors import AtssError
from atss.labels.label import fingerprints
from atss.models.card import GAN, STARTER, read_card
from atss.models.model_folder import training_in
from atss.pictures import save_picture
from atss.storage.files import StrPath, digest, stamp, stamps, to_json

MOST_SIZES = 250  # of each class, kept on the model's card


def _mixed(own: list[list[float]], recalled: list[list[float]]) -> list[list[float]]:
    """Half and half, as the chips are. Examples of unknown size stay so."""
    if any(math.isnan(length) for length, _ in own):
        return own
    return list(islice(cycle(own), MOST_SIZES // 2)) + list(islice(cycle(recalled), MOST_SIZES // 2))


def train(
    data: StrPath,
    out: StrPath,
    *,
    images: StrPath | None = None,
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
    """
    data, folder = Path(data), Path(out)
    if overwrite and folder.resolve() in data.resolve().parents:
        raise AtssError(f"{data}: lies inside {folder}, which --overwrite would clear. Copy it out first.")
    if start is None:
        start = "none" if preset == "paper" else STARTER
    origin = None if start == "none" else Path(start)
    first = read_card(origin, GAN) if origin else {}
    if origin and origin.resolve() == folder.resolve():
        raise AtssError(f"{origin}: is both --from and --out. Fine-tune into a new folder.")
    if origin and (preset == "paper" or first["channels"] != 4):
        raise AtssError(f"{origin}: a model with --preset paper is neither fine-tuned nor fine-tuned from")
    size = size or first.get("size", 32)
    labelled = read_examples(data, Path(images) if images else None)
    inputs = stamps(data) + [stamp(image.path) for image in labelled or []]

    import torch

    from atss.models import checkpoint, training
    from atss.models.device import choose_device
    from atss.models.gan import few_shot, networks, transfer
    from atss.models.gan.drawing import build_gan
    from atss.models.gan.trainer import PRESETS, GanTrainer

    if preset not in PRESETS or size not in networks.GENERATOR_WIDTHS:
        raise AtssError(f"`preset` must be one of {list(PRESETS)}, and `size` one of {list(networks.GENERATOR_WIDTHS)}")
    hardware = choose_device(device)
    settings = [inputs, gsd, size, preset, seed] + ([first["weights_digest"]] if origin else [])
    with training_in(folder, digest(to_json(settings)), overwrite):
        store = folder / "chips.zarr"
        if not chip_store.is_store(store):
            chips = chips_of(data, labelled, gsd, PRESETS[preset].masks)
            if not chips.chips:
                raise AtssError(f"{data}: no aircraft to train on: {chips.describe()}")
            save_picture(folder / "chips.png", chip_store.sheet(chips))
            chip_store.save(chips, store)
        chips = chip_store.load(store)
        names = chips.classes
        classes = np.array([names.index(chip.category) for chip in chips.chips])
        pictures = chip_store.stacked(chips, size)
        card = {"classes": names, "size": size, "channels": 4 if chips.nose_up else 3}
        sizes: dict[str, list[list[float]]] = {name: [] for name in names}
        for chip in chips.chips:
            sizes[chip.category].append([round(chip.length, 2), round(chip.aspect, 3)])  # JSON has null for NaN
        torch.manual_seed(seed)
        model = build_gan(card)
        if origin:
            source, known = checkpoint.load_model(origin, GAN, build_gan), first["classes"]
            starts = transfer.starting_classes(source, known, names, pictures, classes)
            transfer.transfer(model, source, starts)
            kin = few_shot.kin_of(names, classes, known, starts)
            pictures, classes = few_shot.fill_out(pictures, classes, source, kin)
            for own, other in kin.items():
                sizes[names[own]] = _mixed(sizes[names[own]], first["sizes"][known[other]])
        trainer = GanTrainer(model, pictures, classes, PRESETS[preset], hardware)
        spent = training.run(trainer, folder, training.Budget.of(steps, minutes), seed)
        card |= {
            "training": {
                "preset": preset,
                "seed": seed,
                "chips": len(chips.chips),
                "rejected": chips.rejected,
                **spent,
            },
            "sources": sorted({*fingerprints(labelled or []), *first.get("sources", [])}),
            "sizes": {name: found[:: math.ceil(len(found) / MOST_SIZES)] for name, found in sizes.items()},
        }
        checkpoint.save_model(folder, GAN, trainer.model, card)
    return folder
