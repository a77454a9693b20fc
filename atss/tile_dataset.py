"""Tiles composed on the fly, for a torch DataLoader."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from atss.errors import AtssError
from atss.labels.masks import rasterise
from atss.manifest import ManifestSource
from atss.pipeline.compose.shards import rendered_shard
from atss.pipeline.compose.tiles import compose
from atss.pipeline.job.load import load_job
from atss.pipeline.plan.build import make_plan
from atss.pipeline.run.stages import survey
from atss.pipeline.run.workers import Workers
from atss.scenes.window import Window


def _clean_up(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked DataLoader worker
        shutil.rmtree(folder, ignore_errors=True)


class TileDataset(Dataset[tuple[torch.Tensor, dict[str, Any]]]):
    """A manifest's training tiles as (image, target), in the form of torchvision's detectors.

    The image is 8-bit RGB with channels first. The target has `boxes` (left, top, right, bottom), `labels`
    (from 1, into `categories`), `masks`, `keypoints`, `synthetic` and `image_id`. Epoch 0 is what
    `atss generate` writes; `set_epoch` draws fresh layouts on the same ground.
    """

    def __init__(self, manifest: ManifestSource, *, device: str = "cpu") -> None:
        self._job, self._device = load_job(manifest), device
        if self._job.manifest.output.image == "cog":
            raise AtssError("a TileDataset gives tiles: leave out `image: cog`")
        self.categories = self._job.categories
        with Workers(1) as workers:
            self._surveys = survey(self._job, workers)
        self._folder = Path(tempfile.mkdtemp(prefix="atss-"))
        weakref.finalize(self, _clean_up, self._folder, os.getpid())
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        """Call it before iterating, on a DataLoader whose workers are not persistent."""
        shutil.rmtree(self._folder, ignore_errors=True)
        self._plan = make_plan(self._job, self._surveys, self._job.manifest.seed + epoch * 2**63)
        self.shortfalls = self._plan.shortfalls
        self._numbers = [
            n for n, block in enumerate(self._plan.tiles["block"]) if self._plan.scene_of(block).split == "train"
        ]

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, dict[str, Any]]:
        (tile,) = compose(rendered_shard(self._plan, [self._numbers[index]], self._folder, self._device))
        whole, labels = Window(0, 0, *tile.window[2:]), tile.labels()
        boxes = np.array([label.bbox for label in labels], np.float32).reshape(-1, 4)
        masks = np.array([rasterise(label.polygons or [label.corners], whole) for label in labels], np.uint8)
        keypoints = [np.zeros((4, 3)) if label.keypoints is None else label.keypoints for label in labels]
        return torch.from_numpy(tile.rgb.transpose(2, 0, 1).copy()), {
            "boxes": torch.from_numpy(np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]),
            "labels": torch.tensor([self.categories.index(label.category) + 1 for label in labels], dtype=torch.int64),
            "masks": torch.from_numpy(masks.reshape(-1, whole.height, whole.width)),
            "keypoints": torch.from_numpy(np.array(keypoints, np.float32).reshape(-1, 4, 3)),
            "synthetic": torch.tensor([label.synthetic for label in labels], dtype=torch.bool),
            "image_id": tile.image_id,
        }
