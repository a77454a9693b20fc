"""A contact sheet of some of a plan's tiles, with their labels drawn on."""

from itertools import compress

import numpy as np

from atss.labels.draw import draw_labels
from atss.pictures import contact_sheet
from atss.pipeline.compose.shards import Shard
from atss.pipeline.compose.tiles import compose
from atss.pipeline.output.writers import Writer
from atss.pipeline.plan.build import Plan

CELL = 512


def sample_tiles(plan: Plan, count: int) -> list[int]:
    """Spread over the run, among the tiles that have synthetic aircraft if any do."""
    occupied, areas = [], []
    for number in np.unique(np.linspace(0, len(plan.tiles) - 1, 40 * count).astype(int)).tolist():
        block, layout, index, _ = plan.tiles[number].tolist()
        scene, _, windows = plan.surveys[block].block
        rows, window = plan.layout_rows(scene, layout), windows[index]
        if window.holds(rows["x"], rows["y"]).any():
            occupied.append(number)
            areas.append(window.width * window.height)
    occupied = list(compress(occupied, 2 * np.array(areas) >= max(areas, default=0)))  # no edge strips
    numbers = np.array(occupied or range(min(count, len(plan.tiles))))
    return np.unique(numbers[np.linspace(0, len(numbers) - 1, count).astype(int)]).tolist()


def draw_sheet(shard: Shard, writer: Writer) -> np.ndarray:
    pictures = []
    for tile in compose(shard):
        _, image = writer.image_of(tile)
        labels = [label.moved(image.x - tile.window.x, image.y - tile.window.y) for label in writer.labels(tile)]
        pictures.append(draw_labels(tile.rgb, labels, CELL))
    return contact_sheet(pictures, CELL)
