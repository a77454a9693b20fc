"""Real aircraft cut from their labels: masked, turned nose-up and scored."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import cv2
import numpy as np

from atss.aircraft.chips.pose import Pose, find_pose, largest_part
from atss.finding.outlines import outlines
from atss.labels.label import Label, LabelledImage
from atss.labels.masks import rasterise
from atss.models import segment
from atss.models.framing import FILL
from atss.pictures import resize, to_uint8
from atss.progress import progress
from atss.scenes.look import Levels, measure_levels
from atss.scenes.traces import Trace
from atss.scenes.window import Window

MIN_SYMMETRY = 0.7
MIN_DETECTED_SYMMETRY = 0.6  # the detector's masks are slimmer, so a pixel's error costs more
LOOSEST = 1.45  # box over mask; beyond it the mask has lost a wing
MIN_PIXELS, MAX_CROP = 12, 1024
CONTEXT, PROMPT_CONTEXT = 2.0, 1.3  # times the box: to turn the chip in, and to show SAM

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chip:
    category: str
    rgba: np.ndarray  # square and 8-bit; the colour goes on outside the mask
    length: float  # metres, or NaN where the resolution is unknown
    span: float
    score: float  # mirror symmetry of the mask as found
    levels: Levels

    @property
    def aspect(self) -> float:
        """Span over length."""
        _, _, span, length = cv2.boundingRect((self.rgba[..., 3] > 127).view(np.uint8))
        return span / length


@dataclass
class ChipSet:
    chips: list[Chip] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    nose_up: bool = True
    margins: list[float] = field(default_factory=list)  # box side over mask side, of rejected crops too
    seen: list[Trace] = field(default_factory=list)  # the imagery that they were cut from

    @property
    def classes(self) -> list[str]:
        return sorted({chip.category for chip in self.chips})

    def describe(self) -> str:
        reasons = "; ".join(f"{count} {reason}" for reason, count in self.rejected.most_common())
        return f"{len(self.chips)} chips kept" + (f", {self.rejected.total()} rejected ({reasons})" if reasons else "")


@dataclass
class Crop:
    """One aircraft in a square of square pixels."""

    category: str
    rgb: np.ndarray
    box: np.ndarray  # left, top, right, bottom
    gsd: float
    levels: Levels
    mask: np.ndarray | None = None  # from 0 to 1
    forward: np.ndarray | None = None
    is_rough: bool = False  # whether `forward` is a detector's
    tight: np.ndarray | None = None  # the aircraft's own box, if that is known better than from its mask
    boxed: bool = True  # whether `box` is somebody's label

    def margins(self) -> np.ndarray:
        """The box's width and height over the mask's."""
        assert self.mask is not None
        sides = (
            cv2.boundingRect((self.mask > 0.5).view(np.uint8))[2:]
            if self.tight is None
            else self.tight[2:] - self.tight[:2]
        )
        return (self.box[2:] - self.box[:2]) / np.maximum(sides, 1)

    def around_box(self, context: float) -> Window:
        side = min(round(context * (self.box[2:] - self.box[:2]).max()), len(self.rgb))
        return Window((len(self.rgb) - side) // 2, (len(self.rgb) - side) // 2, side, side)


def crops_of(images: Sequence[LabelledImage], rejected: Counter[str]) -> Iterator[Crop]:
    for image in images:
        labels = []
        for label in image.labels:
            if reason := _unusable(label, image):
                rejected[reason] += 1
            else:
                labels.append(label)
        if not labels:
            continue
        raster = image.open()
        steps = np.full((len(labels), 2), np.nan)  # metres per pixel, along x and y
        if raster.ground.has_scale:
            frames = raster.ground.frames(np.array([label.centre for label in labels]))
            steps = np.linalg.norm(np.linalg.inv(frames), axis=1)
        windows = [_context(label, step) for label, step in zip(labels, steps, strict=True)]
        for label, step, window, (pixels, valid) in zip(labels, steps, windows, raster.read_many(windows), strict=True):
            side = min(max(window.width, window.height), MAX_CROP)
            scale, rgb = side / np.array(window[2:]), raster.stretch.display(pixels)
            corner = np.subtract(label.bbox[:2], window[:2])
            box = np.r_[corner * scale, (corner + label.bbox[2:]) * scale]
            crop = Crop(label.category, resize(rgb, side, side), box, step[0] / scale[0], measure_levels(rgb, valid))
            if label.has_outline:
                crop.mask = resize(rasterise(label.polygons, window).astype(np.float32), side, side)
            if label.forward is not None:
                crop.forward, crop.is_rough = label.forward * scale, label.score is not None
            yield crop


def _context(label: Label, step: np.ndarray) -> Window:
    step = np.nan_to_num(step, nan=1)
    width, height = np.ceil(CONTEXT * (label.bbox[2:] * step).max() / step - 1e-6).astype(int).tolist()
    return Window(round(label.centre[0] - width / 2), round(label.centre[1] - height / 2), width, height)


def _unusable(label: Label, image: LabelledImage) -> str | None:
    x, y, width, height = label.bbox
    if label.crowd:
        return "marked as a crowd"
    if label.difficult or label.truncated or label.visible < 1:
        return "marked as difficult or truncated" if label.visible == 1 else "cut by the image's edge"
    if max(width, height) < MIN_PIXELS:
        return f"smaller than {MIN_PIXELS} pixels"
    if min(x, y, image.width - x - width, image.height - y - height) < 1:
        return "cut by the image's edge"
    return None


def cut_chips(crops: Iterator[Crop], total: int, found: ChipSet, device: str) -> ChipSet:
    """Add the usable crops to `found`, and count the others in it."""
    with progress("Cutting chips", total) as advance:
        while batch := list(islice(crops, segment.BATCH)):
            if found.nose_up:
                _fill_masks([crop for crop in batch if crop.mask is None], device)
            for crop in batch:
                if found.nose_up and crop.boxed:
                    found.margins += [margin for margin in crop.margins().tolist() if margin <= LOOSEST]
                chip = _nose_up(crop) if found.nose_up else _plain(crop)
                if isinstance(chip, str):
                    found.rejected[chip] += 1
                else:
                    found.chips.append(chip)
            advance(len(batch))
    log.info(found.describe())
    return found


def _fill_masks(crops: list[Crop], device: str) -> None:
    """The starter detector has learnt to leave out shadows and jet bridges. SAM takes those, but knows any shape."""
    found = outlines([crop.rgb for crop in crops], [crop.box for crop in crops]) if crops else []
    for crop, outline in zip(crops, found, strict=True):
        if outline:
            crop.mask, crop.tight = outline.mask.astype(np.float32), outline.box
            if crop.forward is None:
                crop.forward, crop.is_rough = outline.forward, True
    if not (crops := [crop for crop in crops if crop.mask is None]):
        return
    windows = [crop.around_box(PROMPT_CONTEXT) for crop in crops]
    places = [window.within(Window(0, 0, 0, 0)) for window in windows]
    pictures = [crop.rgb[place] for crop, place in zip(crops, places, strict=True)]
    boxes = [crop.box - window.x for crop, window in zip(crops, windows, strict=True)]
    for crop, place, mask in zip(crops, places, segment.segment(pictures, boxes, device), strict=True):
        crop.mask = np.zeros(crop.rgb.shape[:2], np.float32)
        crop.mask[place] = largest_part(mask)


def _plain(crop: Crop) -> Chip:
    """The first paper's chips: facing any way, with no mask."""
    rgb = crop.rgb[crop.around_box(1 / FILL if crop.boxed else 1).within(Window(0, 0, 0, 0))]
    size = (crop.box[2:] - crop.box[:2]).max() * crop.gsd
    return Chip(crop.category, cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), size, size, 1, crop.levels)


