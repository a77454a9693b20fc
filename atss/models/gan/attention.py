"""The two attention blocks of AWCA-GAN (equations 1 to 3 of the first paper)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

LEAK = 0.2


def conv(inputs: int, outputs: int, kernel: int) -> nn.Conv2d:
    """A convolution with Xavier weights under spectral normalisation."""
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    nn.init.xavier_uniform_(layer.weight)
    spectral_norm(layer)
    return layer


class ConditionalBatchNorm(nn.Module):
    """Eq. 1: batch normalisation with a scale and a bias for each class."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels, affine=False)
        self.gamma = nn.Parameter(torch.ones(classes, channels, 1, 1))
        self.beta = nn.Parameter(torch.zeros(classes, channels, 1, 1))

    def forward(self, x: Tensor, classes: Tensor) -> Tensor:
        return torch.addcmul(self.beta[classes].to(x.dtype), self.gamma[classes].to(x.dtype), self.norm(x))


class AWCBNA(nn.Module):
    """Adaptive weighted conditional batch normalisation attention."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.weigh = conv(channels, 1, 1)
        self.norm = ConditionalBatchNorm(channels, classes)
        self.squeeze, self.excite = conv(channels, channels // 4, 1), conv(channels // 4, channels, 1)
        self.zeta = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor, classes: Tensor) -> Tensor:
        weights = self.weigh(x).flatten(1).softmax(1).to(x.dtype)
        pooled = (x.flatten(2) @ weights[..., None])[..., None]
        attention = self.excite(F.leaky_relu(self.squeeze(self.norm(pooled, classes)), LEAK)).sigmoid()
        return x * (1 + self.zeta * attention)  # eq. 2


class ARSA(nn.Module):
    """Asymmetric residual self-attention. With `pool` 1 it is SAGAN's plain self-attention."""

    def __init__(self, channels: int, pool: int = 4) -> None:
        super().__init__()
        width = max(8, channels // 32 * 8)  # equal in all three branches, as the fused kernel needs
        self.pool = pool
        self.f, self.g, self.h = (conv(channels, width, 1) for _ in range(3))
        self.v = conv(width, channels, 1)
        self.gamma = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        branches = (self.g(x), F.max_pool2d(self.f(x), self.pool), F.max_pool2d(self.h(x), self.pool))
        query, key, value = (branch.permute(0, 2, 3, 1).flatten(1, 2)[:, None].contiguous() for branch in branches)
        attended = F.scaled_dot_product_attention(query, key, value, scale=1)  # eq. 3
        return x.addcmul(self.gamma, self.v(attended[:, 0].unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)))
