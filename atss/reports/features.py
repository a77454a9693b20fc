"""Features of crops from a pretrained network, cached by the crops' own pixels."""

import io
import logging
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from atss.errors import AtssError, suggestion
from atss.progress import progress
from atss.storage.files import cache_folder, digest, to_json, write_whole
from atss.storage.listing import stamps

SIDE = 112  # of every crop: about an airliner's own pixels at 0.5 m, and eight of DINOv2's patches
BATCH = 32

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Network:
    timm_name: str
    side: int | None  # what it is shown; None for its own default


NETWORKS = {
    "dinov2": Network("vit_small_patch14_dinov2.lvd142m", SIDE),
    "vgg19": Network("vgg19.tv_in1k", 224),
    "inception": Network("inception_v3.tv_in1k", 299),
}


class Extractor:
    def __init__(self, name: str, device: str) -> None:
        """`name` is one of NETWORKS, or a timm model saved as config.json and model.safetensors."""
        self.name, self.device, self.seconds, path = name, device, 0.0, Path(name)
        if name in NETWORKS:
            self.network, self._key = NETWORKS[name], to_json(NETWORKS[name])
            return
        if not path.exists():
            raise AtssError(f"--features: no network or file is called '{name}'. {suggestion(name, NETWORKS)}")
        folder = path if path.is_dir() else path.parent
        if not all((folder / part).is_file() for part in ("config.json", "model.safetensors")):
            raise AtssError(f"{folder}: a local network needs timm's config.json and model.safetensors")
        self.network, self._key = Network(f"local-dir:{folder}", None), to_json(stamps(folder))

    @cached_property
    def _model(self) -> Any:
        import timm
        from safetensors import SafetensorError

        from atss.models.checkpoint import place
        from atss.models.device import choose_device

        options: dict[str, Any] = {"img_size": SIDE} if self.name == "dinov2" else {}
        try:
            model: Any = timm.create_model(self.network.timm_name, pretrained=True, num_classes=0, **options)
        except (OSError, RuntimeError, ValueError, KeyError, SafetensorError) as error:
            raise AtssError(
                f"the weights of {self.network.timm_name} could not be loaded or downloaded "
                f"({str(error).splitlines()[0]}). Connect once, or give --features a timm model's folder."
            ) from error
        if self.name == "vgg19":  # the paper stops at fc6, and timm at fc7
            import torch

            model.pre_logits.fc2 = torch.nn.Identity()
        return place(model.eval(), choose_device(self.device))

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        cached = cache_folder("features") / f"{digest(self._key, crops.tobytes())}.npy"
        if cached.is_file():
            log.info("Reusing the features of %d crops", len(crops))
            return np.load(cached)
        started, buffer = time.perf_counter(), io.BytesIO()
        features = self._extract(crops)
        self.seconds += time.perf_counter() - started
        np.save(buffer, features)
        write_whole(cached, buffer.getvalue())
        return features

    def _extract(self, crops: np.ndarray) -> np.ndarray:
        import torch
        import torch.nn.functional as F

        from atss.models.device import choose_device, imagenet_input

        model, device, found = self._model, choose_device(self.device), []
        settings = model.pretrained_cfg
        side = self.network.side or settings["input_size"][-1]
        # In float32: the figures must not depend on the machine.
        with torch.inference_mode(), progress("Extracting features", len(crops)) as advance:
            for start in range(0, len(crops), BATCH):
                batch = imagenet_input(crops[start : start + BATCH], device, settings["mean"], settings["std"])
                found.append(model(F.interpolate(batch, (side, side), mode="bilinear", antialias=True)).cpu().numpy())
                advance(len(batch))
        return np.concatenate(found)
