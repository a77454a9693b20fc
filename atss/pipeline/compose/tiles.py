"""Composing a shard's tiles: the one path to pixels, for `generate`, `preview` and the torch dataset."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress, groupby
from random import Random
from typing import Any

import cv2
import numpy as np

from atss.aircraft.shelters import Sight
from atss.aircraft.sources import Order
from atss.labels.label import Label
from atss.models.framing import REFINER_REACH
from atss.pipeline.compose.annotate import real_label, synthetic_label
from atss.pipeline.compose.blots import read_ground
from atss.pipeline.compose.canvas import Canvas
from atss.pipeline.compose.effects.conditions import under_conditions
from atss.pipeline.compose.effects.state import in_its_state
from atss.pipeline.compose.refine import refine
from atss.pipeline.compose.shards import Shard, View
from atss.pipeline.compose.sprite import Sprite, make_sprite
from atss.pipeline.job.scenes import Scene
from atss.pipeline.plan.table import BLENDS, GROUNDS, Row
from atss.pipeline.render import batch_name
from atss.scenes.ground import body_axes
from atss.scenes.look import Look
from atss.scenes.radiometry import displayed
from atss.scenes.window import Window

EXPOSURE = (0.82, 1.18)  # of white paint, against the scene's own white
CONDITIONS_STREAM = 7  # apart from the random streams of the plan
SPARE = 40  # pixels read around what a layout needs, so that the next layout seldom reads again


@dataclass(frozen=True, slots=True)
class Aircraft:
    row: Row
    sprite: Sprite
    look: Look
    matched: bool  # to the sensor; a photograph has been through one already
    surround: tuple[float, ...] | None
    sight: Sight
    facts: dict[str, Any]  # for its label


@dataclass(frozen=True, slots=True)
class Tile:
    image_id: int
    view: View
    window: Window
    canvas: Canvas
    aircraft: list[Aircraft]  # that may show in it
    shard: Shard

    @property
    def pixels(self) -> np.ndarray:
        """In the scene's own bands and depth."""
        pixels, scene = self.canvas.pixels[self.window.within(self.canvas.window)], self.view.scene
        if not self.shard.conditions or scene.split != "train":
            return pixels
        rng = np.random.default_rng([self.shard.seed, CONDITIONS_STREAM, self.image_id])
        return under_conditions(pixels, self.valid, scene.raster, scene.gsd, self.shard.conditions, rng)

    @property
    def valid(self) -> np.ndarray:
        return self.canvas.valid[self.window.within(self.canvas.window)]

    @property
    def rgb(self) -> np.ndarray:
        return displayed(self.canvas.stretch, self.pixels, self.valid)

    def labels(self) -> list[Label]:
        """Of all that it shows, clipped to it and in its own pixels."""
        return self._labels(self.view.scene.labels, self.aircraft, self.window)

    def uncut_labels(self) -> list[Label]:
        """Of the aircraft whose middle it holds, whole and in the scene's pixels."""
        extent = self.view.scene.raster.extent
        last = (extent.width - 1, extent.height - 1)
        real = [label for label in self.view.scene.labels if self.window.holds(*np.clip(label.centre, 0, last))]
        return self._labels(real, [one for one in self.aircraft if self.window.holds(one.row.x, one.row.y)], extent)

    def _labels(self, real: list[Label], aircraft: list[Aircraft], frame: Window) -> list[Label]:
        labels = [real_label(label, frame) for label in real]
        for one in aircraft:
            valid = self.canvas.valid[one.sprite.window.within(self.canvas.window)]
            shown = cv2.bitwise_and(one.sprite.mask.view(np.uint8), valid.view(np.uint8)).view(bool)
            labels.append(synthetic_label(one.sprite, shown, frame, self.shard.margin, one.sight, **one.facts))
        return [
            replace(label, crowd=True) if label.visible < self.shard.min_visible else label for label in labels if label
        ]


