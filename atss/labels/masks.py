"""Between masks and polygons, with no pixel gained or lost."""

from collections.abc import Sequence

import numpy as np

from atss.kernels import kernel, unsigned
from atss.scenes.window import Window


@kernel
def _rings(mask: np.ndarray, left: int, top: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Corners of each outline, where each ends, and a column that a hole starts in (or -1)."""
    height, width = mask.shape
    stride, edges = width + 2, 0  # along the top of the mask, and not yet walked
    padded, unwalked = np.zeros((height + 2) * stride, np.uint8), np.zeros((height + 2) * stride, np.uint8)
    for y in range(height):
        above, line, tops = padded[y * stride + 1 :], padded[(y + 1) * stride + 1 :], unwalked[(y + 1) * stride + 1 :]
        for x in range(width):
            is_top = mask[y, x] > above[x]
            line[x], tops[x], edges = mask[y, x], is_top, edges + is_top
    corners, ends = np.empty((4 * edges, 2), np.int32), np.empty(edges, np.int64)
    count = rings = 0
    for start in range(len(unwalked)):
        if not edges:
            break
        if not unwalked[start]:
            continue
        # A corner is known by the pixel below it and to its right. The mask is on the right hand.
        at, x, y, dx, dy, area = start, start % stride - 1, start // stride - 1, 1, 0, 0
        while True:
            if dx == 1:
                unwalked[unsigned(at)], edges = 0, edges - 1
            x, y, at = x + dx, y + dy, at + dx + dy * stride
            area += x * dy
            ahead_right = padded[unsigned(at + ((dy + dx - 1) >> 1) * stride + ((dx - dy - 1) >> 1))]
            ahead_left = padded[unsigned(at + ((dy - dx - 1) >> 1) * stride + ((dx + dy - 1) >> 1))]
            if not ahead_right or ahead_left:
                dx, dy = (dy, -dx) if ahead_right else (-dy, dx)
                corners[unsigned(count), 0], corners[unsigned(count), 1] = x + left, y + top
                count += 1
            if at == start and dx == 1:
                break
        if area < 0:
            return corners[:0], ends[:0], x
        ends[rings] = count
        rings += 1
    return corners[:count], ends[:rings], -1


def trace(mask: np.ndarray, x: int = 0, y: int = 0) -> tuple[np.ndarray, ...]:
    """Polygons along the pixel edges of a mask whose corner is at (x, y)."""
    corners, ends, hole = _rings(np.ascontiguousarray(mask, bool).view(np.uint8), int(x), int(y))
    if hole >= 0:  # COCO and YOLO polygons cannot have holes, so cut the mask in two through it
        return trace(mask[:, :hole], x, y) + trace(mask[:, hole:], x + hole, y)
    stops, corners = ends.tolist(), corners.copy()  # or each label would hold all the room that was made for them
    return tuple(corners[start:stop] for start, stop in zip([0, *stops], stops, strict=False))


def trace_runs(runs: Sequence[int], height: int) -> tuple[np.ndarray, ...]:
    """Polygons from the lengths of runs, off and on in turn, down the columns of an image that may be huge."""
    edges = np.cumsum(runs, dtype=np.int64)
    starts, ends = edges[0 : len(edges) // 2 * 2 : 2], edges[1::2]
    if not (ends > starts).any():
        return ()
    left, right = starts[0] // height, (ends[-1] - 1) // height + 1
    columns = np.zeros((right - left) * height, bool)
    for start, end in zip(starts - left * height, ends - left * height, strict=True):
        columns[start:end] = True
    mask = columns.reshape(-1, height).T
    top, bottom = np.flatnonzero(mask.any(1))[[0, -1]]
    return trace(mask[top : bottom + 1], left, top)


def rasterise(polygons: Sequence[np.ndarray], window: Window) -> np.ndarray:
    """The part of a mask inside `window`, exactly as pycocotools draws it."""
    from pycocotools import mask as rle

    flat = [(polygon - window[:2]).ravel().tolist() for polygon in polygons]
    return np.ascontiguousarray(rle.decode(rle.merge(rle.frPyObjects(flat, window.height, window.width))), bool)


def polygon_area(polygons: Sequence[np.ndarray]) -> float:
    return float(sum(abs(p[:, 0] @ np.roll(p[:, 1], 1) - p[:, 1] @ np.roll(p[:, 0], 1)) for p in polygons)) / 2
