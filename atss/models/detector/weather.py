"""Other light, air and sensors for a batch of training views. Nothing here moves a pixel."""

import torch
import torch.nn.functional as F
from torch import Tensor


def _uniform(x: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(len(x), channels, 1, 1, device=x.device).uniform_(low, high)


def _sometimes(x: Tensor, share: float) -> Tensor:
    return _uniform(x, 0, 1) < share


def _blotches(x: Tensor, cells: int) -> Tensor:
    return F.interpolate(torch.randn(len(x), 1, cells, cells, device=x.device), x.shape[2:], mode="bilinear")


def _blurred(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)


def vary(pictures: Tensor) -> Tensor:
    """From and to levels of 255, with the channels second. Black stays black, since it marks nodata."""
    x, is_shown = pictures / 255, pictures.amax(1, keepdim=True) > 0
    in_shade = (12 * (_blotches(x, 4) - 0.4)).clamp(0, 1) * _sometimes(x, 0.1)  # of a building or a cloud
    x = x * (1 - in_shade * (_uniform(x, 0.35, 0.7) - _uniform(x, 0, 0.08, 3)))
    x = torch.lerp(x.mean(1, keepdim=True), x, _uniform(x, 0.4, 1.4) * _sometimes(x, 0.92)).clamp(min=1e-3)
    x = x ** _uniform(x, -0.35, 0.35).exp() * _uniform(x, -0.4, 0.3).exp() * _uniform(x, 0.92, 1.08, 3)
    x = torch.lerp(x.mean((1, 2, 3), keepdim=True), x, _uniform(x, 0.75, 1.3)).clamp(0, 1)
    haze = (_uniform(x, 0, 0.8) + 0.12 * _blotches(x, 3)).clamp(0, 0.85) * _sometimes(x, 0.25)
    x = torch.lerp(x, _uniform(x, 0.35, 0.9) * _uniform(x, 0.95, 1.05, 3), haze)
    x = torch.lerp(x, _blurred(x), _uniform(x, -1, 1))  # sharpened, where the weight is under 0
    x = x + torch.randn_like(x[:, :1]) * _uniform(x, 0, 0.13) ** 2
    return 255 * x.clamp(0, 1) * is_shown
