"""Starting a GAN from another one, whose size and classes may differ."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from atss.models.gan.attention import ConditionalBatchNorm
from atss.models.gan.embedding import Embedder
from atss.models.gan.networks import LATENT

BY_CLASS = ("gamma", "beta", "embed.weight", "embed.parametrizations.weight.original", "real_enough")


def _nearest_classes(source: Embedder, chips: np.ndarray, classes: np.ndarray) -> list[int]:
    """For each class of the RGBA chips, the class of `source` with the most similar mean silhouette."""

    def silhouette(masks: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(masks.mean(0)[None], 16).flatten()

    z = torch.randn(32, LATENT, generator=torch.Generator().manual_seed(0))
    drawn = (source.draw(z, torch.full((len(z),), index)) for index in range(source.architecture.classes))
    known = torch.stack([silhouette((pictures[:, -1] + 1) / 2) for pictures in drawn])
    wanted = [silhouette(torch.from_numpy(chips[classes == index, ..., 3]) / 255) for index in np.unique(classes)]
    return torch.cdist(torch.stack(wanted), known).argmin(1).tolist()


@torch.no_grad()
def _copy(target: nn.Module, source: nn.Module, classes: list[int]) -> None:
    """Tensors of the same name, as far as their shapes overlap."""
    known = source.state_dict()
    for name, tensor in target.state_dict().items():
        if name in known:
            value = known[name][classes] if name.endswith(BY_CLASS) and tensor.ndim else known[name]
            shared = tuple(slice(min(sizes)) for sizes in zip(tensor.shape, value.shape, strict=True))
            tensor[shared] = value[shared]


@torch.no_grad()
def _renormalise(model: Embedder) -> None:
    """Batches of other classes have other statistics. Fold the difference in, so that G draws as it did."""
    norms: list[tuple[nn.BatchNorm2d, Tensor, Tensor]]
    norms = [(one.norm, one.gamma, one.beta) for one in model.modules() if isinstance(one, ConditionalBatchNorm)]
    last, seen = model.generator.norm, {}
    norms.append((last, last.weight[:, None, None], last.bias[:, None, None]))
    hooks = [
        norm.register_forward_pre_hook(lambda layer, x: seen.update({layer: torch.var_mean(x[0], (0, 2, 3))}))
        for norm, *_ in norms
    ]
    model.eval().generator(torch.randn(128, LATENT), torch.arange(128) % model.architecture.classes)
    for hook, (norm, gamma, beta) in zip(hooks, norms, strict=True):
        hook.remove()
        (variance, mean), state = seen[norm], norm.state_dict()
        old_spread = (state["running_var"] + norm.eps).sqrt()
        beta += gamma * ((mean - state["running_mean"]) / old_spread)[:, None, None]
        gamma *= ((variance + norm.eps).sqrt() / old_spread)[:, None, None]
        norm.load_state_dict(state | {"running_mean": mean, "running_var": variance})


def starting_classes(
    source: Embedder, known: Sequence[str], names: Sequence[str], chips: np.ndarray, classes: np.ndarray
) -> list[int]:
    """For each of `names`, the source's class of that name among those `known`, or else the one most like it."""
    nearest = _nearest_classes(source, chips, classes)
    return [known.index(name) if name in known else near for name, near in zip(names, nearest, strict=True)]


def transfer(target: Embedder, source: Embedder, starts: list[int]) -> None:
    _copy(target, source, starts)
    # D's blocks match by resolution, which means counting from the last.
    for own, other in zip(*(reversed(list(model.discriminator.blocks)) for model in (target, source)), strict=False):
        _copy(own, other, starts)
    if target.architecture.size == source.architecture.size:
        _renormalise(target)
