"""Stage 4: pictures that a network draws for the ground under them, in batches that are kept for composing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from atss.aircraft.sources import Source
from atss.models.framing import FILL
from atss.pictures import resize
from atss.pipeline.plan.build import Plan
from atss.scenes.ground import body_axes
from atss.scenes.raster import Raster
from atss.scenes.window import Window
from atss.storage.kinds import WORK
from atss.storage.ownership import Outbox


def batch_name(number: int) -> str:
    return f"{WORK}/rendered-{number:06}.npy"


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
    outbox: Outbox
    name: str
    device: str

    def __call__(self) -> None:
        ground: list[np.ndarray] = []
        for scene, raster in self.rasters.items():
            ground += _ground_under(self.rows[self.rows["scene"] == scene], raster, self.source.picture_side)
        pictures = self.source.draw(np.stack(ground), self.rows["seed"].tolist(), self.device)
        with self.outbox.staged() as folder:
            (folder / WORK).mkdir()
            np.save(folder / self.name, pictures)


def render_batches(plan: Plan, outbox: Outbox, device: str, only: np.ndarray | None = None) -> list[RenderBatch]:
    """All of them, or those that hold any of the rows `only`."""
    rows = plan.rows[plan.rows["batch"] >= 0]
    if only is not None:
        rows = rows[np.isin(rows["batch"], only["batch"])]
    rows = rows[np.argsort(rows["batch"], kind="stable")]
    batches = []
    for run in np.split(rows, np.flatnonzero(np.diff(rows["batch"])) + 1) if len(rows) else []:
        source = plan.job.fleets[run["fleet"][0]].source
        rasters = {scene: plan.scenes[scene].raster for scene in np.unique(run["scene"]).tolist()}
        batches.append(RenderBatch(source, run, rasters, outbox, batch_name(run["batch"][0]), device))
    return batches
