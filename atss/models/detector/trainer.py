"""Training the detector on views of labelled imagery."""

import math
import sys
from collections.abc import Iterator, Sequence
from itertools import count

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from atss.models.checkpoint import place
from atss.models.detector import cells, weather
from atss.models.detector.network import Network
from atss.models.detector.views import CELLS, NO_CLASS, Piece, View, random_view
from atss.models.device import mixed_precision
from atss.models.training import Stage, descend
from atss.options import DOUBTFUL
from atss.pictures import contact_sheet

BATCH = {"cpu": 16, "cuda": 192}
FRESH_RATE, TUNING_RATE = 2e-3, 5e-4
WARMING = 0.05  # of the budget
WEIGHTS = {"presence": 1.0, "box": 2.5, "keypoints": 0.5, "class": 0.5, "mask": 1.0}
GROUND_WEIGHT = 0.5  # of a cell that is taken for an aircraft, where an aircraft's few cells together have 1
PLAIN_GROUND = 0.05  # of that, for a cell that is not
MOST_LOADERS = 16


class Batches(Dataset):
    """Each step's views depend on its number alone."""

    def __init__(self, pools: Sequence[Sequence[Piece]], shares: Sequence[float], size: int, seed: int) -> None:
        self.pools, self.shares, self.size, self.seed = pools, shares, size, seed

    def __getitem__(self, step: int) -> View:
        rng = np.random.default_rng([self.seed, step])
        pools = (self.pools[index] for index in rng.choice(len(self.pools), self.size, p=self.shares))
        views = [random_view(pool[int(rng.integers(len(pool)))], rng) for pool in pools]
        return View(*map(np.stack, zip(*views, strict=True)))


def _losses(said: Tensor, masks: Tensor, wanted: View) -> dict[str, Tensor]:
    """`said` is by view, cell and channel. Nothing here waits for a GPU."""
    _, mask, mask_counts, presence, geometry, geometry_weight, classes = map(torch.as_tensor, wanted)
    logits, is_aircraft = said[..., cells.PRESENCE], presence.clamp(min=0)
    aircraft = is_aircraft.sum().clamp(min=len(said) / 4)
    missed = is_aircraft * F.softplus(-logits)
    imagined = GROUND_WEIGHT * (presence < 0) * (PLAIN_GROUND + logits.sigmoid()) * F.softplus(logits)
    errors = (said[..., cells.GEOMETRY] - geometry.nan_to_num()).abs() * geometry.isfinite()
    errors = (errors * geometry_weight[..., None]).sum((0, 1)) / geometry_weight.sum().clamp(min=1)
    named = F.cross_entropy(said[..., cells.CLASSES :].mT, classes, ignore_index=NO_CLASS, reduction="none")
    mask, outlined = mask / 255 * mask_counts, F.pixel_shuffle(masks, 2)[:, 0].float()
    outlining = F.binary_cross_entropy_with_logits(outlined, mask, reduction="none") * mask_counts
    losses = {
        "presence": (missed + imagined).sum() / aircraft,
        "box": errors[:4].sum(),
        "keypoints": errors[4:].sum(),
        "class": (named * is_aircraft).sum() / aircraft,
        "mask": outlining.sum() / mask.sum().clamp(min=100 * len(said)),
    }
    return {name: WEIGHTS[name] * loss for name, loss in losses.items()}


class DetectorTrainer:
    def __init__(
        self,
        model: Network,
        pools: Sequence[Sequence[Piece]],
        shares: Sequence[float],
        rate: float,
        device: torch.device,
        seed: int,
    ) -> None:
        self.model, self.rate, self.device = place(model, device), rate, device
        self.batches = Batches(pools, shares, BATCH.get(device.type, BATCH["cpu"]), seed)
        self.optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.03, fused=True)
        self.parts = {"model": model, "optimiser": self.optimiser}
        self.stages = [Stage("detector", 1, self.step)]
        self._coming: Iterator[View] | None = None

    def _from(self, step: int) -> Iterator[View]:
        """A GPU outruns one core. Forked processes share the imagery, where spawned ones would each copy it."""
        if self.device.type != "cuda" or sys.platform != "linux":
            return map(self.batches.__getitem__, count(step))
        from loky import cpu_count

        loader = DataLoader(
            self.batches,
            batch_size=None,
            sampler=range(step, sys.maxsize),
            num_workers=min(max(cpu_count() - 2, 1), MOST_LOADERS),
            pin_memory=True,
            multiprocessing_context="fork",
            worker_init_fn=lambda _: cv2.setNumThreads(0),
        )
        return iter(loader)

    def _say(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        with mixed_precision(self.device):
            said, masks = self.model(pictures.contiguous(memory_format=torch.channels_last))
        return said.float().flatten(2).mT, masks

    def step(self, step: int, progress: float) -> dict[str, Tensor]:
        self._coming = self._coming or self._from(step)
        self.model.train()
        wanted = View(*(torch.as_tensor(part).to(self.device, non_blocking=True) for part in next(self._coming)))  # type: ignore[arg-type]
        pictures = weather.vary(torch.as_tensor(wanted.rgb).permute(0, 3, 1, 2).float())
        losses = _losses(*self._say(pictures), wanted)
        pace = min((progress + 0.002) / WARMING, 1) * math.cos(math.pi / 2 * progress) ** 2
        descend(self.optimiser, torch.stack(list(losses.values())).sum(), self.rate * pace)
        return losses

    @torch.no_grad()
    def sheet(self) -> np.ndarray:
        """Training views, with the box of each cell that fires."""
        self.model.eval()
        pictures = np.ascontiguousarray(self.batches[0].rgb[:16])
        said = self._say(torch.from_numpy(pictures).to(self.device).permute(0, 3, 1, 2).float())[0].cpu()
        for picture, own in zip(pictures, said, strict=True):
            fires = (own[:, cells.PRESENCE].sigmoid() >= DOUBTFUL).numpy()
            for box in cells.decode(CELLS[fires], own.numpy()[fires, cells.GEOMETRY])[0].round().astype(int).tolist():
                cv2.rectangle(picture, box[:2], box[2:], (60, 255, 90))
        return contact_sheet(list(pictures), 2 * len(pictures[0]))
