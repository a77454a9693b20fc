"""Painting out what may or may not be an aircraft.

Most formats have no region to ignore, so only taking it out of the pixels teaches it as neither aircraft nor ground.
"""

import cv2
import numpy as np

from atss.labels.label import Label
from atss.labels.masks import rasterise
from atss.pipeline.job.scenes import Scene
from atss.scenes.window import Window

REACH = 3  # pixels past a box, and around a neighbour's outline


def _shape_of(label: Label, window: Window) -> np.ndarray:
    if not label.has_outline:
        rows, columns = np.ogrid[window.y : window.bottom, window.x : window.right]
        return label.window.holds(columns, rows)
    mask = rasterise(label.polygons, window).view(np.uint8)
    return cv2.dilate(mask, np.ones((2 * REACH + 1,) * 2, np.uint8)) > 0


def read_ground(scene: Scene, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """As `Raster.read`, with each doubtful aircraft filled in with the typical colour of the ground around it."""
    blots = [blot for label in scene.doubtful if (blot := label.window.grown(REACH)).overlap(window)]
    if not blots:
        return scene.raster.read(window)
    whole = Window.around([window, *blots])  # so that a blot is the same in every tile that shows it
    bare, valid = scene.raster.read(whole)
    pixels = bare.copy()
    for blot in blots:
        place = blot.within(whole)
        covered = valid[place].copy()
        for label in scene.labels:
            if label.window.grown(REACH).overlap(blot):
                covered &= ~_shape_of(label, blot)
        if covered.any():
            pixels[place][covered] = np.median(bare[place][valid[place]], axis=0)
    return pixels[window.within(whole)].copy(), valid[window.within(whole)].copy()
