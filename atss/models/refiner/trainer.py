"""Training the refiner as SimGAN does: both networks alone first, then against each other, with a history."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from atss.models import augment
from atss.models.checkpoint import place
from atss.models.device import mixed_precision, to_pictures, to_tensor
from atss.models.refiner.networks import PatchDiscriminator, Refiner
from atss.models.replay import Replayed, adam
from atss.models.training import Stage, descend, follow, pull
from atss.pictures import contact_sheet

BATCH, SIDE, HISTORY = 16, 64, 512
GROUND_COST = 3  # the ground is real already, and changing it broadly would leave a halo


class History(nn.Module):
    """Refined crops from earlier steps, so that D does not forget old artefacts and R bring them back."""

    crops: Tensor
    count: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("crops", torch.zeros(HISTORY, 3, SIDE, SIDE, dtype=torch.float16))
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))

    def mix(self, refined: Tensor) -> Tensor:
        """A batch whose first half comes from the history, where that half is kept in its turn."""
        half, device = len(refined) // 2, refined.device
        anywhere = torch.rand(HISTORY, device=device).topk(half).indices
        slots = torch.where(self.count < HISTORY, self.count + torch.arange(half, device=device), anywhere)
        remembered = self.crops[(torch.rand(half, device=device) * self.count).long()].float()
        older = torch.where(self.count > 0, remembered, refined[:half])
        self.crops.index_copy_(0, slots, refined[:half].half())
        self.count.add_(half).clamp_(max=HISTORY)
        return torch.cat([older, refined[half:]])


class RefinerTrainer:
    def __init__(
        self,
        synthetic: Sequence[np.ndarray],
        real: Sequence[np.ndarray],
        identity: float,
        device: torch.device,
        seed: int,
    ) -> None:
        """Unpaired 8-bit squares of any size, each around an aircraft. Synthetic ones carry their guides."""
        torch.manual_seed(seed)
        self.synthetic, self.real, self.identity, self.device = synthetic, real, identity, device
        self.side = min(SIDE, int(np.percentile([len(crop) for crop in (*synthetic, *real)], 10)) // 4 * 4)
        self.model, self.live, self.critic, self.history = Refiner(), Refiner(), PatchDiscriminator(), History()
        self.history.crops = self.history.crops[..., : self.side, : self.side].contiguous()
        self.model.load_state_dict(self.live.state_dict())
        for network in (self.model, self.live, self.critic, self.history):
            place(network, device)
        self.for_refiner = adam(self.live.parameters(), device, (0.5, 0.99))
        self.for_critic = adam(self.critic.parameters(), device, (0.5, 0.99))
        self.parts = {
            name: getattr(self, name) for name in ("model", "live", "critic", "history", "for_refiner", "for_critic")
        }
        self.duel = Replayed(self._duel, device)
        self.stages = [
            Stage("refiner alone", 0.02, self.identity_step),
            Stage("discriminator alone", 0.05, self.critic_step),
            Stage("two together", 0.93, self.adversarial_step),
        ]

    def _windows(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        windows, side = [], self.side
        for index, (down, across) in zip(
            torch.randint(len(crops), (BATCH,)).tolist(), torch.rand(BATCH, 2).tolist(), strict=True
        ):
            crop = crops[index]
            if len(crop) < side:
                crop = np.pad(crop, ((0, side - len(crop)), (0, side - len(crop)), (0, 0)), "reflect")
            top, left = (round((0.15 + 0.7 * share) * (len(crop) - side)) for share in (down, across))
            windows.append(crop[top : top + side, left : left + side])
        return np.stack(windows)

    def _batch(self, windows: np.ndarray | Tensor) -> Tensor:
        return augment.turn(to_tensor(windows, self.device))

    def _refine(self, synthetic: np.ndarray | Tensor) -> tuple[Tensor, Tensor]:
        guided = self._batch(synthetic)
        with mixed_precision(self.device):
            change = self.live(guided)
        cost = torch.where(guided[:, 3:4] > 0, 1, GROUND_COST)
        return (guided[:, :3] + change).clamp(-1, 1), (change.abs() * cost).mean()

    def _teach_critic(self, refined: Tensor, real: np.ndarray | Tensor, rate: float | Tensor) -> Tensor:
        with mixed_precision(self.device):
            on_real, on_fake = self.critic(torch.cat([self._batch(real), self.history.mix(refined.detach())])).chunk(2)
        loss = F.softplus(-on_real).mean() + F.softplus(on_fake).mean()
        descend(self.for_critic, loss, rate)
        return loss

    def identity_step(self, _step: int, _: float) -> dict[str, Tensor]:
        distance = self._refine(self._windows(self.synthetic))[1]
        descend(self.for_refiner, distance, 1e-3)
        follow(self.model, self.live, 1)
        return {"L1": distance}

    def critic_step(self, _step: int, _: float) -> dict[str, Tensor]:
        with torch.no_grad():
            refined = self._refine(self._windows(self.synthetic))[0]
        return {"discriminator": self._teach_critic(refined, self._windows(self.real), 1e-3)}

    def adversarial_step(self, step: int, progress: float) -> dict[str, Tensor]:
        decay = min(1.0, 2.2 - 2 * progress)
        return self.duel(self._windows(self.synthetic), self._windows(self.real), decay, pull(0.99, step))

    def _duel(self, synthetic: Tensor, real: Tensor, decay: Tensor, averaging: Tensor) -> dict[str, Tensor]:
        refined, distance = self._refine(synthetic)
        with mixed_precision(self.device):
            fooling = F.softplus(-self.critic(refined)).mean()
        descend(self.for_refiner, fooling + self.identity * distance, 3e-4 * decay)
        follow(self.model, self.live, averaging)
        return {
            "discriminator": self._teach_critic(refined, real, 6e-4 * decay),
            "refiner": fooling,
            "λ·L1": self.identity * distance,
        }

    @torch.no_grad()
    def sheet(self) -> np.ndarray:
        """Before, after, and an unrelated real aircraft."""
        pictures = []
        for index in range(24):
            crop = self.synthetic[index * len(self.synthetic) // 24]
            guided = to_tensor(crop[None, : len(crop) // 2 * 2, : len(crop) // 2 * 2].copy(), self.device)
            after = to_pictures(guided[:, :3] + self.model(guided))[0]
            pictures += [crop[..., :3], after, self.real[index * len(self.real) // 24]]
        return contact_sheet(pictures, 144, 12, ["before", "after", "real"] * 4)
