"""The refiner, applied around each aircraft on a canvas."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from atss.models.framing import REFINER_REACH
from atss.pipeline.compose.canvas import Canvas
from atss.pipeline.compose.sprite import Sprite
from atss.scenes.window import Window
from atss.serving import Work


def _changes(model: Path, device: str, crops: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    from atss.models.device import one_thread
    from atss.models.refiner.networks import changes

    with one_thread():
        return changes(model, [picture for picture, _ in crops], [mask for _, mask in crops], device)


def refining_with(model: Path, device: str) -> Work:
    return partial(_changes, model, device)


def refine(canvas: Canvas, sprites: Sequence[Sprite], refiner: Work) -> None:
    """Every change is worked out before any is made, so an aircraft does not depend on its neighbours' order."""
    windows, crops = [], []
    for sprite in sprites:
        x, y, width, height = cv2.boundingRect(sprite.mask.view(np.uint8))
        tight = Window(sprite.window.x + x, sprite.window.y + y, width, height)
        window = tight.grown(REFINER_REACH)
        mask = np.zeros((window.height, window.width), bool)
        mask[tight.within(window)] = sprite.mask[tight.within(sprite.window)]
        windows.append(window)
        crops.append((canvas.stretch.display(canvas.pixels[window.within(canvas.window)]), mask))
    for window, change in zip(windows, refiner(crops), strict=True):
        canvas.add(window, change)