def _turn(picture: np.ndarray, pose: Pose, side: int, border: int, shift: float = 0) -> np.ndarray:
    """A square about the point `shift` pixels aft of the pose's centre, with the nose at the top."""
    axes = np.array([[-pose.forward[1], -pose.forward[0]], [pose.forward[0], -pose.forward[1]]])
    origin = pose.centre - 0.5 + axes @ (np.array([0, shift]) - (side - 1) / 2)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, np.c_[axes, origin], (side, side), flags=flags, borderMode=border)


def _nose_up(crop: Crop) -> Chip | str:
    """The chip, or why there is none."""
    assert crop.mask is not None
    window = crop.around_box(PROMPT_CONTEXT)
    pose = find_pose(crop.mask[window.within(Window(0, 0, 0, 0))], crop.forward, crop.is_rough)
    if pose is None:
        return "with an empty mask"
    if pose.symmetry < (MIN_DETECTED_SYMMETRY if crop.is_rough else MIN_SYMMETRY):
        return "with a lopsided mask"
    if pose.doubtful:
        return "whose nose cannot be told from the tail"
    pose = pose._replace(centre=pose.centre + window.x)

    def cleaned(side: int, shift: float) -> np.ndarray:
        # Shadows and jet bridges lie on one side only, so the mirror image removes them.
        mask = _turn(np.asarray(crop.mask), pose, side, cv2.BORDER_CONSTANT, shift).clip(0, 1)
        reach = 1 + 2 * max(1, round(0.012 * window.width))
        return np.minimum(mask, cv2.dilate(mask[:, ::-1], cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach))))

    solid = cleaned(len(crop.rgb), 0) > 0.5
    _, top, span, length = cv2.boundingRect(solid.view(np.uint8))
    if not (0.4 * length < span < 3 * length and solid.sum() < 0.62 * span * length):
        return "not shaped like an aircraft"
    if crop.boxed and crop.margins().max() > LOOSEST:
        return "with a mask that fills little of its box"
    side, shift = math.ceil(max(length, span) / FILL), top + length / 2 - len(crop.rgb) / 2
    rgba = np.dstack([_turn(crop.rgb, pose, side, cv2.BORDER_REFLECT, shift), to_uint8(255 * cleaned(side, shift))])
    return Chip(crop.category, rgba, length * crop.gsd, span * crop.gsd, pose.symmetry, crop.levels)
