"""A mesh drawn from above as a target, once, and made smaller for coarser scenes."""

import logging
import math
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from atss.aircraft.design import MeshType
from atss.aircraft.meshes.facing import Facing, find_facing
from atss.aircraft.meshes.raster import Hits, rasterise
from atss.aircraft.meshes.read import Mesh, read_mesh, texels
from atss.aircraft.target import Target, keypoints_of, reduced
from atss.errors import AtssError, about
from atss.storage.files import stamp

FINEST = 1536  # pixels along the longer side of the first drawing
SAMPLES = 3  # of the first drawing, along each pixel of the target
BORDER = 2  # pixels of the target
THIN = 0.015  # of the length
UNPAINTED = 0.8  # the grey of a part that has no colour
ASPECTS = (0.1, 10)  # least and most span over length

log = logging.getLogger(__name__)


class Model(NamedTuple):
    mesh: Mesh
    facing: Facing
    corners: np.ndarray  # to starboard of its middle, aft of its middle and above the ground, in lengths
    stamps: list

    @property
    def aspect(self) -> float:
        return 2 * float(np.abs(self.corners[..., 0]).max())


@lru_cache(maxsize=8)
def _opened(path: Path, up: str | None, forward: str | None) -> Model:
    mesh = read_mesh(path)
    with about(path):
        facing = find_facing(mesh.corners, up, forward)
        corners = mesh.corners @ facing.to_aircraft.T
        low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
        # The mirror is found to half a pixel only, so the extremes are better where they agree with it.
        middle = (low[0] + high[0]) / 2
        middle = middle if abs(middle - facing.middle) < 0.01 * (high - low).max() else facing.middle
        corners = (corners - (middle, (low[1] + high[1]) / 2, low[2])) / (high[1] - low[1])
        model = Model(mesh, facing, corners, [stamp(file) for file in mesh.files])
        if not ASPECTS[0] <= model.aspect <= ASPECTS[1]:
            raise AtssError(f"its span is {model.aspect:.2g} times its length, which no aircraft's is")
    if facing.doubtful:
        log.warning(
            "%s: which way it faces is a guess. Look at it with `atss types`, and give `up` and `forward`.", path
        )
    return model


def open_model(kind: MeshType) -> Model:
    """Many entries of a manifest may share a file, which is read again only if it has changed."""
    model = _opened(kind.mesh, kind.up, kind.forward)
    if model.stamps != [stamp(file) if file.exists() else None for file in model.mesh.files]:
        _opened.cache_clear()
        return _opened(kind.mesh, kind.up, kind.forward)
    return model


def _colours(mesh: Mesh, hits: Hits) -> np.ndarray:
    colour, first = np.zeros((*hits.triangle.shape, 3), np.float32), 0
    places = np.flatnonzero(hits.triangle >= 0)
    triangles = hits.triangle.ravel()[places]
    for part in mesh.parts:
        own = (triangles >= first) & (triangles < first + len(part.corners))
        shown, weights = triangles[own] - first, hits.weights.reshape(-1, 3, 1)[places[own]]
        tint = UNPAINTED if part.tint is None else (part.tint[shown] * weights).sum(axis=1)
        if part.texture is not None and part.uv is not None:
            tint = tint * texels(part.texture, (part.uv[shown] * weights).sum(axis=1))[:, :3]
        colour.reshape(-1, 3)[places[own]] = 255 * tint
        first += len(part.corners)
    return colour


def _tilts(corners: np.ndarray) -> np.ndarray:
    """Of each triangle's upper side, whichever way it is wound."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    return normals[:, :2] / np.copysign(lengths, normals[:, 2:])


def _stout(solid: np.ndarray, length: float) -> np.ndarray:
    """Without the propellers and aerials, whose ends are not wing tips."""
    side = 2 * round(THIN * length / 2) + 1
    opened = cv2.morphologyEx(solid.view(np.uint8), cv2.MORPH_OPEN, np.ones((side, 1), np.uint8)) > 0
    return opened if opened.any() else solid


def draw_model(model: Model, pixels: float) -> Target:
    """About `pixels` long. Its `metres` are those of an aircraft one metre long."""
    pixels = min(pixels, FINEST / 2 / max(model.aspect, 1))
    samples = min(SAMPLES, int(FINEST / pixels / max(model.aspect, 1) + 1e-6))
    height, width = (2 * (math.ceil(pixels * extent / 2) + BORDER) for extent in (1, model.aspect))
    corners = (model.corners * pixels + (width / 2, height / 2, 0)) * samples
    hits = rasterise(corners, height * samples, width * samples)
    if not (solid := hits.triangle >= 0).any():
        raise AtssError(f"{model.mesh.files[0]}: it is too thin to show from above")
    relief = np.dstack([hits.top, hits.underside, _tilts(corners)[hits.triangle]]).astype(np.float32)
    mask = solid.astype(np.float32)
    length = pixels * samples
    keypoints = keypoints_of(_stout(solid, length))
    # A fin or a probe that is seen edge on covers no pixel, but is still the end of the aircraft.
    keypoints[[0, 2], 1] = (-length / 2, length / 2)
    fine = Target(_colours(model.mesh, hits), mask, mask, relief, keypoints, (1 / length, 1 / length))
    return reduced(fine, 1 / samples)
