"""Between masks and polygons, with no pixel gained or lost."""

from collections.abc import Sequence

import numpy as np

from atss.kernels import kernel
from atss.scenes.window import Window


@kernel
def _rings(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Corners of each outline, where each ends, and a column that a hole starts in (or -1)."""
    height, width = mask.shape
    padded = np.zeros((height + 2, width + 2), np.uint8)
    edges = 0  # along the top of the mask, and not yet walked
    for y in range(height):
        above, line = padded[y, 1:], padded[y + 1, 1:]
        for x in range(width):
            line[x] = mask[y, x]
            edges += line[x] > above[x]
    walked = np.zeros((height, width), np.bool_)  # each pixel's top edge
    corners = np.empty((4 * edges, 2), np.int32)
    ends = np.empty(len(corners) // 4, np.int64)
    count = rings = 0
    for start_y in range(height):
        for start_x in range(width if edges else 0):
            if padded[start_y + 1, start_x + 1] <= padded[start_y, start_x + 1] or walked[start_y, start_x]:
                continue
            x, y, dx, dy, area = start_x, start_y, 1, 0, 0
            while True:  # with the mask on the right hand
                if dx == 1:
                    walked[y, x] = True
                    edges -= 1
                x, y = x + dx, y + dy
                area += x * dy
                ahead_right = padded[y + (dy + dx + 1) // 2, x + (dx - dy + 1) // 2]
                ahead_left = padded[y + (dy - dx + 1) // 2, x + (dx + dy + 1) // 2]
                if not ahead_right or ahead_left:
                    dx, dy = (dy, -dx) if ahead_right else (-dy, dx)
                    corners[count, 0], corners[count, 1] = x, y
                    count += 1
                if x == start_x and y == start_y and dx == 1:
                    break
            if area < 0:
                return corners[:0], ends[:0], start_x
            ends[rings] = count
            rings += 1
    return corners[:count], ends[:rings], -1


def trace(mask: np.ndarray, x: int = 0, y: int = 0) -> tuple[np.ndarray, ...]:
    """Polygons along the pixel edges of a mask whose corner is at (x, y)."""
    corners, ends, hole = _rings(np.ascontiguousarray(mask, bool))
    if hole >= 0:  # COCO and YOLO polygons cannot have holes, so cut the mask in two through it
        return trace(mask[:, :hole], x, y) + trace(mask[:, hole:], x + hole, y)
    corners = corners + np.array((x, y), np.int32)
    stops = ends.tolist()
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
