"""A stored detector, and the way to run it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from atss.errors import AtssError
from atss.models.card import CARD, DETECTOR, WEIGHTS, read_card
from atss.storage.stores import StrPath

STARTER = Path(__file__).with_name("starter")
WITHOUT_TORCH = "onnx"  # in place of a device
# From 8-bit pictures, and whether masks are wanted, to the network's outputs with their channels last.
Runner = Callable[[np.ndarray, bool], list[np.ndarray]]


@dataclass(frozen=True)
class Detector:
    """It holds no weights, so it can travel to workers."""

    path: Path | None  # None for the starter, which each worker finds in its own install
    classes: tuple[str, ...]
    gsd: float  # metres per pixel, at which it looks over a scene
    box_margin: float | None  # of the boxes that it learnt, if that is known
    knows_shapes: bool  # whether it has learnt keypoints and masks
    weights_digest: str

    @classmethod
    def open(cls, path: StrPath | None) -> Detector:
        folder = Path(path).absolute() if path else None
        card = read_card(folder or STARTER, DETECTOR)
        facts = (card[key] for key in ("gsd", "box_margin", "knows_shapes", "weights_digest"))
        return cls(folder, tuple(card["classes"]), *facts)

    @property
    def folder(self) -> Path:
        return self.path or STARTER

    @property
    def files(self) -> list[Path]:
        return [self.path / CARD, self.path / WEIGHTS] if self.path else []

    def card(self) -> dict:
        card = read_card(self.folder, DETECTOR)
        if card["weights_digest"] != self.weights_digest:
            raise AtssError(f"{self.folder}: changed during the run")
        return card

    def weights(self) -> dict[str, np.ndarray]:
        from safetensors.numpy import load

        self.card()
        return load((self.folder / WEIGHTS).read_bytes())

    def runner(self, device: str) -> Runner:
        return _runner(self, device)


@lru_cache(maxsize=4)
def _runner(detector: Detector, device: str) -> Runner:
    if device == WITHOUT_TORCH:
        from atss.models.detector.onnx_runner import OnnxRunner

        return OnnxRunner(detector.weights, len(detector.classes), detector.weights_digest)
    from atss.models.detector.network import TorchRunner
    from atss.models.device import choose_device

    return TorchRunner(detector.weights(), len(detector.classes), choose_device(device))
