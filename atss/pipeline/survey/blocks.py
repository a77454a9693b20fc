"""Cutting scenes into tiles, and tiles into blocks small enough for one task to hold."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from atss.scenes.window import Window

BLOCK_SIDE = 2560
NARROWEST_TILE = 32


class Tiling(NamedTuple):
    side: int
    overlap: int = 0
    are_pieces: bool = False  # of a whole scene, so that none is left out and their edges cut nothing


class Block(NamedTuple):
    scene: int
    window: Window  # the blocks of a scene cover it once
    tiles: list[Window]  # those that start in it; with overlap they reach past it


def _spans(extent: int, tile: int, overlap: int) -> list[tuple[int, int]]:
    if extent <= tile:
        return [(0, extent)]
    if overlap:  # the last steps back to keep its size
        return [(start, tile) for start in (*range(0, extent - tile, tile - overlap), extent - tile)]
    starts = list(range(0, extent, tile))
    starts[-1] = min(starts[-1], extent - min(NARROWEST_TILE, tile // 2))  # trainers reject slivers
    return [(start, end - start) for start, end in zip(starts, [*starts[1:], extent], strict=True)]


def _runs(extent: int, tile: int, overlap: int) -> Iterator[tuple[int, int, list[tuple[int, int]]]]:
    spans = _spans(extent, tile, overlap)
    groups = np.array_split(np.arange(len(spans)), min(len(spans), math.ceil(extent / BLOCK_SIDE)))
    edges = [*(spans[group[0]][0] for group in groups), extent]
    for group, start, end in zip(groups, edges, edges[1:], strict=False):
        yield start, end - start, [spans[index] for index in group]


def blocks_of(scene: int, extent: Window, tiling: Tiling) -> Iterator[Block]:
    for y, height, rows in _runs(extent.height, tiling.side, tiling.overlap):
        for x, width, columns in _runs(extent.width, tiling.side, tiling.overlap):
            tiles = [Window(left, top, across, down) for top, down in rows for left, across in columns]
            yield Block(scene, Window(x, y, width, height), tiles)
