"""The networks that the first paper compares AWCA-GAN with. All share its blocks, widths and hinge loss."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from atss.models.gan.embedding import Embedder
from atss.models.gan.networks import DISCRIMINATOR_WIDTHS, Architecture, Discriminator, Generator, hinge_loss

ATTENTION = {  # AWCBNA's block, and ARSA's pooling, which at 1 is plain self-attention
    "CGAN": (None, None),
    "ACGAN": (None, None),
    "no attention": (None, None),
    "SAGAN": (None, 1),
    "ARSA": (None, 4),
    "AWCA-GAN": (1, 4),
    "AWCBNA after 2": (2, 4),
    "AWCBNA after 3": (3, 4),
}


class LabelledInputGenerator(Generator):
    """The class enters once, as a one-hot part of z, and batch normalisation does not see it."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(replace(architecture, classes=1))
        self.count = architecture.classes

    def forward(self, z: Tensor, classes: Tensor) -> Tensor:
        label = F.one_hot(classes, self.count) * self.count**0.5  # as strong as the entries it replaces
        return super().forward(torch.cat([z[:, self.count :], label], 1), 0 * classes)


class Unconditional(Discriminator):
    def score(self, features: list[Tensor], classes: Tensor) -> Tensor:
        return self.judge(features[-1].float().sum((2, 3)))[:, 0].float()


class LabelledInputDiscriminator(Unconditional):
    """CGAN's: the class enters as extra channels."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(replace(architecture, channels=architecture.channels + architecture.classes))
        self.count = architecture.classes

    def forward(self, x: Tensor, classes: Tensor) -> Tensor:
        planes = F.one_hot(classes, self.count)[..., None, None].expand(-1, -1, *x.shape[2:])
        return super().forward(torch.cat([x, planes], 1), classes)


class ClassifyingDiscriminator(Unconditional):
    """ACGAN's: a second head names the class, and both networks want it to be right."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.classify = nn.Linear(DISCRIMINATOR_WIDTHS[architecture.size][-1], architecture.classes)

    def _both(self, x: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(x)
        return self.score(features, classes), F.cross_entropy(self.classify(features[-1].sum((2, 3))).float(), classes)

    def critic_loss(self, real_then_fake: Tensor, classes: Tensor) -> Tensor:
        scores, naming = self._both(real_then_fake, classes.repeat(2))
        return hinge_loss(*scores.chunk(2)) + naming

    def drawing_loss(self, fake: Tensor, classes: Tensor) -> Tensor:
        scores, naming = self._both(fake, classes)
        return naming - scores.mean()


def build(name: str, classes: int) -> Embedder:
    architecture = Architecture(classes, 32, 3, *ATTENTION[name])
    model = Embedder(architecture)
    if discriminator := {"CGAN": LabelledInputDiscriminator, "ACGAN": ClassifyingDiscriminator}.get(name):
        model.generator, model.discriminator = LabelledInputGenerator(architecture), discriminator(architecture)
    return model
