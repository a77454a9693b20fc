"""Which way an aircraft points, and how clean its mask is, from the mask's mirror symmetry."""

from typing import NamedTuple

import cv2
import numba
import numpy as np

from atss.pictures import resize

SEARCH_SIDE = 96
ROUGH = 20  # degrees
FORWARD_SWEEP = 0.2  # as a slope; a straight wing stays under it


class Pose(NamedTuple):
    centre: np.ndarray  # x, y: on the fuselage, midway between nose and tail
    forward: np.ndarray  # unit vector to the nose
    symmetry: float  # intersection over union with its mirror image
    doubtful: bool = False  # about which end is the nose


@numba.njit(cache=True)
def _mirror_hits(mask: np.ndarray, points: np.ndarray, angles: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    hits = np.zeros(offsets.shape)
    for turn, shift in np.ndindex(offsets.shape):
        nx, ny = np.cos(angles[turn]), np.sin(angles[turn])
        for index in range(len(points)):
            distance = 2 * (points[index, 0] * nx + points[index, 1] * ny - offsets[turn, shift])
            x, y = points[index, 0] - distance * nx, points[index, 1] - distance * ny
            if 0 <= x < mask.shape[1] and 0 <= y < mask.shape[0] and mask[int(y), int(x)]:
                hits[turn, shift] += 1
    return hits


def _best_mirror(mask: np.ndarray, points: np.ndarray, angles: np.ndarray) -> tuple[float, float, float]:
    """The overlap, angle and distance from the origin of the best mirror line."""
    through_centroid = np.c_[np.cos(angles), np.sin(angles)] @ points.mean(0)
    offsets = through_centroid[:, None] + np.arange(-4, 4.1, 0.5)  # a shadow pulls the centroid off the fuselage
    hits = _mirror_hits(mask, points, angles, offsets)
    turn, shift = np.unravel_index(hits.argmax(), hits.shape)
    return float(hits.max() / (2 * len(points) - hits.max())), angles[turn], offsets[turn, shift]


def largest_part(mask: np.ndarray) -> np.ndarray:
    count, parts = cv2.connectedComponents(mask.astype(np.uint8))
    return parts == 1 + np.bincount(np.asarray(parts, np.int32).ravel())[1:].argmax() if count > 2 else parts > 0


def _wing_slope(along: np.ndarray, across: np.ndarray) -> float:
    """How the outer wing runs along the axis for each step outward."""
    outer = across > 0.68 * across.max()
    return float(np.polyfit(across[outer], along[outer], 1)[0]) if np.ptp(across[outer]) > 1 else 0.0


def find_pose(mask: np.ndarray, forward: np.ndarray | None = None, is_rough: bool = False) -> Pose | None:
    """From a square mask, or None if it is all but empty. `forward` is the direction, if it is known."""
    small = resize(mask.astype(np.float32), SEARCH_SIDE, SEARCH_SIDE) > 0.5
    points = np.argwhere(small)[:, ::-1] + 0.5
    if len(points) < 20:
        return None
    if forward is None:
        rough = _best_mirror(small, points[::2].copy(), np.radians(np.arange(0.0, 180, 3)))[1]
        angles = rough + np.radians(np.arange(-2.5, 2.6, 0.5))
    else:
        angles = np.arctan2(-forward[0], forward[1]) + np.radians(np.arange(-ROUGH, ROUGH + 1) if is_rough else [0])
    symmetry, angle, offset = _best_mirror(small, points, angles)
    normal, axis = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    mirrored = np.floor(points - 2 * (points @ normal - offset)[:, None] * normal).astype(int).clip(0, SEARCH_SIDE - 1)
    points = points[small[mirrored[:, 1], mirrored[:, 0]]]
    if len(points) < 20:
        return None
    along, across = points @ axis, np.abs(points @ normal - offset)
    middle, reach = (along.max() + along.min()) / 2, np.ptp(along) / 2
    centre = (offset * normal + middle * axis) * len(mask) / SEARCH_SIDE
    if forward is None:  # the nose is the narrower end, on tailless deltas too
        ahead, behind = (across[side * (along - middle) >= 0.6 * reach].max() for side in (1, -1))
        sign = 1 if ahead <= behind else -1
        # Wings that would then sweep forward mean that the mask has lost its tail or its nose.
        return Pose(centre, sign * axis, symmetry, doubtful=sign * _wing_slope(along, across) > FORWARD_SWEEP)
    return Pose(centre, axis, symmetry)
