"""Rectangles of whole pixels. Pixel (0, 0) covers 0 to 1 in x and y, so its centre is (0.5, 0.5)."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple


class Window(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def covering(cls, left: float, top: float, right: float, bottom: float) -> Window:
        x, y = math.floor(left), math.floor(top)
        return cls(x, y, math.ceil(right) - x, math.ceil(bottom) - y)

    @classmethod
    def square(cls, x: float, y: float, side: int) -> Window:
        return cls(round(x - side / 2), round(y - side / 2), side, side)

    @classmethod
    def around(cls, windows: Sequence[Window]) -> Window:
        lefts, tops, rights, bottoms = zip(*((w.x, w.y, w.right, w.bottom) for w in windows), strict=True)
        return cls.covering(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    def grown(self, border: int) -> Window:
        return Window(self.x - border, self.y - border, self.width + 2 * border, self.height + 2 * border)

    def holds(self, x: Any, y: Any) -> Any:
        """For one point, or for arrays of them."""
        return (self.x <= x) & (x < self.right) & (self.y <= y) & (y < self.bottom)

    def reached_from(self, x: Any, y: Any, reach: Any) -> Any:
        """Whether a square that extends `reach` each way from a point meets this window. For arrays too."""
        across = abs(x - (self.x + self.width / 2)) < self.width / 2 + reach
        return across & (abs(y - (self.y + self.height / 2)) < self.height / 2 + reach)

    def overlap(self, other: Window) -> Window | None:
        x, y = max(self.x, other.x), max(self.y, other.y)
        width, height = min(self.right, other.right) - x, min(self.bottom, other.bottom) - y
        return Window(x, y, width, height) if width > 0 and height > 0 else None

    def within(self, outer: Window) -> tuple[slice, slice]:
        """The index of this window in an array that holds `outer`."""
        x, y = self.x - outer.x, self.y - outer.y
        return slice(y, y + self.height), slice(x, x + self.width)
