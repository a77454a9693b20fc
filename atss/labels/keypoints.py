"""Keypoints under whatever names and order a labelling project gave them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

# In the order of KEYPOINTS.
NAMES = (
    r"(nose|head|front|cockpit)(tip|cone)?",
    r"(left|l|port)(wing)?(tip)?|wing(tip)?(left|l)",
    r"(tail|rear|back)(tip|cone|end)?",
    r"(right|r|starboard)(wing)?(tip)?|wing(tip)?(right|r)",
)


def index_of(name: object) -> int | None:
    plain = re.sub(r"[\W_]", "", str(name).lower())
    return next((index for index, pattern in enumerate(NAMES) if re.fullmatch(pattern, plain)), None)


def by_name(names: Sequence[object], points: Iterable[Sequence[float]]) -> np.ndarray | None:
    """From rows of x, y and visibility. Those whose names mean nothing here are left out."""
    found = np.zeros((len(NAMES), 3))
    for name, point in zip(names, points, strict=False):
        if (index := index_of(name)) is not None and point[2] > 0:
            found[index] = point
    return found if found.any() else None


def diamond(corners: np.ndarray) -> dict[str, Any]:
    """RarePlanes' nose, a wing, tail, the other wing. Writers reverse rings, so the geometry says which is left."""
    nose, wing, tail, other = corners
    forward = (nose - tail) / np.linalg.norm(nose - tail)
    right = np.array([-forward[1], forward[0]])
    left_wing, right_wing = sorted((wing, other), key=lambda point: point @ right)
    sides, ends = (left_wing @ right, right_wing @ right), (nose @ forward, tail @ forward)
    obb = np.array([sides[side] * right + ends[end] * forward for side, end in ((0, 0), (1, 0), (1, 1), (0, 1))])
    return {"obb": obb, "keypoints": np.c_[[nose, left_wing, tail, right_wing], np.full(4, 2)]}
