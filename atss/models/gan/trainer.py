"""Training AWCA-GAN on chips, and then the encoder that starts GE."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from atss.models import augment
from atss.models.checkpoint import place
from atss.models.device import mixed_precision, to_pictures, to_tensor
from atss.models.gan.anchors import FEWEST, Anchors
from atss.models.gan.embedding import FREE, Embedder
from atss.models.gan.networks import LATENT, variety_loss
from atss.models.replay import Replayed, adam
from atss.models.training import Stage, descend, follow, pull
from atss.pictures import contact_sheet, cut_out

BATCH = 32
ENCODER_SHARE = 0.1
ANCHORED_PACE = 2.5  # anchors steady G, so it can learn faster


@dataclass(frozen=True)
class Preset:
    generator_rate: float
    discriminator_rate: float
    decay: float  # of both rates, every 300 epochs
    averaging: float  # of the generator's weights
    variety: float  # weight of the term against collapse
    masks: bool  # nose-up chips with masks and augmentation, or the paper's plain ones
    flip: Callable[[Tensor], Tensor] = augment.mirror


PRESETS = {
    "default": Preset(4e-4, 1e-3, decay=1, averaging=0.995, variety=5, masks=True),
    "paper": Preset(1e-4, 4e-4, decay=0.8, averaging=0, variety=0, masks=False, flip=augment.turn),
}


class GanTrainer:
    def __init__(
        self, model: Embedder, chips: np.ndarray, classes: np.ndarray, preset: Preset, device: torch.device
    ) -> None:
        """`chips` is 8-bit RGBA, and `classes` counts from 0."""
        self.preset, self.device = preset, device
        self.chips = torch.as_tensor(chips[..., : model.architecture.channels], device=device)
        self.classes = torch.as_tensor(classes, device=device)
        self.odds = (1 / self.classes.bincount()[self.classes]).cumsum(0)  # classes are drawn equally often
        self.anchors = Anchors(self.chips, self.classes) if preset.masks and len(chips) >= FEWEST else None
        self.model = model.eval()  # its generator is the running average of `live`
        self.live = deepcopy(model.generator).train()
        place(self.model, device)
        place(self.live, device)
        self.for_generator = adam(self.live.parameters(), device, (0.0, 0.99))
        self.for_discriminator = adam(self.model.discriminator.parameters(), device, (0.0, 0.99))
        self.for_encoder = torch.optim.Adam(self.model.encoder.parameters(), fused=True)
        names = ("model", "live", "for_generator", "for_discriminator", "for_encoder")
        self.parts = {name: getattr(self, name) for name in names}
        self.duel = Replayed(self._duel, device)
        self.stages = [
            Stage("GAN", 1 - ENCODER_SHARE, self.gan_step),
            Stage("encoder", ENCODER_SHARE, self.encoder_step),
        ]

    def _real(self) -> tuple[Tensor, Tensor, Tensor]:
        """Chips, their classes and their numbers."""
        chosen = torch.searchsorted(self.odds, self.odds[-1] * torch.rand(BATCH, device=self.device))
        return to_tensor(self.chips[chosen], self.device), self.classes[chosen], chosen

    def gan_step(self, step: int, _: float) -> dict[str, Tensor]:
        self.model.discriminator.train()
        decay = self.preset.decay ** (step * BATCH // len(self.chips) // 300)
        return self.duel(decay, pull(self.preset.averaging, step))

    def _duel(self, decay: Tensor, averaging: Tensor) -> dict[str, Tensor]:
        discriminator, preset = self.model.discriminator, self.preset
        disguise = augment.augment if preset.masks else nn.Identity()
        (chips, classes, chosen), z, half = self._real(), torch.randn(BATCH, LATENT, device=self.device), BATCH // 2
        real = preset.flip(chips)
        if self.anchors:
            wanted, z[:half] = self.anchors.pick(chosen[:half], chips[:half])
        with mixed_precision(self.device):
            fake = self.live(z, classes)
            critic_loss = discriminator.critic_loss(disguise(torch.cat([real, fake.detach()])), classes)
        descend(self.for_discriminator, critic_loss, preset.discriminator_rate * decay)
        with mixed_precision(self.device):
            drawing_loss = discriminator.drawing_loss(disguise(fake), classes)
        losses = {"generator": drawing_loss, "variety": preset.variety * variety_loss(real, fake)}
        if self.anchors:
            losses["anchors"] = self.anchors.loss(chosen[:half], fake[:half], wanted)
        rate = preset.generator_rate * decay * (ANCHORED_PACE if self.anchors else 1)
        descend(self.for_generator, torch.stack(list(losses.values())).sum(), rate)
        follow(self.model.generator, self.live, averaging)
        return {"discriminator": critic_loss} | losses

    @torch.no_grad()
    def _settle(self) -> None:
        """Averaged weights need batch statistics and spectral norms of their own."""
        generator = self.model.generator.train()
        for averaged, live in zip(generator.buffers(), self.live.buffers(), strict=True):
            averaged.copy_(live)
        for layer in generator.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.reset_running_stats()
                layer.momentum = None
        noise = torch.Generator().manual_seed(0)
        for _ in range(8):
            classes = torch.randint(self.model.architecture.classes, (64,), generator=noise).to(self.device)
            self.model.draw(torch.randn(64, LATENT, generator=noise).to(self.device), classes)
        generator.eval()

    def encoder_step(self, step: int, progress: float) -> dict[str, Tensor]:
        if step == 0:
            self._settle()
            self.model.eval().calibrate()
        model = self.model.eval()
        real, classes, _ = self._real()
        ground, random = augment.bare_ground(real), torch.randn(BATCH, LATENT - FREE, device=self.device)
        with parametrize.cached():
            z = torch.cat([model.encoder(ground, classes, random), random], 1)
            loss = model.loss(z, classes, ground, model.styles(ground)).mean()
        descend(self.for_encoder, loss, 2e-3 * math.cos(math.pi / 2 * progress))
        return {"eq. 4": loss}

    def sheet(self) -> np.ndarray:
        """Rows of one class each, with every aircraft beside its cut-out."""
        if self.model.discriminator.training:  # still in the first stage
            self._settle()
        rows = max(8, min(self.model.architecture.classes, 24))
        classes = (torch.arange(rows) % self.model.architecture.classes).repeat_interleave(8)
        z = torch.randn(len(classes), LATENT, generator=torch.Generator().manual_seed(0))
        drawn = to_pictures(self.model.draw(z.to(self.device), classes.to(self.device)))
        if self.preset.masks:
            return contact_sheet([picture for rgba in drawn for picture in (rgba[..., :3], cut_out(rgba))], 96, 16)
        return contact_sheet(list(drawn), 96, 8)
