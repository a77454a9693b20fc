"""More chips for a class that has only a few, which G would otherwise blur together."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from atss.models.device import to_pictures
from atss.models.framing import FILL
from atss.models.gan.anchors import FEWEST
from atss.models.gan.embedding import Embedder
from atss.models.gan.networks import LATENT
from atss.pictures import resize, to_uint8

VARIANTS = 256
GENERIC = ("aircraft", "airplane", "aeroplane", "plane")


def _small(classes: np.ndarray) -> list[int]:
    return np.flatnonzero(np.bincount(classes) < FEWEST).tolist()


def _variant(chip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same type with slightly other proportions, in other light, on other ground."""
    middle = (len(chip) - 1) / 2
    aft, across = (np.mgrid[: len(chip), : len(chip)] - middle) / middle
    sweep, wing_shift, girth = rng.uniform(-1, 1, 3) * (0.08, 0.05, 0.08)
    aft = aft + sweep * np.abs(across) + wing_shift * np.cos(aft.clip(-FILL, FILL) * np.pi / (2 * FILL))
    across = np.sign(across) * FILL * np.abs(across / FILL) ** (1 + girth)
    x, y = (np.asarray(middle * (1 + axis), np.float32) for axis in (across, aft))
    moved = cv2.remap(chip, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    mask, light = moved[..., 3:] / 255, rng.uniform(0.75, 1.1) * rng.uniform(0.97, 1.03, 3)
    moved[..., :3] *= light * (mask + (1 - mask) * rng.uniform(0.6, 1.35))
    return to_uint8(moved)


def _recalled(source: Embedder, class_index: int, size: int) -> np.ndarray:
    z = torch.randn(VARIANTS, LATENT, generator=torch.Generator().manual_seed(class_index))
    drawn = to_pictures(source.draw(z, torch.full((VARIANTS,), class_index)))
    return np.stack([resize(picture, size, size) for picture in drawn])


def kin_of(names: Sequence[str], classes: np.ndarray, known: Sequence[str], starts: Sequence[int]) -> dict[int, int]:
    """For each small class that is generic or already `known`, the source's class whose aircraft may join it.

    In any other class, they would be aircraft of the wrong type.
    """
    small = _small(classes)
    return {index: starts[index] for index in small if names[index] in known or names[index].lower() in GENERIC}


def fill_out(
    chips: np.ndarray, classes: np.ndarray, source: Embedder, kin: dict[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    for index in _small(classes):
        own = chips[classes == index]
        more = [_variant(own[number % len(own)], rng) for number in range(VARIANTS)]
        if index in kin:
            more += list(_recalled(source, kin[index], chips.shape[1]))
        chips, classes = np.concatenate([chips, np.stack(more)]), np.r_[classes, np.full(len(more), index)]
    return chips, classes
