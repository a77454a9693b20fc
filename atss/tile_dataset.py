"""Tiles for a torch DataLoader: composed on the fly from a manifest, or read from a finished dataset."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset
from torchvision import tv_tensors

from atss.errors import AtssError
from atss.labels.dataset import read_run
from atss.labels.label import Label
from atss.labels.masks import rasterise
from atss.labels.split_file import read_splits
from atss.manifest import ManifestSource
from atss.pipeline.compose.shards import rendered_shard
from atss.pipeline.compose.tiles import compose
from atss.pipeline.job.load import load_job
from atss.pipeline.output.record import Summary
from atss.pipeline.output.tile_files import read_rgb
from atss.pipeline.plan.build import Shortfall, make_plan
from atss.pipeline.run.stages import survey
from atss.scenes.window import Window
from atss.workers import Workers

Target = dict[str, Any]
Item = tuple[torch.Tensor, Target]
PER_AIRCRAFT = ("labels", "keypoints", "synthetic")  # besides boxes and masks


class _Tile(NamedTuple):
    image_id: int
    rgb: np.ndarray
    labels: list[Label]


def _clean_up(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked DataLoader worker
        shutil.rmtree(folder, ignore_errors=True)


class _Composed:
    def __init__(self, manifest: ManifestSource, split: str, device: str) -> None:
        self._job = load_job(manifest, device)
        if self._job.manifest.output.image == "cog":
            raise AtssError("a TileDataset gives tiles: leave out `image: cog`")
        self.categories = self._job.categories
        self._split = split
        self._device = device
        with Workers(1) as workers:
            self._surveys = survey(self._job, workers)
        self._folder = Path(tempfile.mkdtemp(prefix="atss-"))  # for rendered batches, which all workers share
        weakref.finalize(self, _clean_up, self._folder, os.getpid())
        self._plan_for(0)

    def _plan_for(self, epoch: int) -> None:
        self._epoch = epoch
        self._plan = plan = make_plan(self._job, self._surveys, self._job.manifest.seed + epoch * 2**63, Workers(1))
        self._numbers = [n for n, block in enumerate(plan.tiles["block"]) if plan.scene_of(block).split == self._split]
        self.shortfalls = plan.shortfalls

    def begin(self, epoch: int) -> None:
        for folder in self._folder.iterdir():
            if folder.name not in (str(epoch), str(self._epoch)):  # workers may still be reading ahead in the last
                shutil.rmtree(folder, ignore_errors=True)
        self._plan_for(epoch)

    def __len__(self) -> int:
        return len(self._numbers)

    def tile(self, index: int, epoch: int) -> _Tile:
        if epoch != self._epoch:  # in a persistent worker
            self._plan_for(epoch)
        (tile,) = compose(rendered_shard(self._plan, [self._numbers[index]], self._folder / str(epoch), self._device))
        return _Tile(tile.image_id, tile.rgb, tile.labels())


class _Stored:
    def __init__(self, folder: Path, split: str) -> None:
        run = read_run(folder)
        splits, self.categories = read_splits(folder, run)
        self.shortfalls = Summary.from_record(run).shortfalls
        self._images = list(splits[split].images()) if split in splits else []
        self._ids = [image["id"] for image in splits[split].image_records] if split in splits else []

    def begin(self, epoch: int) -> None:
        """Every epoch is the same."""

    def __len__(self) -> int:
        return len(self._images)

    def tile(self, index: int, epoch: int) -> _Tile:
        return _Tile(self._ids[index], read_rgb(self._images[index].path), self._images[index].labels)


def _target(tile: _Tile, categories: list[str]) -> Target:
    labels = [label for label in tile.labels if not label.crowd]  # torchvision's detectors have no regions to ignore
    height, width = tile.rgb.shape[:2]
    boxes = np.array([label.bbox for label in labels], np.float32).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    masks = [rasterise(label.polygons or [label.corners], Window(0, 0, width, height)) for label in labels]
    keypoints = np.full((len(labels), 4, 2), np.nan, np.float32)
    for points, label in zip(keypoints, labels, strict=True):
        if label.keypoints is not None:
            shown = label.keypoints[:, 2] > 0
            points[shown] = label.keypoints[shown, :2]
    return {
        "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(height, width)),
        "labels": torch.tensor([categories.index(label.category) + 1 for label in labels], dtype=torch.int64),
        "masks": tv_tensors.Mask(np.array(masks, np.uint8).reshape(-1, height, width)),
        "keypoints": tv_tensors.KeyPoints(keypoints, canvas_size=(height, width)),
        "synthetic": torch.tensor([label.synthetic for label in labels], dtype=torch.bool),
        "image_id": tile.image_id,
    }


def _name_wings(keypoints: torch.Tensor) -> torch.Tensor:
    """A mirrored aircraft's left wing is its right. Nose, left wing, tail and right wing must run anticlockwise."""
    points = keypoints.as_subclass(torch.Tensor)
    back, ahead = points - points.roll(1, 1), points.roll(-1, 1) - points
    turning = (back[..., 0] * ahead[..., 1] - back[..., 1] * ahead[..., 0]).nansum(1)  # any three points tell it
    points = torch.where((turning > 0)[:, None, None], points[:, [0, 3, 2, 1]], points)
    points[turning == 0, 1::2] = torch.nan  # with fewer, nothing says which wing it is
    return points


