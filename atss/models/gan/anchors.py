"""A latent vector for each training chip, so that G can be shown the answer as well as judged by D.

The vectors are whitened principal components, so they are spread like the noise that G is given later.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from atss.models.gan.embedding import FREE
from atss.models.gan.networks import LATENT

GROUND, SHAPE, COLOUR = range(8), range(FREE, FREE + 24), range(FREE + 24, FREE + 48)  # entries of z
FEWEST = 64  # chips in a class; with fewer, G would learn to copy them
RIDGE = 0.05  # of a component's spread over all classes, below which a class's own is taken for noise
WEIGHT = 20


def _components(pictures: Tensor, count: int) -> Tensor:
    scores = torch.pca_lowrank(pictures.flatten(1), count + 8, niter=3)[0][:, :count]
    return scores * len(scores) ** 0.5


class Anchors:
    def __init__(self, chips: Tensor, classes: Tensor) -> None:
        """`chips` is 8-bit RGBA, by picture, row and column."""
        small = torch.cat([F.adaptive_avg_pool2d(part.permute(0, 3, 1, 2) / 255, 32) for part in chips.split(256)])
        small, classes = torch.cat([small, small.flip(3)]), classes.repeat(2)
        rgb, mask = small[:, :3], small[:, 3:]
        # Each part keeps only what those before it leave unexplained. GE fits the ground's entries of z, so it
        # has a say in the aircraft's colour and none in its shape.
        parts = ((mask, SHAPE), (F.avg_pool2d(rgb * (1 - mask), 4), GROUND), (rgb * mask, COLOUR))
        scores = torch.cat([_components(pictures, len(own)) for pictures, own in parts], 1)
        entries = torch.tensor([*SHAPE, *GROUND, *COLOUR], device=chips.device)
        self.codes = scores.new_zeros(len(scores), LATENT)
        self.noise = torch.ones_like(self.codes)
        self.weights = WEIGHT * (classes.bincount()[classes] >= 2 * FEWEST)
        for index in classes[self.weights > 0].unique():
            (rows,) = torch.where(classes == index)
            centred = scores[rows] - scores[rows].mean(0)
            root = torch.linalg.cholesky(centred.T.cov() + RIDGE**2 * torch.eye(len(entries), device=chips.device))
            self.codes[rows[:, None], entries] = torch.linalg.solve_triangular(root.T, centred, upper=True, left=False)
            self.noise[rows] = (1 - self.codes[rows].var(0)).clamp(min=0).sqrt()

    def pick(self, chosen: Tensor, chips: Tensor) -> tuple[Tensor, Tensor]:
        """The chips numbered `chosen`, some mirrored, and a z for each."""
        mirrored = torch.rand(len(chosen), device=chosen.device) < 0.5
        rows = chosen + mirrored * (len(self.codes) // 2)
        z = self.codes[rows] + self.noise[rows] * torch.randn_like(self.codes[rows])
        return torch.where(mirrored[:, None, None, None], chips.flip(3), chips), z

    def loss(self, chosen: Tensor, drawn: Tensor, wanted: Tensor) -> Tensor:
        """The ground counts for little, since only what is under the mask is ever used."""
        error = (drawn - wanted).abs()
        error = error[:, :3].mean(1) * (0.65 + 0.35 * wanted[:, 3]) + error[:, 3] / 2
        return (self.weights[chosen] * error.mean((1, 2))).mean()
