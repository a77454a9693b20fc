"""Which of a mesh's axes is up and which is forward, from its three silhouettes.

An aircraft is symmetric from side to side, and shows more from above than from ahead. Its fin stands up and aft.
"""

from typing import NamedTuple

import cv2
import numpy as np

from atss.aircraft.meshes.raster import rasterise
from atss.errors import AtssError

AXES = "xyz"
SIDE = 192  # pixels along the mesh's longest axis
LEAST_SYMMETRY, SURE_SYMMETRY = 0.78, 0.9  # the share of a view that its mirror image covers
FULLEST_SIDE = 1.4  # the most that an aircraft shows from its side, over what it shows from above
MIRROR_SEARCH = 12  # half pixels each side of the centre of weight
INVERTED = 1.5  # files nearly always have up positive, so a mesh must reach this much further the other way
END = 0.15  # of the length, taken as the nose or the tail
SOLID = 0.045  # of the longest axis; what is thinner is a wing, a blade or a boom
SURE_VOTE = 0.2


class Facing(NamedTuple):
    up: str  # such as +y
    forward: str
    middle: float  # of the fuselage, to starboard of the file's origin
    doubtful: bool

    @property
    def to_aircraft(self) -> np.ndarray:
        """Rows for starboard, aft and up."""
        up, forward = _vector(self.up), _vector(self.forward)
        return np.array([np.cross(forward, up), -forward, up])


def _vector(name: str) -> np.ndarray:
    return np.eye(3)[AXES.index(name[1])] * (-1 if name[0] == "-" else 1)


class _Views:
    def __init__(self, corners: np.ndarray) -> None:
        self.low = corners.min(axis=(0, 1))
        if not (size := float(np.ptp(corners, axis=(0, 1)).max())):
            raise AtssError("it has no size: all its points are one")
        self.step = size / SIDE
        pixels = (corners - self.low) / self.step
        self._depths: dict[tuple[int, int], np.ndarray] = {}
        for rows, columns in ((0, 1), (0, 2), (1, 2)):
            hits = rasterise(pixels[..., [columns, rows, 3 - rows - columns]], SIDE, SIDE)
            depth = (hits.top - hits.underside + 1) * (hits.triangle >= 0)
            self._depths |= {(rows, columns): depth, (columns, rows): depth.T}

    def depth(self, rows: int, columns: int) -> np.ndarray:
        """Through the mesh, along the third axis."""
        return self._depths[rows, columns]

    def seen(self, rows: int, columns: int) -> np.ndarray:
        return self._depths[rows, columns] > 0

    def symmetry(self, across: int) -> float:
        """Of the two views that show this axis. Depth is the weight, so rotor blades count for little."""
        views = [self.depth(other, across) for other in range(3) if other != across]
        return _best_mirror(np.concatenate([view / max(view.sum(), 1) for view in views]))[0]

    def area(self, along: int) -> int:
        return int(self.seen((along + 1) % 3, (along + 2) % 3).sum())


def _mirrored(view: np.ndarray, twice: int) -> np.ndarray:
    return np.pad(view, ((0, 0), (SIDE, SIDE)))[:, SIDE + twice - np.arange(SIDE)]


def _best_mirror(weights: np.ndarray) -> tuple[float, int]:
    """The share of a view that its mirror image covers, and twice the mirror's column, which may be between pixels."""
    weights = weights / max(weights.sum(), 1e-9)
    around = round(2 * float(weights.sum(axis=0) @ np.arange(SIDE)))
    tried = range(max(around - MIRROR_SEARCH, 0), min(around + MIRROR_SEARCH + 1, 2 * SIDE - 1))
    return max((float(np.minimum(weights, _mirrored(weights, twice)).sum()), twice) for twice in tried)


