"""GE: finding the latent vector whose aircraft suits a patch of ground (equations 4 and 5)."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from atss.models.device import mixed_precision
from atss.models.gan.networks import LATENT, Architecture, Discriminator, Generator

STYLE_WEIGHT, TYPE_WEIGHT, PIXEL_WEIGHT = 0.4, 0.2, 0.4
FREE = 32  # leading entries of z that are fitted; the rest stay random, so equal ground gives different aircraft
ENCODER_REACH = 2.5  # standard deviations


@dataclass(frozen=True)
class Setting:
    encoder: bool
    steps: int
    rate: float = 0
    betas: tuple[float, float] = (0.9, 0.999)
    anneal: bool = False


SETTINGS = {
    "fast": Setting(encoder=True, steps=0),
    "fine": Setting(encoder=True, steps=20, rate=0.5, betas=(0.6, 0.9), anneal=True),
    "paper": Setting(encoder=False, steps=5000, rate=1e-3),
}


def gram(features: Tensor) -> Tensor:
    flat = features.permute(0, 2, 3, 1).flatten(1, 2).float()
    with torch.autocast(flat.device.type, enabled=False):
        return flat.mT @ flat / flat.shape[1]


def style_loss(features: list[Tensor], wanted: list[Tensor]) -> Tensor:
    """Eq. 5 for each picture, given the Gram matrices wanted of D's blocks."""
    pairs = zip(features, wanted, strict=True)
    return torch.stack([(gram(maps) - target).square().sum((1, 2)) / maps[0].numel() for maps, target in pairs]).sum(0)


def pixel_loss(drawn: Tensor, ground: Tensor) -> Tensor:
    """Counted outside the mask only: inside, it would reward fading the aircraft away."""
    error = (drawn[:, :3] - ground).square()
    if drawn.shape[1] == 4:
        error = error * (1 - drawn[:, 3:].detach()) / 2  # detached, or a larger mask would lower the loss
    return error.mean((1, 2, 3))


class Encoder(nn.Module):
    """Predicts the free part of z from the ground, the class and the random part."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.embed = nn.Embedding(architecture.classes, 16)
        self.predict = nn.Sequential(
            nn.Linear(3 * 16 + 3 + 16 + LATENT - FREE, 256),
            nn.SiLU(),
            nn.Linear(256, 256),
            nn.SiLU(),
            nn.Linear(256, FREE),
        )

    def forward(self, ground: Tensor, classes: Tensor, random: Tensor) -> Tensor:
        pixels = ground.flatten(2).contiguous()
        spread = (pixels - pixels.mean(2, True)).norm(dim=2) / math.sqrt(pixels.shape[2] - 1)  # `std` is far slower
        summary = [3 * F.adaptive_avg_pool2d(ground, 4).flatten(1), 6 * spread]
        return ENCODER_REACH * self.predict(torch.cat([*summary, self.embed(classes), random], 1)).float().tanh()


class Embedder(nn.Module):
    """A trained generator, with the discriminator and encoder that fit it to the ground."""

    real_enough: Tensor  # for each class, a score from D that most of G's own aircraft reach

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.generator, self.discriminator = Generator(architecture), Discriminator(architecture)
        self.encoder = Encoder(architecture)
        self.register_buffer("real_enough", torch.full((architecture.classes,), torch.inf))

    @torch.no_grad()
    def styles(self, ground: Tensor) -> list[Tensor]:
        masked = F.pad(ground, (0, 0, 0, 0, 0, self.architecture.channels - ground.shape[1]), value=-1)
        with mixed_precision(ground.device):
            return [gram(maps) for maps in self.discriminator.features(masked)]

    @torch.no_grad()
    def calibrate(self) -> None:
        """Once G and D are trained."""
        z = torch.randn(256, LATENT, device=self.real_enough.device)
        for index in range(self.architecture.classes):
            classes = torch.full((len(z),), index, device=z.device)
            self.real_enough[index] = self.discriminator(self.draw(z, classes), classes).quantile(0.4)

    def loss(self, z: Tensor, classes: Tensor, ground: Tensor, styles: list[Tensor], bare: bool = True) -> Tensor:
        """Eq. 4 for each aircraft. It takes -D, since under the hinge loss higher is more real.

        D counts only up to `real_enough`. Beyond it, every fit would end at D's one favourite aircraft.
        """
        with mixed_precision(z.device):
            drawn = self.generator(z, classes)
            features = self.discriminator.features(drawn)
        realism = self.discriminator.score(features, classes).minimum(self.real_enough[classes])
        return (
            STYLE_WEIGHT * style_loss(features, styles)
            - TYPE_WEIGHT * realism
            + PIXEL_WEIGHT * pixel_loss(drawn if bare else drawn[:, :3], ground[:, :3])
        )

    def fit(self, z: Tensor, classes: Tensor, ground: Tensor, setting: Setting, bare: bool = True) -> Tensor:
        """`z` with its free part fitted. Adam works entry by entry, so aircraft in a batch do not interact.

        Ground that is not `bare` is a chip of a real aircraft: then all of z is fitted, and every pixel counts.
        """
        free, random = z[:, :FREE].clone(), z[:, FREE:]
        if setting.encoder:
            with torch.no_grad():
                free = self.encoder(ground[:, :3], classes, random)
        if not bare:
            free, random = torch.cat([free, random], 1), random[:, :0]
        if setting.steps:
            styles = self.styles(ground)
            optimiser = torch.optim.Adam([free.requires_grad_()], setting.rate, setting.betas)
            for step in range(setting.steps):
                if setting.anneal:
                    optimiser.param_groups[0]["lr"] = setting.rate * math.cos(math.pi / 2 * step / setting.steps)
                loss = self.loss(torch.cat([free, random], 1), classes, ground, styles, bare).sum()
                (free.grad,) = torch.autograd.grad(loss, free)
                optimiser.step()
        return torch.cat([free.detach(), random], 1)

    @torch.no_grad()
    def draw(self, z: Tensor, classes: Tensor) -> Tensor:
        with mixed_precision(z.device):
            return self.generator(z, classes)
