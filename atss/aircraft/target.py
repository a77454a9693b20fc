"""One aircraft ready to be placed. Every source yields this, and nothing downstream asks which it was."""

from dataclasses import dataclass, field, replace
from statistics import fmean

import cv2
import numpy as np

from atss.kernels import kernel
from atss.scenes.look import FULL_RANGE, Levels

TOP, UNDERSIDE, NORMAL_X, NORMAL_Y = range(4)  # channels of `relief`


@dataclass(frozen=True, slots=True)
class Target:
    """Nose-up, centred in its arrays. Colour and relief count only where `cover` is above 0."""

    colour: np.ndarray  # float RGB, as seen under `levels`
    mask: np.ndarray  # the aircraft, from 0 to 1
    cover: np.ndarray  # all that is drawn: the aircraft and any ground equipment beside it
    relief: np.ndarray  # heights in pixels, and the tilt of the surface
    keypoints: np.ndarray  # nose, left wing, tail, right wing, in pixels from the centre
    metres: tuple[float, float]  # per pixel, across and along
    levels: Levels = FULL_RANGE
    surround: tuple[float, ...] = (110, 110, 110)  # the ground it was seen on, for Poisson blending
    blur: float = 0  # already in it, in pixels
    shading: float = 1  # how much of the sun's shading it still needs; a photograph has its own
    # Worked out from the layers, for a target that is placed many times. `replace` drops it, and `sized` does not.
    surfaces: dict[int, tuple] = field(default_factory=dict, init=False, compare=False)

    def sized(self, length: float, span: float | None = None) -> Target:
        """At `length` metres, and stretched to `span` if that is given."""
        (_, nose), (left, _), (_, tail), (right, _) = self.keypoints.tolist()
        width, height = right - left, tail - nose
        return self.at_scale(span / width if span else length / height, length / height)

    def at_scale(self, across: float, along: float) -> Target:
        scaled = replace(self, metres=(across, along))
        object.__setattr__(scaled, "surfaces", self.surfaces)
        return scaled


def reduced(target: Target, factor: float) -> Target:
    """A target with no equipment, averaged into about `factor` times as many pixels each way."""
    old = np.array(target.mask.shape[::-1])
    size = np.maximum(np.rint(old * factor).astype(int), 1)
    mask = cv2.resize(target.mask, size, interpolation=cv2.INTER_AREA)
    colour, relief = (
        cv2.resize(layer * target.mask[..., None], size, interpolation=cv2.INTER_AREA)
        / np.maximum(mask, 1e-6)[..., None]
        for layer in (target.colour, target.relief)
    )
    relief[..., [TOP, UNDERSIDE]] *= size[1] / old[1]
    across, along = (old / size * target.metres).tolist()
    keypoints = target.keypoints * size / old
    return replace(
        target, colour=colour, mask=mask, cover=mask, relief=relief, keypoints=keypoints, metres=(across, along)
    )


def keypoints_of(solid: np.ndarray) -> np.ndarray:
    left, top, width, height = cv2.boundingRect(solid.view(np.uint8))
    right, middle = left + width, solid.shape[1] / 2
    left_tip, right_tip = (fmean(solid[:, column].nonzero()[0].tolist()) + 0.5 for column in (left, right - 1))
    points = [(middle, top), (left, left_tip), (middle, top + height), (right, right_tip)]
    return np.array(points) - (middle, solid.shape[0] / 2)


def inflate(solid: np.ndarray) -> np.ndarray:
    """A plausible relief for a flat picture: a round fuselage down the middle, over low wings."""
    widths = cv2.reduce(solid.view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
    return _cross_section(widths, solid.shape[1])[None].repeat(len(solid), 0)


@kernel
def _cross_section(widths: np.ndarray, columns: int) -> np.ndarray:
    half_widths = np.sort(widths[widths > 0]) / 2
    radius = max(1.0, half_widths[int(0.35 * len(half_widths))]) if len(half_widths) else 1.0
    section = np.zeros((columns, 4), np.float32)
    for column in range(columns):
        across = (column + 0.5 - columns / 2) / radius
        bulge, wing = np.sqrt(max(1 - across**2, 0)), 0.05 * abs(across)
        section[column, TOP] = radius * (1.6 + bulge if bulge > 0 else 1.3 + wing)
        section[column, UNDERSIDE] = radius * (1.6 - bulge if bulge > 0 else 1.1 + wing)
        section[column, NORMAL_X] = across if bulge > 0 else 0
    return section


def from_picture(rgba: np.ndarray, levels: Levels = FULL_RANGE) -> Target:
    """A nose-up 8-bit picture as a target, yet to be sized."""
    # Trim to the aircraft, evenly about its middle, so that the middle is what gets placed.
    left, top, width, height = cv2.boundingRect((cv2.extractChannel(rgba, 3) > 127).view(np.uint8))
    rgba = cv2.copyMakeBorder(rgba, 2, 2, 2, 2, cv2.BORDER_CONSTANT)[top : top + height + 4, left : left + width + 4]
    alpha = cv2.extractChannel(rgba, 3)
    solid = alpha > 127
    step = max(len(rgba) // 24, 2)
    sample = rgba[::step, ::step].reshape(-1, 4)
    outside = np.sort(
        sample[(sample[:, 3] == 0) & (sample[:, 1] > 0), :3], axis=0, kind="stable"
    )  # the added border is all 0
    surround = tuple(outside[len(outside) // 2].astype(float).tolist()) if len(outside) else (110.0, 110.0, 110.0)
    mask, colour = alpha.astype(np.float32) / 255, cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB).astype(np.float32)
    return Target(colour, mask, mask, inflate(solid), keypoints_of(solid), (1, 1), levels, surround, 0.7, 0.35)
