"""The sun of a scene, from the shadows of its aircraft, or else from those of its buildings and trees."""

from collections.abc import Sequence

import cv2
import numpy as np

from atss import __version__
from atss.finding.aircraft_shadows import Shadow, shadow_of
from atss.finding.search import PIECE, is_too_coarse
from atss.finding.sight import Sight
from atss.labels.label import Label
from atss.models.detector.stored import WITHOUT_TORCH, Detector
from atss.scenes.ground import heading_of
from atss.scenes.raster import Raster
from atss.scenes.sun import LOWEST, Sun
from atss.storage.files import cache_folder, digest, read_json, to_json, write_json

MOST_AIRCRAFT, MOST_PIECES = 8, 4
STEEPNESS = 3  # the power of an edge's slope that it counts by, so that the few steepest decide
STRAIGHT = 0.15  # how far the many edges that run one way, as a runway's do, are discounted
LEAST_CONTRAST = 60  # Sobel's gain is 8, so this is a step of about 15 levels
PLAIN_SKEW = 0.4  # at which the direction is seldom wrong
USUAL_ELEVATION = 58.0  # of a satellite's mid-morning sun; the heights of buildings are not known


def _from_ground(rgb: np.ndarray) -> Shadow | None:
    """The steepest edges face the sun: a lit roof meets its own shadow, whose far edge meets mere ground.

    This is rough, so it is never more than half sure.
    """
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    has_data = cv2.erode((grey > 0).view(np.uint8), np.ones((7, 7), np.uint8))
    across, down = cv2.spatialGradient(cv2.GaussianBlur(grey, (0, 0), 0.6))
    is_steep = (cv2.magnitude(across.astype(np.float32), down.astype(np.float32)) > LEAST_CONTRAST) & (has_data > 0)
    if not is_steep.any():
        return None
    slopes = np.c_[across[is_steep], down[is_steep]].astype(float)
    steepness = np.linalg.norm(slopes, axis=1)
    skew, spread = steepness**STEEPNESS @ slopes, slopes.T * steepness ** (STEEPNESS - 1) @ slopes
    to_sun = np.linalg.solve(spread + STRAIGHT * spread.trace() * np.eye(2), skew)
    sureness = min(float(np.linalg.norm(skew) / spread.trace()) / PLAIN_SKEW, 1)
    return Shadow(to_sun, USUAL_ELEVATION, sureness / 2) if to_sun.any() else None


def _estimate(detector: Detector, sight: Sight, aircraft: Sequence[Label]) -> Sun | None:
    """An aircraft's shadow is the plainest, since its shape is known and it stands on open ground."""
    pieces = [(window, [one for one in aircraft if core.holds(*one.centre)]) for core, window in sight.pieces(PIECE)]
    order = np.random.default_rng(0).permutation(len(pieces)).tolist()
    for index in sorted(order, key=lambda index: -len(pieces[index][1]))[:MOST_PIECES]:
        window, labels = pieces[index]
        rgb, scale = sight.read(window)
        shadow = None
        if labels := sorted(labels, key=lambda one: -min(one.bbox[2:]))[:MOST_AIRCRAFT]:
            corners = np.array([one.bbox for one in labels]).reshape(-1, 2, 2).cumsum(1)
            shadow = shadow_of(detector.runner(WITHOUT_TORCH), rgb, ((corners - window[:2]) * scale).reshape(-1, 4))
        if shadow := shadow or _from_ground(rgb):
            frame = sight.raster.ground.frame(window.x + window.width / 2, window.y + window.height / 2)
            azimuth = float(heading_of(shadow.to_sun / sight.steps, frame))
            return Sun(round(azimuth, 1), round(max(shadow.elevation, LOWEST), 1), "pixels", round(shadow.sureness, 2))
    return None


def estimate_sun(detector: Detector, raster: Raster, aircraft: Sequence[Label]) -> Sun | None:
    """None for a scene that shows no shadow. `detector` is the starter. Results are cached."""
    if is_too_coarse(sight := Sight.of(raster, detector.gsd)):
        return None
    aircraft = [label for label in aircraft if not label.crowd]
    key = [__version__, detector.weights_digest, raster.content_key(), [label.bbox for label in aircraft]]
    if not (cached := cache_folder("suns") / f"{digest(to_json(key))}.json").is_file():
        write_json(cached, _estimate(detector, sight, aircraft))
    return Sun(*found) if (found := read_json(cached)) else None
