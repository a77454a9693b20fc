"""The detector in ONNX Runtime, which loads in a hundredth of torch's time."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import onnxruntime

from atss import __version__
from atss.models.detector.layers import MEAN, SPREAD, Layer, folded, layers, walk
from atss.storage.files import cache_folder, digest, to_json, write_whole

OPSET, IR_VERSION = 17, 8


def _graph(stored: Mapping[str, np.ndarray], table: list[Layer]) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []
    constants = [numpy_helper.from_array(np.array([1, 1, 2, 2], np.float32), "twice")]

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"maps{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def apply(layer: Layer, source: str, plus: str | None) -> str:
        if layer.kind == "pool":
            return node("MaxPool", source, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        if layer.kind == "enlarge":
            return node(
                "Resize", source, "", "twice", coordinate_transformation_mode="asymmetric", nearest_mode="floor"
            )
        names = f"{layer.name}.weight", f"{layer.name}.bias"
        constants.extend(map(numpy_helper.from_array, folded(stored, layer), names, strict=True))
        maps = node("Conv", source, *names, strides=[layer.stride] * 2, pads=[layer.kernel // 2] * 4)
        maps = node("Add", maps, plus) if plus else maps
        return node("Relu", maps) if layer.relu else maps

    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in walk(table, "pictures", apply)]
    pictures = helper.make_tensor_value_info("pictures", TensorProto.FLOAT, ["count", 3, "height", "width"])
    graph = helper.make_graph(nodes, "detector", [pictures], outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    return model.SerializeToString()


class OnnxRunner:
    def __init__(self, stored: Callable[[], Mapping[str, np.ndarray]], classes: int, weights_digest: str) -> None:
        self._stored, self._classes, self._digest = stored, classes, weights_digest
        self._session = cache(self._open)

    def _open(self, masks: bool) -> onnxruntime.InferenceSession:
        table = layers(self._classes, masks)
        path = cache_folder("networks") / f"{digest(to_json([__version__, self._digest, table]))}.onnx"
        if not path.is_file():  # the library that writes it takes longer to import than most checks do to run
            write_whole(path, _graph(self._stored(), table))
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers run several at once
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # each session would keep its own peak
        return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])

    def __call__(self, pictures: np.ndarray, masks: bool) -> list[np.ndarray]:
        levels = (pictures.transpose(0, 3, 1, 2).astype(np.float32, order="C") - MEAN) / SPREAD
        return [output.transpose(0, 2, 3, 1) for output in self._session(masks).run(None, {"pictures": levels})]
