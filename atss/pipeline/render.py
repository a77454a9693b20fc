"""Stage 4: pictures that a network draws for the ground under them, in batches that are kept for composing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from atss.aircraft.sources import Source
from atss.models.framing import FILL
from atss.pictures import resize
from atss.pipeline.plan.build import Plan
from atss.scenes.ground import body_axes
from atss.scenes.raster import Raster
from atss.scenes.window import Window
from atss.storage.files import atomic


def batch_path(folder: Path, number: int) -> Path:
    return folder / f"rendered-{number:06}.npy"


def _ground_under(rows: np.ndarray, raster: Raster, side: int) -> Iterator[np.ndarray]:
    """Framed as a training chip is. Each is warped at twice its size and then averaged down, against aliasing."""
    centres = np.c_[rows["x"], rows["y"]]
    metres = np.maximum(rows["length"], rows["span"]) / FILL
    all_axes = raster.ground.frames(centres) @ body_axes(rows["heading"]) * metres[:, None, None] / (2 * side)
    reaches = np.abs(all_axes).sum(2).max(1) * side + 1
    windows = [Window.square(x, y, 2 * math.ceil(reach)) for (x, y), reach in zip(centres, reaches, strict=True)]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for centre, axes, window, (pixels, _) in zip(centres, all_axes, windows, raster.read_many(windows), strict=True):
        matrix = np.c_[axes, centre - window[:2] - 0.5 - axes.sum(1) * (side - 0.5)]
        turned = cv2.warpAffine(raster.stretch.display(pixels), matrix, (2 * side, 2 * side), flags=flags)
        yield resize(turned, side, side)


@dataclass(frozen=True)
class RenderBatch:
    source: Source
    rows: np.ndarray
    rasters: dict[int, Raster]
    path: Path
    device: str

    def __call__(self) -> None:
        ground: list[np.ndarray] = []
        for scene, raster in self.rasters.items():
            ground += _ground_under(self.rows[self.rows["scene"] == scene], raster, self.source.picture_side)
        pictures = self.source.draw(np.stack(ground), self.rows["seed"].tolist(), self.device)
        with atomic(self.path) as partial:
            np.save(partial, pictures)


def render_batches(plan: Plan, folder: Path, device: str, only: np.ndarray | None = None) -> list[RenderBatch]:
    """The batches not yet in `folder`: all of them, or those that hold any of the rows `only`."""
    rows = plan.rows[plan.rows["batch"] >= 0]
    if only is not None:
        rows = rows[np.isin(rows["batch"], only["batch"])]
    rows = rows[np.argsort(rows["batch"], kind="stable")]
    batches = []
    for run in np.split(rows, np.flatnonzero(np.diff(rows["batch"])) + 1) if len(rows) else []:
        source, path = plan.job.fleets[run["fleet"][0]].source, batch_path(folder, run["batch"][0])
        if not path.exists():
            rasters = {scene: plan.job.scenes[scene].raster for scene in np.unique(run["scene"]).tolist()}
            batches.append(RenderBatch(source, run, rasters, path, device))
    return batches
