"""A training step as one CUDA graph. On small pictures, launching each kernel takes longer than running it."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn

WARMING_STEPS = 3  # run in the ordinary way, which makes the optimisers' state and chooses kernels
Losses = dict[str, Tensor]


def adam(parameters: Iterable[nn.Parameter], device: torch.device, betas: tuple[float, float]) -> torch.optim.Adam:
    """One whose step can be part of a graph."""
    return torch.optim.Adam(parameters, betas=betas, fused=True, capturable=device.type == "cuda")


class Replayed:
    """`work` takes tensors, which are all that may differ between steps, and never waits for the device."""

    def __init__(self, work: Callable[..., Losses], device: torch.device) -> None:
        self.work, self.device = work, device
        self.is_on = device.type == "cuda"
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *given: float | np.ndarray) -> Losses:
        values = [torch.as_tensor(np.float32(one) if np.isscalar(one) else one) for one in given]  # type: ignore[arg-type]
        if not self.is_on:
            return self.work(*(value.to(self.device) for value in values))
        with torch.cuda.device(self.device):
            return self._replay(values)

    def _replay(self, values: list[Tensor]) -> Losses:
        if not self._calls:
            self._inputs, self._stream = [value.to(self.device) for value in values], torch.cuda.Stream()
        for fixed, value in zip(self._inputs, values, strict=True):
            fixed.copy_(value, non_blocking=True)
        self._calls += 1
        if self._calls <= WARMING_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                losses = {name: loss.detach() for name, loss in self.work(*self._inputs).items()}
            torch.cuda.synchronize()
            return losses
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._losses = {name: loss.detach() for name, loss in self.work(*self._inputs).items()}
        self._graph.replay()
        return {name: loss.clone() for name, loss in self._losses.items()}