class TileDataset(Dataset[Item]):
    """One split's tiles as (image, target), made of torchvision's `tv_tensors`, so that its transforms move both.

    `manifest` may also be the folder of a finished dataset. The image is 8-bit RGB with channels first. The
    target has `boxes` (left, top, right, bottom), `labels` (from 1, into `categories`), `masks`, `keypoints` (NaN
    where unknown), `synthetic` and `image_id`. Epoch 0 of a manifest is what `atss generate` writes.
    """

    def __init__(
        self,
        manifest: ManifestSource,
        *,
        split: str = "train",
        transforms: Callable[[torch.Tensor, Target], Item] | None = None,
        device: str = "cpu",
    ) -> None:
        self._tiles: _Stored | _Composed
        if isinstance(manifest, str | os.PathLike) and Path(manifest).is_dir():
            self._tiles = _Stored(Path(manifest), split)
        else:
            self._tiles = _Composed(manifest, split, device)
        if not len(self._tiles):
            raise AtssError(f"there is no '{split}' split")
        self.transforms = transforms
        self.categories = self._tiles.categories
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # so that persistent workers see it change

    @property
    def shortfalls(self) -> list[Shortfall]:
        return self._tiles.shortfalls

    def set_epoch(self, epoch: int) -> None:
        """Draw fresh layouts on the same ground. Call it before each pass over the DataLoader."""
        self._tiles.begin(epoch)
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        return len(self._tiles)

    def __getitem__(self, index: int) -> Item:
        tile = self._tiles.tile(index, int(self._epoch))
        image = tv_tensors.Image(tile.rgb.transpose(2, 0, 1).copy())
        target = _target(tile, self.categories)
        if self.transforms is None:
            return image, target
        image, target = self.transforms(image, target)
        if isinstance(target.get("keypoints"), tv_tensors.KeyPoints):
            target["keypoints"] = tv_tensors.wrap(_name_wings(target["keypoints"]), like=target["keypoints"])
        return image, target

    @staticmethod
    def per_aircraft(item: Item) -> tuple[torch.Tensor, ...]:
        """The `labels_getter` for torchvision's `SanitizeBoundingBoxes`, which by default trims only `labels`."""
        return tuple(item[1][key] for key in PER_AIRCRAFT)

    @staticmethod
    def collate(items: Sequence[Item]) -> tuple[list[torch.Tensor], list[Target]]:
        """A batch as torchvision's detectors take it: two lists, with each keypoint as x, y and visibility."""
        images, targets = [], []
        for image, target in items:
            if any(len(target[key]) != len(target["boxes"]) for key in PER_AIRCRAFT):
                raise AtssError(
                    "a transform dropped boxes but not their keypoints: give it labels_getter=TileDataset.per_aircraft"
                )
            points = _name_wings(target["keypoints"])
            size = torch.tensor(image.shape[-2:][::-1])
            shown = ((points >= 0) & (points <= size)).all(2, keepdim=True)
            images.append(image)
            targets.append(target | {"keypoints": torch.cat([torch.where(shown, points, 0), 2.0 * shown], 2)})
        return images, targets
