"""`atss embed`: a GAN fitted to ground or to real aircraft, as in the first paper's figures 9 and 10."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from atss.aircraft.chips.real_aircraft import RealAircraft, read_real_aircraft
from atss.errors import AtssError
from atss.models.card import chosen_classes
from atss.options import EMBED_COUNT, EMBED_FIT
from atss.pictures import contact_sheet, encode_for, resize
from atss.scenes.raster import images_in, open_raster
from atss.scenes.window import Window
from atss.storage.ownership import check_file, write_file
from atss.storage.stores import StrPath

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


def _aircraft(real: RealAircraft, count: int, nose_up: bool, device: str) -> list[np.ndarray]:
    if real.form == "labels":  # masking is slow, so take few more than are shown
        some = [replace(image, labels=image.labels[:count]) for image in real.images if image.labels]
        real = replace(real, images=some[:count])
    chips = real.chips(device, nose_up).chips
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
    real = read_real_aircraft(Path(given), Path(images) if images else None) if aircraft else None
    check_file(Path(out), real.files if real else [Path(given)])
    folder, card, chosen = chosen_classes(model, classes)

    from atss.models.gan.drawing import draw_on, noise_from
    from atss.models.gan.embedding import SETTINGS

    if fit not in SETTINGS:
        raise AtssError(f"`fit` must be one of {list(SETTINGS)}")
    shown = _aircraft(real, count, card["channels"] == 4, device) if real else _patches(Path(given), count)
    if not shown:
        raise AtssError(f"{given}: holds nothing that can be fitted to")
    targets = np.stack([resize(picture, card["size"], card["size"]) for picture in shown])
    noise = noise_from([(seed, row) for row in range(len(shown))])
    columns = [draw_on(folder, targets, index, noise, fit, device, bare=bool(ground)) for index in chosen.values()]
    pictures = [picture[..., :3] for row in zip(shown, *columns, strict=True) for picture in row]
    sheet = contact_sheet(pictures, CELL, len(chosen) + 1, ["input", *chosen])
    write_file(Path(out), encode_for(Path(out), sheet))
    return Path(out)
