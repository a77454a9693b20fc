"""Differentiable augmentation: D sees real and drawn chips through it, so it cannot learn them by heart."""

import torch
import torch.nn.functional as F
from torch import Tensor


def _uniform(x: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(len(x), channels, 1, 1, device=x.device).uniform_(low, high)


def recolour(x: Tensor, strength: float = 1) -> Tensor:
    """Brightness, saturation and contrast. A mask channel is left alone."""
    rgb = x[:, :3] + strength * _uniform(x, -0.3, 0.3)
    rgb = torch.lerp(rgb.mean(1, keepdim=True), rgb, 1 + strength * _uniform(x, -0.5, 0.5))
    rgb = torch.lerp(rgb.mean((1, 2, 3), keepdim=True), rgb, 1 + strength * _uniform(x, -0.3, 0.3))
    return torch.cat([rgb, x[:, 3:]], 1)


def shift(x: Tensor) -> Tensor:
    count, _, side, _ = x.shape
    reach = side // 8
    padded = F.pad(x, (reach,) * 4).permute(0, 2, 3, 1)
    rows, columns = torch.randint(2 * reach + 1, (2, count, 1), device=x.device) + torch.arange(side, device=x.device)
    chips = torch.arange(count, device=x.device)[:, None, None]
    return padded[chips, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)


def mirror(x: Tensor) -> Tensor:
    return torch.where(_uniform(x, 0, 1) < 0.5, x.flip(3), x)


def turn(x: Tensor) -> Tensor:
    """One of the eight symmetries of a square for each chip."""
    x = mirror(mirror(x).mT)
    return torch.where(_uniform(x, 0, 1) < 0.5, x.mT, x)


def augment(x: Tensor) -> Tensor:
    return shift(recolour(x))


def bare_ground(chips: Tensor) -> Tensor:
    """Ground of many colours to teach the encoder on: chips with the aircraft and its shadow painted out."""
    rgb = chips[:, :3]
    if chips.shape[1] == 4:
        reach = chips.shape[2] // 16
        outside = 1 - F.max_pool2d((chips[:, 3:] + 1) / 2, 2 * reach + 1, 1, reach) + 1e-4
        fill = (rgb * outside).sum((2, 3), keepdim=True) / outside.sum((2, 3), keepdim=True)
        rgb = torch.lerp(fill, rgb, outside)
    gain = _uniform(rgb, 0.4, 1.3) * _uniform(rgb, 0.88, 1.12, channels=3)
    return turn((rgb + 1) * gain - 1).clamp(-1, 1)
