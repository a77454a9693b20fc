"""Whether a trained GAN draws the outlines that it was shown. Its masks become labels, so a blob is a wrong one."""

import numpy as np
import torch

from atss.models.gan.embedding import Embedder
from atss.models.gan.networks import LATENT

SAMPLES, MOST_CHIPS = 64, 512


def _overlaps(masks: np.ndarray, others: np.ndarray) -> np.ndarray:
    first, second = (some.reshape(len(some), -1).astype(np.float32) for some in (masks, others))
    shared = first @ second.T
    return shared / (first.sum(1)[:, None] + second.sum(1) - shared).clip(1)


def outline_match(model: Embedder, chips: np.ndarray, classes: np.ndarray) -> list[float]:
    """For each class, the median overlap of a drawn mask with the nearest of its chips' masks."""
    device, matches = model.real_enough.device, []
    z = torch.randn(SAMPLES, LATENT, generator=torch.Generator().manual_seed(0)).to(device)
    for index in range(model.architecture.classes):
        drawn = model.draw(z, torch.full((SAMPLES,), index, device=device))[:, 3].cpu().numpy() > 0
        own = np.flatnonzero(classes == index)
        shown = chips[own[:: len(own) // MOST_CHIPS + 1], ..., 3] > 127
        matches.append(round(float(np.median(_overlaps(drawn, shown).max(1))), 3))
    return matches
