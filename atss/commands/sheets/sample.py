"""`atss sample`: a sheet of what a GAN draws, as in the first paper's figures 5 and 8."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from atss.models.card import chosen_classes
from atss.options import SAMPLE_COUNT
from atss.pictures import contact_sheet, cut_out, encode_for
from atss.storage.ownership import check_file, write_file
from atss.storage.stores import StrPath

CELL = 96


def sample(
    out: StrPath,
    *,
    model: StrPath | None = None,
    classes: Sequence[str] = (),
    count: int = SAMPLE_COUNT,
    interpolate: bool = False,
    seed: int = 0,
    device: str = "auto",
) -> Path:
    """Write a sheet with a row of `count` aircraft for each class, and under it the same cut out by their masks."""
    folder, card, chosen = chosen_classes(model, classes)
    check_file(Path(out), [])

    from atss.models.gan.drawing import draw, noise_from

    pictures, captions = [], []
    for name, index in chosen.items():
        noise = noise_from([(seed, index, column) for column in range(count)])
        drawn = draw(folder, np.linspace(noise[0], noise[1], count) if interpolate else noise, index, device)
        row = [*drawn[..., :3], *(map(cut_out, drawn) if card["channels"] == 4 else ())]
        pictures += row
        captions += [name] + [""] * (len(row) - 1)
    write_file(Path(out), encode_for(Path(out), contact_sheet(pictures, CELL, count, captions)))
    return Path(out)
