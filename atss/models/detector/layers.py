"""The detector's network as a table, so that training, torch and ONNX Runtime all run the same one."""

from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np

from atss.models.detector.cells import CLASSES

BACKBONE = "resnet18.a1_in1k"  # its first three stages, whose layers keep their names here
MULTIPLE = 16  # of a picture's sides
MEAN, SPREAD = 115.0, 58.0  # of ImageNet's pixels
EPSILON = 1e-5


class Layer(NamedTuple):
    name: str
    source: str
    channels: int = 0
    kernel: int = 3
    stride: int = 1
    plus: str | None = None  # another layer, added before the ReLU
    relu: bool = True
    kind: Literal["conv", "output", "pool", "enlarge"] = "conv"  # an output has a bias, and a conv a batch norm


def _stage(name: str, source: str, channels: int, stride: int) -> Iterator[Layer]:
    for block in (f"{name}_0", f"{name}_1"):
        skip = source
        if stride > 1:
            skip = f"{block}_downsample_0"
            yield Layer(skip, source, channels, 1, stride, relu=False)
        yield Layer(f"{block}_conv1", source, channels, stride=stride)
        yield Layer(f"{block}_conv2", f"{block}_conv1", channels, plus=skip)
        source, stride = f"{block}_conv2", 1


def _merge(name: str, coarse: str, fine: str, channels: int) -> Iterator[Layer]:
    yield Layer(f"{name}_coarse", coarse, channels, 1, relu=False)
    yield Layer(f"{name}_enlarged", f"{name}_coarse", relu=False, kind="enlarge")
    yield Layer(f"{name}_fine", fine, channels, 1, plus=f"{name}_enlarged")
    yield Layer(name, f"{name}_fine", channels)


def layers(classes: int, masks: bool = True) -> list[Layer]:
    """The outputs are `cells`, at an eighth of the picture's size, and `masks`, with 2×2 pixels in its channels."""
    finding = [
        Layer("conv1", "pictures", 64, 7, 2),
        Layer("pool", "conv1", relu=False, kind="pool"),
        *_stage("layer1", "pool", 64, 1),
        *_stage("layer2", "layer1_1_conv2", 128, 2),
        *_stage("layer3", "layer2_1_conv2", 256, 2),
        *_merge("eighth", "layer3_1_conv2", "layer2_1_conv2", 128),
        Layer("neck", "eighth", 128),
        Layer("cells", "neck", CLASSES + classes, 1, relu=False, kind="output"),
    ]
    outlining = [
        *_merge("quarter", "eighth", "layer1_1_conv2", 32),
        *_merge("halved", "quarter", "conv1", 16),
        Layer("masks", "halved", 4, 1, relu=False, kind="output"),
    ]
    return finding + outlining * masks


def walk[Maps](table: list[Layer], pictures: Maps, apply: Callable[[Layer, Maps, Maps | None], Maps]) -> list[Maps]:
    """The outputs. `apply` takes a layer, its source and what it adds. Maps are freed as soon as they can be."""
    last_use = {name: layer.name for layer in table for name in (layer.source, layer.plus)}
    maps = {"pictures": pictures}
    for layer in table:
        maps[layer.name] = apply(layer, maps[layer.source], maps[layer.plus] if layer.plus else None)
        maps = {name: kept for name, kept in maps.items() if last_use.get(name) != layer.name}
    return list(maps.values())


def folded(stored: Mapping[str, np.ndarray], layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    """A layer's weights and bias, with its batch norm worked into them."""
    weights = stored[f"convs.{layer.name}.weight"].astype(np.float32)
    if layer.kind == "output":
        return weights, stored[f"convs.{layer.name}.bias"].astype(np.float32)
    scale, shift, mean, variance = (
        stored[f"norms.{layer.name}.{key}"].astype(np.float32)
        for key in ("weight", "bias", "running_mean", "running_var")
    )
    gain = scale / np.sqrt(variance + EPSILON)
    return weights * gain[:, None, None, None], shift - mean * gain
