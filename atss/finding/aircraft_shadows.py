"""Where the shadows of real aircraft fall: the shift of their own outlines that best covers the dark ground by them."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from atss.models.detector import looking
from atss.models.detector.cells import CLOSE_SIZE
from atss.models.detector.stored import Runner
from atss.options import DOUBTFUL

REACH = 20  # pixels of a close look
HEIGHT = 0.105  # of what casts most of the shadow, over the aircraft's box; fitted on renders with a known sun
DEEPEST = 0.5  # a share of the ground's level; anything darker counts no more
FEWEST_PIXELS = 120  # of shadow; a small shift uncovers so few that they could all be the rim of sharpening
FAINTEST = 0.07  # a share of the ground's level


class Shadow(NamedTuple):
    to_sun: np.ndarray  # x and y
    elevation: float
    sureness: float


def _fit(grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """For each shift, how much darker the ground is under the shifted mask than under the opposite shift."""
    outside = (~mask).astype(np.float32)
    ground = np.median(grey[~mask & (grey > 0)]) + 1
    darkness = (1 - grey / ground).clip(-0.1, DEEPEST).astype(np.float32) * outside * (grey > 0)
    dark, uncovered = (
        cv2.matchTemplate(np.pad(layer, REACH), mask.astype(np.float32), cv2.TM_CCORR) for layer in (darkness, outside)
    )
    fit = dark / (uncovered + FEWEST_PIXELS)
    return fit - fit[::-1, ::-1]


def _best_shift(fit: np.ndarray) -> np.ndarray:
    """The middle of the peak."""
    weights = (fit - 0.85 * fit.max()).clip(0) + 1e-12
    rows, columns = np.indices(fit.shape) - REACH
    return np.array([(columns * weights).sum(), (rows * weights).sum()]) / weights.sum()


def shadow_of(run: Runner, rgb: np.ndarray, boxes: np.ndarray) -> Shadow | None:
    """None if the aircraft cast none."""
    looks, fits = looking.close_looks(rgb, boxes)[0], []
    for look, seen in zip(looks, looking.look_closely(run, rgb, boxes, [0], True), strict=True):
        mask, grey = np.asarray(seen.mask) > 0, look.mean(2)
        if seen.score >= DOUBTFUL and mask.any() and grey[~mask].any():
            fits.append(_fit(grey, mask))
    if not fits or (together := np.mean(fits, 0)).max() < FAINTEST:
        return None
    shift = _best_shift(together)
    length = max(float(np.linalg.norm(shift)), 0.1)
    each = np.array([_best_shift(fit) for fit in fits])
    agreement = each @ shift / length / np.linalg.norm(each, axis=1).clip(0.1)
    sureness = max(agreement.sum(), 0) / (len(fits) + 0.5)  # one aircraft agrees with itself
    return Shadow(-shift / length, math.degrees(math.atan(HEIGHT * CLOSE_SIZE / length)), float(sureness))
