"""EXIF orientation. Labelling tools show a picture turned as its tag says, so ATSS reads it that way too."""

from typing import Any, NamedTuple

import numpy as np

from atss.scenes.window import Window

# For each value of the tag, what is done to the stored pixels: swap x and y, then mirror x, then mirror y.
STEPS = {1: (0, 0, 0), 2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}


class Orientation(NamedTuple):
    tag: int
    stored_size: tuple[int, int]

    @classmethod
    def of(cls, dataset: Any) -> Orientation:
        """A georeference is of the stored pixels, and leaves no doubt which way is up."""
        tag = (dataset.tags() | dataset.tags(ns="EXIF")).get("EXIF_Orientation", "1").strip()
        turns = tag in map(str, STEPS) and dataset.transform.is_identity
        return cls(int(tag) if turns else 1, (dataset.width, dataset.height))

    @property
    def size(self) -> tuple[int, int]:
        width, height = self.stored_size
        return (height, width) if STEPS[self.tag][0] else (width, height)

    @property
    def matrix(self) -> np.ndarray:
        """From stored pixels to shown ones."""
        swap, *mirrored = STEPS[self.tag]
        linear = np.diag(1 - 2.0 * np.array(mirrored)) @ np.eye(2)[:: 1 - 2 * swap]
        return np.c_[linear, np.multiply(mirrored, self.size)]

    def stored(self, window: Window) -> Window:
        swap, mirror_x, mirror_y = STEPS[self.tag]
        x = self.size[0] - window.right if mirror_x else window.x
        y = self.size[1] - window.bottom if mirror_y else window.y
        return Window(y, x, window.height, window.width) if swap else Window(x, y, window.width, window.height)

    def shown(self, pixels: np.ndarray) -> np.ndarray:
        swap, mirror_x, mirror_y = STEPS[self.tag]
        turned = pixels.swapaxes(0, 1) if swap else pixels
        return np.ascontiguousarray(turned[:: 1 - 2 * mirror_y, :: 1 - 2 * mirror_x])