def _prepare(shard: Shard, scene: Scene, row: Row, axes: np.ndarray, picture: np.ndarray | None) -> Aircraft:
    fleet = shard.fleets[row.fleet]
    look = shard.looks[row.block]
    blend = BLENDS[row.blend]
    ground = GROUNDS[row.ground]
    rng = Random(row.seed + 2**32)  # apart from the source's own, which takes the plain seed
    attended = rng.random() < shard.equipment and ground not in ("exact", "line")
    order = Order(row.variant, row.length, row.span, scene.gsd, row.seed, attended, picture)
    sun = scene.sun.seen_from(row.heading)
    target, sight, states = in_its_state(fleet, order, sun)
    sprite = make_sprite(
        target,
        (row.x, row.y),
        axes,
        sun,
        scene.ambient,
        levels=look.levels if blend == "alpha" else None,
        exposure=fleet.exposure * (rng.uniform(*EXPOSURE) if blend == "alpha" else 1),
        blur=look.blur if fleet.blur is None else fleet.blur,
        hard=blend == "paste",
    )
    details = {
        "aircraft_id": row.id,
        "type": fleet.sizes.names[row.variant],
        "source": fleet.source_name,
        "blend": blend,
        "length": round(row.length, 2),
        "ground": ground,
    }
    if states:
        details["state"] = " ".join(states)
    facts = {"category": fleet.category, "heading": row.heading, "details": details}
    matched = blend != "paste" and not target.blur
    return Aircraft(row, sprite, look, matched, target.surround if blend == "poisson" else None, sight, facts)


def _aircraft(shard: Shard, view: View, rendered: Callable[[int], np.ndarray]) -> Iterator[Aircraft]:
    rows = view.rows
    if not len(rows):
        return
    all_axes = view.scene.raster.ground.frames(np.column_stack([rows["x"], rows["y"]])) @ body_axes(rows["heading"])
    for row, axes in zip(map(Row._make, rows.tolist()), all_axes, strict=True):
        yield _prepare(shard, view.scene, row, axes, rendered(row.batch)[row.slot] if row.batch >= 0 else None)


def compose(shard: Shard) -> Iterator[Tile]:
    @cache
    def rendered(batch: int) -> np.ndarray:
        return np.load(io.BytesIO((shard.rendered / batch_name(batch)).read_bytes()))

    for _, views in groupby(shard.views, lambda view: view.block):
        ground: tuple[Window, np.ndarray, np.ndarray] | None = None  # read once for all layouts of a block
        for view in views:
            raster = view.scene.raster
            aircraft = list(_aircraft(shard, view, rendered))
            painted = [one.sprite.window.grown(REFINER_REACH) for one in aircraft]
            needed = Window.around([window for _, window in view.tiles] + painted)
            if ground is None or ground[0].overlap(needed) != needed:
                window = needed.grown(SPARE if aircraft else 0)
                ground = (window, *read_ground(view.scene, window))
            canvas = Canvas(raster, *ground)
            _paint(shard, view, canvas, aircraft)
            yield from _cut(shard, view, canvas, aircraft)


def _keep_equipment_off_aircraft(view: View, canvas: Canvas, sprites: list[Sprite]) -> None:
    """Or a neighbour's label would cover a jet bridge."""
    if not any(sprite.has_equipment for sprite in sprites):
        return
    taken = np.zeros(canvas.valid.shape, bool)
    for label in view.scene.labels:
        if part := label.window.overlap(canvas.window):
            taken[part.within(canvas.window)] = True
    for sprite in sprites:
        taken[sprite.window.within(canvas.window)] |= sprite.mask
    for sprite in sprites:
        if sprite.has_equipment and (covered := taken[sprite.window.within(canvas.window)] & ~sprite.mask).any():
            sprite.colour[covered] = 0


def _paint(shard: Shard, view: View, canvas: Canvas, aircraft: list[Aircraft]) -> None:
    for one in aircraft if shard.shadows else ():
        canvas.shadow(one.sprite, one.look.levels[0], view.scene.ambient)
    _keep_equipment_off_aircraft(view, canvas, [one.sprite for one in aircraft])
    for one in aircraft:
        canvas.paint(one.sprite, one.look, one.row.seed, one.surround, matched=one.matched)
    if shard.refiner and aircraft:
        refine(canvas, [one.sprite for one in aircraft], shard.refiner)
    for one in aircraft:
        canvas.make_visible(one.sprite)


def _cut(shard: Shard, view: View, canvas: Canvas, aircraft: list[Aircraft]) -> Iterator[Tile]:
    left, top, width, height = np.array([one.sprite.window for one in aircraft]).reshape(-1, 4).T
    for image_id, window in view.tiles:
        near = aircraft
        if len(view.tiles) > 1:
            across = (left < window.right) & (left + width > window.x)
            near = list(compress(aircraft, across & (top < window.bottom) & (top + height > window.y)))
        yield Tile(image_id, view, window, canvas, near, shard)
