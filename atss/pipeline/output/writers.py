"""One writer for each kind of output: a file for each tile, or for each whole scene."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from atss.labels.label import Label, LabelledImage
from atss.manifest import Output
from atss.pipeline.compose.tiles import Tile
from atss.pipeline.job.scenes import Scene
from atss.pipeline.output.tile_files import transform_of, write_cog
from atss.pipeline.plan.build import Plan
from atss.pipeline.survey.blocks import Tiling
from atss.scenes.raster import Raster
from atss.scenes.window import Window
from atss.storage.files import safe_name
from atss.storage.kinds import WORK
from atss.storage.ownership import Outbox
from atss.workers import Task

PIECE_SIDE = 2048  # of a whole scene, composed at a time


class Writer(Protocol):
    @property
    def tiling(self) -> Tiling: ...

    @property
    def tiles_are_images(self) -> bool: ...

    def image_of(self, tile: Tile) -> tuple[int, Window]:
        """The id of the dataset's image that a tile belongs to, and what that image shows of the scene."""

    def labels(self, tile: Tile) -> list[Label]:
        """What the tile adds to that image, in the image's pixels."""

    def file_name(self, image_id: int, scene: Scene) -> str: ...

    def path_of(self, tile: Tile) -> str:
        """Where its pixels go, within the dataset's folder."""

    def joining(self, plan: Plan, outbox: Outbox) -> list[Task]:
        """What makes images of the tiles, once every tile is written."""

    def count_images(self, plan: Plan) -> dict[str, int]:
        """By split."""


def _file_name(image_id: int, scene: Scene, suffix: str) -> str:
    return f"{image_id:06}_{safe_name(scene.raster.path.stem)}.{suffix}"


@dataclass(frozen=True)
class TileWriter:
    tiling: Tiling
    suffix: str
    tiles_are_images = True

    def image_of(self, tile: Tile) -> tuple[int, Window]:
        return tile.image_id, tile.window

    def labels(self, tile: Tile) -> list[Label]:
        return tile.labels()

    def file_name(self, image_id: int, scene: Scene) -> str:
        return _file_name(image_id, scene, self.suffix)

    def path_of(self, tile: Tile) -> str:
        return f"images/{tile.view.scene.split}/{self.file_name(tile.image_id, tile.view.scene)}"

    def joining(self, plan: Plan, outbox: Outbox) -> list[Task]:
        return []

    def count_images(self, plan: Plan) -> dict[str, int]:
        images: Counter[str] = Counter()
        blocks, counts = np.unique(plan.tiles["block"], return_counts=True)
        for block, count in zip(blocks.tolist(), counts.tolist(), strict=True):
            images[str(plan.scene_of(block).split)] += count
        return dict(images)


def _join(name: str, raster: Raster, pieces: list[tuple[Window, Path]], outbox: Outbox) -> None:
    with outbox.staged() as folder:
        write_cog(folder / name, raster, pieces)


class WholeSceneWriter:
    """Its tiles are pieces, which are kept aside and then joined into a COG for each scene."""

    tiling = Tiling(PIECE_SIDE, are_pieces=True)
    tiles_are_images = False

    def image_of(self, tile: Tile) -> tuple[int, Window]:
        return tile.view.scene_index + 1, tile.view.scene.raster.extent

    def labels(self, tile: Tile) -> list[Label]:
        return tile.uncut_labels()

    def file_name(self, image_id: int, scene: Scene) -> str:
        return _file_name(image_id, scene, "tif")

    def path_of(self, tile: Tile) -> str:
        return self._piece(tile.image_id)

    def _piece(self, number: int) -> str:
        return f"{WORK}/pieces/{number}.tif"

    def joining(self, plan: Plan, outbox: Outbox) -> list[Task]:
        pieces: dict[int, list[tuple[Window, Path]]] = {}
        for number, (block, _, index, _) in enumerate(plan.tiles.tolist(), 1):
            scene_index, _, windows = plan.surveys[block].block
            pieces.setdefault(scene_index, []).append((windows[index], outbox.folder / self._piece(number)))
        return [
            partial(
                _join, f"images/{scene.split}/{self.file_name(index + 1, scene)}", scene.raster, pieces[index], outbox
            )
            for index, scene in enumerate(plan.job.scenes)
        ]

    def count_images(self, plan: Plan) -> dict[str, int]:
        return dict(Counter(str(scene.split) for scene in plan.job.scenes))


def writer_for(output: Output) -> Writer:
    return (
        WholeSceneWriter() if output.image == "cog" else TileWriter(Tiling(output.tile, output.overlap), output.image)
    )


def describe_image(scene: Scene, window: Window, layout: int, name: str) -> LabelledImage:
    details = {"scene": scene.name, "window": tuple(window), "layout": layout, "sun": scene.sun[:2]}
    if scene.raster.ground.crs:
        details |= {"crs": scene.raster.ground.crs, "transform": transform_of(scene.raster, window)}
    return LabelledImage(Path(name), window.width, window.height, gsd=round(scene.gsd, 6), details=details)
