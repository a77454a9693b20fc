"""Labels as every reader yields them and every writer takes them, in pixels of their image."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from atss.scenes.raster import Raster, open_raster
from atss.scenes.window import Window
from atss.storage.files import digest, stamp, to_json

KEYPOINTS = ("nose", "left_wing", "tail", "right_wing")
DEFAULT_CLASS = "aircraft"
DOUBTFUL_CLASS = "doubtful"  # in files for review, since a class survives every tool and a score does not


@dataclass(frozen=True, slots=True)
class Label:
    category: str
    bbox: tuple[float, float, float, float]  # x, y, width, height
    polygons: tuple[np.ndarray, ...] = ()  # the mask's parts, each as rows of x, y
    obb: np.ndarray | None = None  # four corners
    keypoints: np.ndarray | None = None  # KEYPOINTS as rows of x, y, COCO's visibility
    heading: float | None = None
    visible: float = 1.0
    synthetic: bool = False
    crowd: bool = False  # a region to ignore: many aircraft, or a sliver of one
    difficult: bool = False  # as its labeller marked it; it is trained on, and not scored
    truncated: bool = False  # likewise
    is_point: bool = False  # only while it is being read; it is then given a box
    score: float | None = None  # of one that a detector found; with `crowd`, it is doubtful
    area: float | None = None  # of the mask, in pixels
    details: dict[str, Any] = field(default_factory=dict)  # further COCO keys, such as the type drawn

    @classmethod
    def around(cls, category: str, points: np.ndarray, **geometry: Any) -> Label:
        (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
        return cls(category, (left, top, right - left, bottom - top), **geometry)

    @classmethod
    def outlined(cls, category: str, points: np.ndarray, **facts: Any) -> Label:
        """From one point, two opposite corners, the four corners of an oriented box, or a polygon."""
        points = np.asarray(points, float).reshape(-1, 2)
        if len(points) > 3 and (points[0] == points[-1]).all():
            points = points[:-1]
        if len(points) == 1:
            facts["is_point"] = True
        elif len(points) == 4:
            facts["obb"] = points
        elif len(points) > 2:
            facts["polygons"] = (points,)
        return cls.around(category, points, **facts)

    def turned(self, degrees: float, about: tuple[float, float] | None = None) -> Label:
        """Its box, turned clockwise about its centre or another point."""
        if not degrees % 360:
            return self
        sin, cos = math.sin(math.radians(degrees)), math.cos(math.radians(degrees))
        pivot = np.array(about or self.centre)
        corners = ((self.corners - pivot) @ [[cos, sin], [-sin, cos]] + pivot).round(6)
        return replace(self, bbox=Label.around("", corners).bbox, obb=corners)

    def mapped(self, matrix: np.ndarray) -> Label:
        """Under a 2×3 matrix that scales, flips or turns by right angles."""

        def move(points: np.ndarray) -> np.ndarray:
            return points @ matrix[:, :2].T + matrix[:, 2]

        x, y, width, height = self.bbox
        return replace(
            self,
            bbox=Label.around("", move(np.array([(x, y), (x + width, y + height)]))).bbox,
            polygons=tuple(map(move, self.polygons)),
            obb=None if self.obb is None else move(self.obb),
            keypoints=None if self.keypoints is None else np.c_[move(self.keypoints[:, :2]), self.keypoints[:, 2]],
        )

    @property
    def centre(self) -> tuple[float, float]:
        x, y, width, height = self.bbox
        return x + width / 2, y + height / 2

    @property
    def window(self) -> Window:
        x, y, width, height = self.bbox
        return Window.covering(x, y, x + width, y + height)

    @property
    def is_doubtful(self) -> bool:
        return self.crowd and self.score is not None

    def loosened(self, factor: float, extent: Window) -> Label:
        """With boxes that many times as wide, and the upright one still inside `extent`."""
        if factor == 1:
            return self
        reach = np.multiply(self.bbox[2:], [[-factor / 2], [factor / 2]])
        corners = (self.centre + reach).clip(extent[:2], (extent.right, extent.bottom))
        obb = None if self.obb is None else self.obb.mean(0) + factor * (self.obb - self.obb.mean(0))
        return replace(self, bbox=Label.around("", corners).bbox, obb=obb)

    @property
    def has_outline(self) -> bool:
        return sum(map(len, self.polygons)) > 5  # four corners are a box

    @property
    def forward(self) -> np.ndarray | None:
        """From the tail to the nose, if both are marked."""
        if self.keypoints is None or not self.keypoints[[0, 2], 2].all():
            return None
        return self.keypoints[0, :2] - self.keypoints[2, :2]

    @property
    def corners(self) -> np.ndarray:
        """The oriented box, or else the upright one."""
        x, y, width, height = self.bbox
        upright = [[x, y], [x + width, y], [x + width, y + height], [x, y + height]]
        return np.array(upright, float) if self.obb is None else self.obb

    def overlap(self, other: Label) -> float:
        """Intersection over union of the two upright boxes."""
        (x, y, width, height), (left, top, across, down) = self.bbox, other.bbox
        shared = max(min(x + width, left + across) - max(x, left), 0) * max(
            min(y + height, top + down) - max(y, top), 0
        )
        return shared and shared / (width * height + across * down - shared)

    def moved(self, dx: float, dy: float) -> Label:
        x, y, width, height = self.bbox
        return replace(
            self,
            bbox=(x + dx, y + dy, width, height),
            polygons=tuple(np.add(polygon, (dx, dy)) for polygon in self.polygons),
            obb=None if self.obb is None else np.add(self.obb, (dx, dy)),
            keypoints=None if self.keypoints is None else np.add(self.keypoints, (dx, dy, 0)),
        )


@dataclass(slots=True)
class LabelledImage:
    path: Path
    width: int
    height: int
    labels: list[Label] = field(default_factory=list)
    gsd: float | None = None
    details: dict[str, Any] = field(default_factory=dict)  # further COCO keys, such as `scene` and `window`
    scene: Raster | None = None  # where a manifest has said more about the file, such as its bands
    split: str | None = None  # where the labels say
    others: list[Label] = field(default_factory=list)  # things that are not kept as labels, but that stand there

    def open(self) -> Raster:
        return self.scene or open_raster(self.path, fallback_gsd=self.gsd)


def with_fallback_gsd(images: Iterable[LabelledImage], gsd: float | None) -> list[LabelledImage]:
    """`gsd` counts only for images that have no georeference and whose labels give none."""
    return [replace(image, gsd=image.gsd or gsd) for image in images]


def identity_of(images: Iterable[LabelledImage]) -> str:
    """Changes with the images' files, and with their labels as they were parsed."""
    return digest(*(to_json([stamp(image.path), image.gsd, image.labels]) for image in images))
