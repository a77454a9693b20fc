"""AWCA-GAN's generator and projection discriminator. The paper's widths are lost; these are ours."""

from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from atss.models.gan.attention import ARSA, AWCBNA, LEAK, ConditionalBatchNorm, conv

LATENT = 128
GENERATOR_WIDTHS = {32: (128, 96, 48, 24), 64: (128, 96, 64, 32, 16), 128: (128, 96, 64, 32, 16, 16)}
DISCRIMINATOR_WIDTHS = {32: (32, 64, 96), 64: (16, 32, 64, 96), 128: (16, 16, 32, 64, 96)}
GAIN = 2.5
ARSA_AFTER = 3


@dataclass(frozen=True)
class Architecture:
    classes: int
    size: int = 32
    channels: int = 4  # RGB and a mask; 3 for the paper's plain chips
    awcbna_after: int | None = 1  # which block; this and the next vary only in the paper's ablations
    arsa_pool: int | None = 4


def doubled_through(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """The same as doubling `x` in size and then applying a 3×3 `layer`, in four ninths of the sums."""
    weight = F.avg_pool2d(F.pad(layer.weight, (1, 1, 1, 1)), 2, 1, divisor_override=1)
    return F.conv_transpose2d(x, weight.flip(2, 3).transpose(0, 1), layer.bias, stride=2, padding=1)


class GeneratorBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, classes: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = ConditionalBatchNorm(inputs, classes), ConditionalBatchNorm(outputs, classes)
        self.conv1, self.conv2, self.skip = (
            conv(inputs, outputs, 3),
            conv(outputs, outputs, 3),
            conv(inputs, outputs, 1),
        )

    def forward(self, x: Tensor, classes: Tensor) -> Tensor:
        hidden = doubled_through(self.conv1, self.norm1(x, classes).relu_())
        return self.conv2(self.norm2(hidden, classes).relu_()).add_(F.interpolate(self.skip(x), scale_factor=2))


class Generator(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths, classes = GENERATOR_WIDTHS[architecture.size], architecture.classes
        self.project = spectral_norm(nn.Linear(LATENT, 16 * widths[0]))
        self.blocks = nn.ModuleList(GeneratorBlock(inputs, outputs, classes) for inputs, outputs in pairwise(widths))
        self.awcbna_after, pool = architecture.awcbna_after, architecture.arsa_pool
        self.awcbna = AWCBNA(widths[self.awcbna_after], classes) if self.awcbna_after else nn.Identity()
        self.arsa = ARSA(widths[ARSA_AFTER], pool) if pool else nn.Identity()
        self.norm, self.draw = nn.BatchNorm2d(widths[-1]), conv(widths[-1], architecture.channels, 3)

    def forward(self, z: Tensor, classes: Tensor) -> Tensor:
        x = self.project(z).unflatten(1, (4, 4, -1)).permute(0, 3, 1, 2)
        for number, block in enumerate(self.blocks, 1):
            x = block(x, classes)
            if number == self.awcbna_after:
                x = self.awcbna(x, classes)
            if number == ARSA_AFTER:
                x = self.arsa(x)
        return self.draw(self.norm(x).relu_()).float().tanh()


class DiscriminatorBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1, self.conv2, self.skip = (
            conv(inputs, outputs, 3),
            conv(outputs, outputs, 3),
            conv(inputs, outputs, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        # Pooling between the convolutions halves the cost and widens the view. Spectral normalisation and
        # pooling both shrink the signal, and without the gain D is too weak to notice a collapsed G.
        hidden = self.conv2(GAIN * F.avg_pool2d(F.leaky_relu(self.conv1(x), LEAK), 2))
        return F.leaky_relu(hidden + self.skip(F.avg_pool2d(x, 2)), LEAK)


class Discriminator(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = (architecture.channels, *DISCRIMINATOR_WIDTHS[architecture.size])
        self.blocks = nn.ModuleList(DiscriminatorBlock(inputs, outputs) for inputs, outputs in pairwise(widths))
        self.judge = spectral_norm(nn.Linear(widths[-1], 1))
        self.embed = spectral_norm(nn.Embedding(architecture.classes, widths[-1]))

    def features(self, x: Tensor) -> list[Tensor]:
        maps = [x.contiguous(memory_format=torch.channels_last)]
        for block in self.blocks:
            maps.append(block(maps[-1]))
        return maps[1:]

    def score(self, features: list[Tensor], classes: Tensor) -> Tensor:
        """Higher is more real."""
        pooled = features[-1].float().sum((2, 3))
        with torch.autocast(pooled.device.type, enabled=False):
            return self.judge(pooled)[:, 0] + (self.embed(classes) * pooled).sum(1)

    def forward(self, x: Tensor, classes: Tensor) -> Tensor:
        return self.score(self.features(x), classes)

    def critic_loss(self, real_then_fake: Tensor, classes: Tensor) -> Tensor:
        return hinge_loss(*self(real_then_fake, classes.repeat(2)).chunk(2))

    def drawing_loss(self, fake: Tensor, classes: Tensor) -> Tensor:
        return -self(fake, classes).mean()


def hinge_loss(real_scores: Tensor, fake_scores: Tensor) -> Tensor:
    return (1 - real_scores).relu().mean() + (1 + fake_scores).relu().mean()


def variety_loss(real: Tensor, fake: Tensor) -> Tensor:
    """How far the spread of each pixel across a batch falls short of the real one. D sees one chip at a time."""
    return (real.std(0) - fake.std(0)).relu().mean()
