"""`atss embed`: a GAN fitted to ground or to real aircraft, as in the first paper's figures 9 and 10."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from atss.aircraft.chips.real_aircraft import chips_of, read_examples
from atss.errors import AtssError
from atss.models.card import chosen_classes
from atss.options import EMBED_COUNT, EMBED_FIT
from atss.pictures import contact_sheet, resize, save_picture
from atss.scenes.raster import images_in, open_raster
from atss.scenes.window import Window
from atss.storage.files import StrPath

CELL = 96
LARGEST_PATCH = 2048


def _patches(path: Path, count: int) -> list[np.ndarray]:
    found = []
    for file in images_in(path)[:count] if path.is_dir() else [path]:
        raster = open_raster(file)
        if (side := min(raster.width, raster.height)) > LARGEST_PATCH:
            raise AtssError(f"{file}: is over {LARGEST_PATCH} pixels. Cut out a patch about as large as an aircraft.")
        found.append(raster.read_rgb(Window.square(raster.width / 2, raster.height / 2, side)))
    return found


def _aircraft(path: Path, images: Path | None, count: int, nose_up: bool) -> list[np.ndarray]:
    if labelled := read_examples(path, images):  # masking is slow, so take few more than are shown
        labelled = [replace(image, labels=image.labels[:count]) for image in labelled if image.labels][:count]
    chips = chips_of(path, labelled, None, nose_up).chips
    return [chip.rgba[..., : 3 + nose_up] for chip in chips[:: max(1, len(chips) // count)][:count]]


def embed(
    out: StrPath,
    *,
    ground: StrPath | None = None,
    aircraft: StrPath | None = None,
    images: StrPath | None = None,
    model: StrPath | None = None,
    classes: Sequence[str] = (),
    fit: str = EMBED_FIT,
    count: int = EMBED_COUNT,
    seed: int = 0,
    device: str = "auto",
) -> Path:
    """Write a sheet with a row for each patch of `ground` or real `aircraft`: itself, then each class fitted to it."""
    given = ground or aircraft
    if given is None or (ground and aircraft):
        raise AtssError("give either --ground or --aircraft")
    if Path(out).resolve() == Path(given).resolve():
        raise AtssError(f"{out}: is the input. Write the sheet somewhere else.")
    folder, card, chosen = chosen_classes(model, classes)

    from atss.models.gan.drawing import draw_on, noise_from
    from atss.models.gan.embedding import SETTINGS

    if fit not in SETTINGS:
        raise AtssError(f"`fit` must be one of {list(SETTINGS)}")
    if ground:
        shown = _patches(Path(given), count)
    else:
        shown = _aircraft(Path(given), Path(images) if images else None, count, card["channels"] == 4)
    if not shown:
        raise AtssError(f"{given}: holds nothing that can be fitted to")
    targets = np.stack([resize(picture, card["size"], card["size"]) for picture in shown])
    noise = noise_from([(seed, row) for row in range(len(shown))])
    columns = [draw_on(folder, targets, index, noise, fit, device, bare=bool(ground)) for index in chosen.values()]
    pictures = [picture[..., :3] for row in zip(shown, *columns, strict=True) for picture in row]
    save_picture(Path(out), contact_sheet(pictures, CELL, len(chosen) + 1, ["input", *chosen]))
    return Path(out)
