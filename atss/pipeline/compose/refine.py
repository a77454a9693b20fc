"""The refiner, applied around each aircraft on a canvas."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from atss.models.device import one_thread
from atss.models.framing import REFINER_REACH
from atss.models.refiner.networks import changes
from atss.pipeline.compose.canvas import Canvas
from atss.pipeline.compose.sprite import Sprite
from atss.scenes.window import Window


def refine(canvas: Canvas, sprites: Sequence[Sprite], model: Path, device: str) -> None:
    """Every change is worked out before any is made, so an aircraft does not depend on its neighbours' order."""
    windows, pictures, masks = [], [], []
    for sprite in sprites:
        x, y, width, height = cv2.boundingRect(sprite.mask.view(np.uint8))
        tight = Window(sprite.window.x + x, sprite.window.y + y, width, height)
        window = tight.grown(REFINER_REACH)
        mask = np.zeros((window.height, window.width), bool)
        mask[tight.within(window)] = sprite.mask[tight.within(sprite.window)]
        windows.append(window)
        pictures.append(canvas.stretch.display(canvas.pixels[window.within(canvas.window)]))
        masks.append(mask)
    with one_thread():
        found = changes(model, pictures, masks, device)
    for window, change in zip(windows, found, strict=True):
        canvas.add(window, change)
