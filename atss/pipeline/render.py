"""Stage 4: pictures that a network draws for the ground under them, in batches that are kept for composing."""

import math
from collections.abc import Iterator, Sequence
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


def _read(raster: Raster, windows: list[Window]) -> Iterator[np.ndarray]:
    """All at once if they lie close together."""
    whole = Window.around(windows)
    if whole.width * whole.height > sum(window.width * window.height for window in windows):
        return (raster.stretch.display(pixels) for pixels, _ in raster.read_many(windows))
    rgb = raster.read_rgb(whole)
    return (rgb[window.within(whole)] for window in windows)


def _ground_under(rows: np.ndarray, raster: Raster, side: int) -> Iterator[np.ndarray]:
    """Framed as a training chip is. Each is warped at twice its size and then averaged down, against aliasing."""
    centres = np.c_[rows["x"], rows["y"]]
    metres = np.maximum(rows["length"], rows["span"]) / FILL
    all_axes = raster.ground.frames(centres) @ body_axes(rows["heading"]) * metres[:, None, None] / (2 * side)
    reaches = np.abs(all_axes).sum(2).max(1) * side + 1
    windows = [Window.square(x, y, 2 * math.ceil(reach)) for (x, y), reach in zip(centres, reaches, strict=True)]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for centre, axes, window, rgb in zip(centres, all_axes, windows, _read(raster, windows), strict=True):
        matrix = np.c_[axes, centre - window[:2] - 0.5 - axes.sum(1) * (side - 0.5)]
        turned = cv2.warpAffine(rgb, matrix, (2 * side, 2 * side), flags=flags)
        yield resize(turned, side, side)


@dataclass(frozen=True)
class Render:
    """One or more batches of one source, drawn at once."""

    source: Source
    rows: np.ndarray  # sorted by batch, and so by scene
    rasters: dict[int, Raster]
    outbox: Outbox
    device: str

    def __call__(self) -> None:
        ground: list[np.ndarray] = []
        for scene, raster in self.rasters.items():
            ground += _ground_under(self.rows[self.rows["scene"] == scene], raster, self.source.picture_side)
        pictures = self.source.draw(np.stack(ground), self.rows["seed"].tolist(), self.device)
        with self.outbox.staged() as folder:
            (folder / WORK).mkdir()
            for batch in np.unique(self.rows["batch"]).tolist():
                np.save(folder / batch_name(batch), pictures[self.rows["batch"] == batch])


def batches_of(rows: np.ndarray) -> list[int]:
    return np.unique(rows["batch"][rows["batch"] >= 0]).tolist()


def renders(plan: Plan, batches: Sequence[int], outbox: Outbox, device: str, together: int = 1) -> list[Render]:
    """The tasks that draw these batches, with up to `together` in each."""
    rows, tasks = plan.rows[np.isin(plan.rows["batch"], batches)], []
    sources = [fleet.source for fleet in plan.job.fleets]
    for source in dict.fromkeys(sources[index] for index in np.unique(rows["fleet"]).tolist()):
        own = rows[np.array([other == source for other in sources])[rows["fleet"]]]
        for run in np.split(own, np.flatnonzero(np.diff(own["batch"] // together)) + 1):
            rasters = {scene: plan.scenes[scene].raster for scene in np.unique(run["scene"]).tolist()}
            tasks.append(Render(source, run, rasters, outbox, device))
    return tasks
