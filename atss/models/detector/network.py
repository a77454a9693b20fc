"""The detector in torch: as it is trained, and as it is run."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from atss.errors import AtssError
from atss.models.detector.cells import CLASSES, PRESENCE
from atss.models.detector.layers import BACKBONE, MEAN, SPREAD, Layer, folded, layers, walk
from atss.models.device import has_bfloat16

SELDOM = -4.5  # the logit that a cell or a pixel starts with, since few hold an aircraft


def _resample(layer: Layer, source: Tensor) -> Tensor:
    return F.max_pool2d(source, 3, 2, 1) if layer.kind == "pool" else F.interpolate(source, scale_factor=2)


class Network(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.table = layers(classes)
        self.convs, self.norms = nn.ModuleDict(), nn.ModuleDict()
        widths = {"pictures": 3}
        for layer in self.table:
            widths[layer.name] = layer.channels or widths[layer.source]
            if layer.channels:
                shape = (widths[layer.source], layer.channels, layer.kernel, layer.stride, layer.kernel // 2)
                self.convs[layer.name] = nn.Conv2d(*shape, bias=layer.kind == "output")
            if layer.kind == "conv":
                self.norms[layer.name] = nn.BatchNorm2d(layer.channels)
        with torch.no_grad():
            self.get_parameter("convs.cells.weight").mul_(0.1)
            self.get_parameter("convs.cells.bias").zero_()[PRESENCE] = SELDOM
            self.get_parameter("convs.masks.bias").fill_(SELDOM)

    def _apply_layer(self, layer: Layer, source: Tensor, plus: Tensor | None) -> Tensor:
        if not layer.channels:
            return _resample(layer, source)
        maps = self.convs[layer.name](source)
        maps = self.norms[layer.name](maps) if layer.kind == "conv" else maps
        maps = maps if plus is None else maps + plus
        return maps.relu_() if layer.relu else maps

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """From levels of 255, with the channels second."""
        return walk(self.table, (pictures - MEAN) / SPREAD, self._apply_layer)

    def start_from_imagenet(self) -> None:
        import timm

        try:
            body: Any = timm.create_model(BACKBONE, pretrained=True)
        except (OSError, RuntimeError) as error:
            raise AtssError(f"the weights of {BACKBONE} are not cached and could not be downloaded") from error
        for name, part in body.named_modules():
            own = re.sub(r"downsample_1$", "downsample_0", name.replace(".", "_").replace("bn", "conv"))
            if own in self.convs:
                (self.convs if isinstance(part, nn.Conv2d) else self.norms)[own].load_state_dict(part.state_dict())

    def start_from(self, stored: Mapping[str, np.ndarray], classes: Mapping[int, int]) -> None:
        """`classes` gives the stored class for each of this one's that it has."""
        state = {name: torch.from_numpy(values.copy()) for name, values in stored.items()}
        for name in ("convs.cells.weight", "convs.cells.bias"):
            own = self.get_parameter(name).detach().clone()
            own[:CLASSES] = state[name][:CLASSES]
            for new, old in classes.items():
                own[CLASSES + new] = state[name][CLASSES + old]
            state[name] = own
        self.load_state_dict(state)


class TorchRunner:
    def __init__(self, stored: Mapping[str, np.ndarray], classes: int, device: torch.device) -> None:
        self.classes, self.device = classes, device
        self.dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        self.weights = {}
        for layer in layers(classes):
            if layer.channels:
                weights, bias = (
                    torch.from_numpy(one).to(device, self._precision(layer)) for one in folded(stored, layer)
                )
                self.weights[layer.name] = weights.contiguous(memory_format=torch.channels_last), bias

    def _precision(self, layer: Layer) -> torch.dtype:
        """bfloat16 has too few digits for the outputs themselves."""
        return torch.float32 if layer.kind == "output" else self.dtype

    def _apply_layer(self, layer: Layer, source: Tensor, plus: Tensor | None) -> Tensor:
        if not layer.channels:
            return _resample(layer, source)
        maps = F.conv2d(source.to(self._precision(layer)), *self.weights[layer.name], layer.stride, layer.kernel // 2)
        maps = maps if plus is None else maps.add_(plus)
        return maps.relu_() if layer.relu else maps

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray, masks: bool) -> list[np.ndarray]:
        levels = torch.from_numpy(pictures).to(self.device).permute(0, 3, 1, 2).to(self.dtype)
        outputs = walk(layers(self.classes, masks), levels.sub_(MEAN).div_(SPREAD), self._apply_layer)
        return [output.permute(0, 2, 3, 1).cpu().numpy() for output in outputs]
