"""`atss train`: from labels or chips to a stored AWCA-GAN with its encoder."""

import math
from pathlib import Path

import numpy as np

from atss.aircraft import chip_store
from atss.aircraft.examples import chips_of, read_examples
from atss.errors import AtssError
from atss.files import StrPath, digest, stamp, stamps, to_json
from atss.labels.label import fingerprints
from atss.models.card import GAN
from atss.models.folder import training_in
from atss.pictures import save_picture

MOST_SIZES = 1000  # of each class, kept on the model's card


def train(
    data: StrPath,
    out: StrPath,
    *,
    images: StrPath | None = None,
    gsd: float | None = None,
    size: int = 32,
    preset: str = "default",
    steps: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Path:
    """Train a model in the folder `out`, or resume the run there. `data` is labels, class folders or a chip store."""
    data, folder = Path(data), Path(out)
    if overwrite and folder.resolve() in data.resolve().parents:
        raise AtssError(f"{data}: lies inside {folder}, which --overwrite would clear. Copy it out first.")
    labelled = read_examples(data, Path(images) if images else None)
    inputs = stamps(data) + [stamp(image.path) for image in labelled or []]

    from atss.models import checkpoint, gan, training
    from atss.models.device import choose_device
    from atss.models.gan_training import PRESETS, GanTrainer

    if preset not in PRESETS or size not in gan.GENERATOR_WIDTHS:
        raise AtssError(f"`preset` must be one of {list(PRESETS)}, and `size` one of {list(gan.GENERATOR_WIDTHS)}")
    hardware = choose_device(device)
    with training_in(folder, digest(to_json([inputs, gsd, size, preset, seed])), overwrite):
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
        trainer = GanTrainer(chip_store.stacked(chips, size), classes, PRESETS[preset], hardware, seed)
        spent = training.run(trainer, folder, training.Budget.of(steps, minutes), seed)
        sizes: dict[str, list[list[float]]] = {name: [] for name in names}
        for chip in chips.chips:
            sizes[chip.category].append([round(chip.length, 2), round(chip.aspect, 3)])  # JSON has null for NaN
        card = {
            "classes": names,
            "size": size,
            "channels": trainer.model.architecture.channels,
            "training": {"preset": preset, "seed": seed, "chips": len(classes), "rejected": chips.rejected, **spent},
            "sources": fingerprints(labelled or []),
            "sizes": {name: found[:: math.ceil(len(found) / MOST_SIZES)] for name, found in sizes.items()},
        }
        checkpoint.save_model(folder, GAN, trainer.model, card)
    return folder