def _core(view: np.ndarray) -> np.ndarray:
    """Weights that are highest far inside an outline."""
    return cv2.distanceTransform(np.pad(view, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1] ** 2


def _is_inverted(side_view: np.ndarray) -> bool:
    """Rows are heights."""
    heights = np.nonzero(side_view)[0]
    return len(heights) > 0 and np.median(heights) - heights.min() > INVERTED * (heights.max() - np.median(heights))


def _contrast(first: float, last: float) -> float:
    return (last - first) / max(last + first, 1e-9)


def _tail_vote(top_depth: np.ndarray, side_view: np.ndarray, twice: int) -> float:
    """Above 0 if the tail is at the last rows. The columns of `side_view` are heights."""
    top_view = (top_depth > 0) & (_mirrored(top_depth, twice) > 0)  # which leaves out most rotor blades
    side_view = cv2.morphologyEx(side_view.astype(np.uint8), cv2.MORPH_OPEN, np.ones((1, 3), np.uint8)) > 0
    rows = np.flatnonzero(top_depth.max(axis=1) > min(SOLID * SIDE, top_depth.max() / 3))
    end = max(round(END * len(rows)), 1)
    ends = (rows[:end], rows[-end:])
    out = top_view * np.abs(np.arange(SIDE) - twice / 2)
    if not out.any():
        return 0
    wider = _contrast(*(out[part].max(axis=1).mean() for part in ends))  # a tailplane
    first, last = (np.nonzero(side_view[part])[1] for part in ends)
    taller = 0.0  # a fin
    if len(first) and len(last):
        taller = (last.mean() - first.mean()) / (np.ptp(np.nonzero(side_view)[1]) + 1)
    outer = out > 0.7 * out.max()
    inner = (out > 0.35 * out.max()) & ~outer
    swept = (np.nonzero(outer)[0].mean() - np.nonzero(inner)[0].mean()) / len(rows) if inner.any() else 0
    return float(0.5 * wider + 3 * taller + 3 * swept)


def _axes(views: _Views, up: str | None, forward: str | None) -> tuple[int, int, int]:
    """Across, along and vertical."""
    given = [AXES.index(name[1]) for name in (up, forward) if name]
    # A fuselage is nearly symmetric from top to bottom too, but no aircraft shows far the most from its side.
    fullest = FULLEST_SIDE * sorted(map(views.area, range(3)))[1]
    free = [axis for axis in range(3) if axis not in given]
    across = max(free, key=lambda axis: views.symmetry(axis) - (views.area(axis) > fullest))
    if up:
        vertical = given[0]
    elif forward:
        vertical = 3 - across - given[0]
    else:
        vertical = max((axis for axis in free if axis != across), key=views.area)
    return across, 3 - across - vertical, vertical


def find_facing(corners: np.ndarray, up: str | None, forward: str | None) -> Facing:
    """What is given is kept."""
    views = _Views(corners)
    across, along, vertical = _axes(views, up, forward)
    if not views.area(vertical):
        raise AtssError("it has no area when it is seen from above")
    symmetry, twice = _best_mirror(_core(views.seen(along, across)))
    if symmetry < LEAST_SYMMETRY and not (up and forward):
        raise AtssError(
            "it is not symmetric about any axis, so its heading is unknown. "
            "Turn it to face along an axis and remove any stand or ground, or give `up` and `forward`."
        )
    inverted = not up and _is_inverted(views.seen(vertical, along))
    up = up or f"{'-' if inverted else '+'}{AXES[vertical]}"
    side_view = views.seen(along, vertical)[:, :: -1 if up[0] == "-" else 1]
    vote = _tail_vote(views.depth(along, across), side_view, twice)
    doubtful = inverted or (not forward and (abs(vote) < SURE_VOTE or symmetry < SURE_SYMMETRY))
    facing = Facing(up, forward or f"{'-' if vote > 0 else '+'}{AXES[along]}", 0, doubtful)
    middle = views.low[across] + (twice + 1) / 2 * views.step
    return facing._replace(middle=float(middle * facing.to_aircraft[0, across]))
