"""SimGAN's refiner and patch discriminator, and refining with a stored one."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from atss.models.card import REFINER
from atss.models.checkpoint import load_once
from atss.models.device import choose_device, in_batches_that_fit, mixed_precision, to_tensor
from atss.models.framing import REFINER_REACH
from atss.models.gan.attention import LEAK

WIDTH, FINE_WIDTH = 48, 16
CPU_BATCH = 32
MOST_CHANGE = 0.75  # of the range -1 to 1, so that it can restyle an aircraft but hardly redraw it


def guides(mask: np.ndarray) -> np.ndarray:
    """Two 8-bit channels: the mask, and the weight of the change, which fades out so that no seam shows."""
    distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)
    fade = (1.4 * (1 - distance / REFINER_REACH)).clip(0, 1)
    return np.dstack([255 * mask, np.rint(255 * fade * fade * (3 - 2 * fade))]).astype(np.uint8)


class Refiner(nn.Module):
    """Fully convolutional. Its residual blocks work on 2×2 squares of pixels, which quarters their cost."""

    def __init__(self) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int) -> nn.Conv2d:
            return nn.Conv2d(inputs, outputs, 3, padding=1)

        self.enter, self.narrow = layer(4 * 4, WIDTH), nn.Conv2d(WIDTH, FINE_WIDTH, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(layer(WIDTH, WIDTH), nn.SiLU(), layer(WIDTH, WIDTH)) for _ in range(3)
        )
        self.detail, self.leave = layer(4, FINE_WIDTH), layer(FINE_WIDTH, 3)
        self.leave.weight.data *= 0.1  # start near the identity
        self.leave.bias = nn.Parameter(torch.zeros(3))

    def forward(self, guided: Tensor) -> Tensor:
        """The change to RGB, from RGB and its guides."""
        seen = guided[:, :4].contiguous(memory_format=torch.channels_last)
        x = self.enter(F.pixel_unshuffle(seen, 2))
        for block in self.blocks:
            x = x + block(x)
        # Interpolated, since shuffling channels back into pixels leaves a chequerboard.
        x = F.interpolate(self.narrow(x), scale_factor=2, mode="bilinear") + self.detail(3 * seen)
        return MOST_CHANGE * self.leave(F.silu(x)).float().tanh() * (guided[:, 4:] + 1) / 2


class PatchDiscriminator(nn.Sequential):
    """A logit for each patch of about 30 pixels. Higher is more real."""

    def __init__(self) -> None:
        shapes = ((3, 32, 4, 2), (32, 64, 4, 2), (64, 96, 3, 1), (96, 96, 3, 1))
        layers = [spectral_norm(nn.Conv2d(*shape, padding=1)) for shape in shapes]
        super().__init__(*(part for layer in layers for part in (layer, nn.LeakyReLU(LEAK))), nn.Conv2d(96, 1, 1))

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(4 * x).float()  # spectral normalisation shrinks the signal at each layer


@torch.no_grad()
def _change(model: Refiner, guided: np.ndarray, device: torch.device, rows: slice) -> np.ndarray:
    with mixed_precision(device):
        return 127.5 * model(to_tensor(guided[rows], device)).permute(0, 2, 3, 1).cpu().numpy()


def changes(folder: Path, pictures: Sequence[np.ndarray], masks: Sequence[np.ndarray], device: str) -> list[np.ndarray]:
    """What a stored refiner adds to each 8-bit picture of an aircraft, in levels. Those of a size share a batch."""
    hardware = choose_device(device)
    model, by_size = load_once(folder, REFINER, hardware, _build), defaultdict(list)
    for index, picture in enumerate(pictures):
        by_size[-(-picture.shape[0] // 32) * 32, -(-picture.shape[1] // 32) * 32].append(index)
    found: dict[int, np.ndarray] = {}
    for (height, width), indexes in by_size.items():
        guided = [np.dstack([pictures[index], guides(masks[index])]) for index in indexes]
        padded = np.stack(
            [np.pad(one, ((0, height - len(one)), (0, width - one.shape[1]), (0, 0)), "edge") for one in guided]
        )
        work, batch = partial(_change, model, padded, hardware), CPU_BATCH if hardware.type == "cpu" else len(padded)
        for start in range(0, len(padded), batch):
            batch_changes = in_batches_that_fit(work, start, min(start + batch, len(padded)))
            for index, one in zip(indexes[start:], batch_changes, strict=False):
                found[index] = one[: len(masks[index]), : masks[index].shape[1]]
    return [found[index] for index in range(len(pictures))]


def _build(_card: dict) -> Refiner:
    return Refiner()
