"""The sun of a scene, from its shadows. The starter detector learnt them on renders whose sun was known."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from atss import __version__
from atss.finding.search import PIECE, is_too_coarse
from atss.finding.sight import Sight
from atss.labels.label import Label
from atss.models.detector import cells, looking
from atss.models.detector.stored import WITHOUT_TORCH, Detector
from atss.pictures import resize
from atss.scenes.ground import heading_of
from atss.scenes.raster import Raster
from atss.scenes.sun import LOWEST, Sun
from atss.storage.files import cache_folder, digest, read_json, to_json, write_json

MOST_AIRCRAFT, MOST_PATCHES, MOST_PIECES = 8, 6, 4
FLAT = 3  # levels; a patch that varies less has no shadow in it
ENOUGH, TOO_LITTLE = 150, 5  # evidence: the length of the sum of what every cell says


def _patches(rgb: np.ndarray, zoom: float) -> np.ndarray:
    """Those with the most in them."""
    side = looking.SIDE
    small = resize(rgb, *(max(1, round(extent * zoom)) for extent in rgb.shape[1::-1]))
    small = cv2.copyMakeBorder(
        small, 0, max(side - len(small), 0), 0, max(side - small.shape[1], 0), cv2.BORDER_CONSTANT
    )
    tops, lefts = (np.linspace(0, extent - side, round(extent / side)).astype(int) for extent in small.shape[:2])
    patches = np.stack([small[top : top + side, left : left + side] for top in tops for left in lefts])
    edges = np.abs(np.diff(patches[:, ::2, ::2, 1].astype(np.float32), axis=1)).reshape(len(patches), -1)
    strength = np.quantile(edges, 0.97, axis=1)
    best = np.argsort(-strength, kind="stable")[:MOST_PATCHES]
    return patches[best[strength[best] > FLAT]]


def _pictures(sight: Sight, aircraft: Sequence[Label]) -> Iterator[np.ndarray]:
    """Batches of them. An aircraft's shadow is the plainest, since its shape is known and it stands on open ground."""
    pieces = [(window, [one for one in aircraft if core.holds(*one.centre)]) for core, window in sight.pieces(PIECE)]
    order = np.random.default_rng(0).permutation(len(pieces)).tolist()
    for index in sorted(order, key=lambda index: -len(pieces[index][1]))[:MOST_PIECES]:
        window, labels = pieces[index]
        rgb, scale = sight.read(window)
        if labels := sorted(labels, key=lambda one: -min(one.bbox[2:]))[:MOST_AIRCRAFT]:
            corners = np.array([one.bbox for one in labels]).reshape(-1, 2, 2).cumsum(1)
            yield looking.close_looks(rgb, ((corners - window[:2]) * scale).reshape(-1, 4))[0]
        if len(patches := _patches(rgb, sight.zoom)):
            yield patches


def _estimate(detector: Detector, sight: Sight, aircraft: Sequence[Label]) -> Sun | None:
    total, weight, length = np.zeros(2), 0.0, 0.0
    for pictures in _pictures(sight, aircraft):
        for sign in (1, -1):  # upside down too, which cancels any leaning of the network's own
            said = detector.runner(WITHOUT_TORCH)(pictures[:, ::sign, ::sign], False)[0]
            sureness = np.linalg.norm(said[..., cells.TO_SUN], axis=-1)
            counts = np.tanh(sureness)  # many unsure cells must not outvote a few sure ones
            total += sign * (said[..., cells.TO_SUN] * counts[..., None]).sum((0, 1, 2))
            weight += float((sureness * counts).sum())
            length += float((sureness * counts * said[..., cells.SHADOW_LENGTH]).sum())
        if np.linalg.norm(total) >= ENOUGH:
            break
    if (evidence := float(np.linalg.norm(total))) < TOO_LITTLE:
        return None
    raster = sight.raster
    azimuth = float(heading_of(total / sight.steps, raster.ground.frame(raster.width / 2, raster.height / 2)))
    elevation = max(math.degrees(math.atan(math.exp(-length / weight))), LOWEST)
    return Sun(
        round(azimuth, 1), round(elevation, 1), "pixels", round(evidence / weight * min(evidence / ENOUGH, 1), 2)
    )


def estimate_sun(detector: Detector, raster: Raster, aircraft: Sequence[Label]) -> Sun | None:
    """None for a scene that shows no shadow. `detector` is the starter. Results are cached."""
    if is_too_coarse(sight := Sight.of(raster, detector.gsd)):
        return None
    aircraft = [label for label in aircraft if not label.crowd]
    key = [__version__, detector.weights_digest, raster.content_key(), [label.bbox for label in aircraft]]
    if not (cached := cache_folder("suns") / f"{digest(to_json(key))}.json").is_file():
        write_json(cached, _estimate(detector, sight, aircraft))
    return Sun(*found) if (found := read_json(cached)) else None
