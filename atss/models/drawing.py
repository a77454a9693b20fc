"""Drawing with a stored GAN, from arrays to arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from atss.models.card import GAN
from atss.models.checkpoint import load_once
from atss.models.device import choose_device, one_thread, to_pictures, to_tensor
from atss.models.embedding import SETTINGS, Embedder
from atss.models.gan import LATENT, Architecture


def _build(card: dict) -> Embedder:
    return Embedder(Architecture(len(card["classes"]), card["size"], card["channels"]))


def load_gan(folder: Path, device: torch.device) -> Embedder:
    return load_once(folder, GAN, device, _build)


def draw_on(
    folder: Path, ground: np.ndarray, class_index: int, seeds: Sequence[Sequence[int]], fit: str, device: str
) -> np.ndarray:
    """An RGBA aircraft fitted to each 8-bit patch of ground, each from its own seed."""
    hardware = choose_device(device)
    noise = np.stack([np.random.default_rng(seed).standard_normal(LATENT, np.float32) for seed in seeds])
    classes = torch.full((len(noise),), class_index, device=hardware)
    with one_thread():
        model = load_gan(folder, hardware)
        z = model.fit(torch.from_numpy(noise).to(hardware), classes, to_tensor(ground, hardware), SETTINGS[fit])
        return to_pictures(model.draw(z, classes))
