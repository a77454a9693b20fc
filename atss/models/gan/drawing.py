"""Drawing with a stored GAN, from arrays to arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from atss.models.card import GAN
from atss.models.checkpoint import load_once
from atss.models.device import choose_device, in_batches_that_fit, one_thread, to_pictures, to_tensor
from atss.models.gan.embedding import SETTINGS, Embedder
from atss.models.gan.networks import LATENT, Architecture

CPU_BATCH = 32  # the maps of a larger one do not fit in the cache


def build_gan(card: dict) -> Embedder:
    return Embedder(Architecture(len(card["classes"]), card["size"], card["channels"]))


def load_gan(folder: Path, device: torch.device) -> Embedder:
    return load_once(folder, GAN, device, build_gan)


def noise_from(seeds: Sequence[Sequence[int]]) -> np.ndarray:
    return np.stack([np.random.default_rng(seed).standard_normal(LATENT, np.float32) for seed in seeds])


def draw(folder: Path, noise: np.ndarray, class_index: int, device: str) -> np.ndarray:
    """An 8-bit aircraft for each latent vector."""
    hardware = choose_device(device)
    classes = torch.full((len(noise),), class_index, device=hardware)
    with one_thread():
        return to_pictures(load_gan(folder, hardware).draw(torch.from_numpy(noise).to(hardware), classes))


def draw_on(
    folder: Path, ground: np.ndarray, class_index: int, noise: np.ndarray, fit: str, device: str, bare: bool = True
) -> np.ndarray:
    """An aircraft fitted to each 8-bit patch of ground, each from its own latent vector."""
    hardware = choose_device(device)

    def fitted(rows: slice) -> np.ndarray:
        model, z = load_gan(folder, hardware), torch.from_numpy(noise[rows]).to(hardware)
        classes = torch.full((len(z),), class_index, device=hardware)
        z = model.fit(z, classes, to_tensor(ground[rows], hardware), SETTINGS[fit], bare)
        return to_pictures(model.draw(z, classes))

    with one_thread():
        size = CPU_BATCH if hardware.type == "cpu" else len(noise)
        starts = range(0, len(noise), size)
        return np.concatenate([in_batches_that_fit(fitted, start, min(start + size, len(noise))) for start in starts])
