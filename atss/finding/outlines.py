"""The mask and heading of an aircraft whose box is known, from the starter detector."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from atss.finding.shapes import mask_of
from atss.models.detector import looking
from atss.models.detector.stored import WITHOUT_TORCH, Detector
from atss.options import DOUBTFUL
from atss.scenes.window import Window
from atss.storage.files import cache_folder, digest, write_whole

ROOM = 0.05  # of its box, past which a wing tip may still be masked


class Outline(NamedTuple):
    mask: np.ndarray
    box: np.ndarray  # as tight as those of synthetic aircraft
    forward: np.ndarray  # to within some ten degrees


def _outline(detector: Detector, rgb: np.ndarray, box: np.ndarray) -> Outline | None:
    run = detector.runner(WITHOUT_TORCH)
    (glanced,) = looking.look_closely(run, rgb, box[None], [0], False)
    (seen,) = looking.look_closely(run, rgb, glanced.box[None], range(len(looking.TURNS)), True)
    room, whole = round(ROOM * (seen.box[2:] - seen.box[:2]).max()), Window(0, 0, *rgb.shape[1::-1])
    window = Window.covering(*seen.box).grown(room).overlap(whole)
    if seen.score < DOUBTFUL or not window:
        return None
    mask = np.zeros(rgb.shape[:2], bool)
    mask[window.within(whole)] = mask_of(seen, window)
    return Outline(mask, seen.box, seen.keypoints[0] - seen.keypoints[2]) if mask.any() else None


def outlines(pictures: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> list[Outline | None]:
    """None where it sees no aircraft. Results are cached."""
    detector = Detector.open(None)
    key = digest(detector.weights_digest.encode(), *(array.tobytes() for array in (*pictures, *boxes)))
    if not (cached := cache_folder("masks") / f"{key}.npz").is_file():
        found = (_outline(detector, rgb, box) for rgb, box in zip(pictures, boxes, strict=True))
        arrays = {f"{n} {name}": part for n, one in enumerate(found) if one for name, part in one._asdict().items()}
        np.savez_compressed(packed := io.BytesIO(), allow_pickle=False, **arrays)
        write_whole(cached, packed.getvalue())
    with np.load(cached) as stored:
        return [
            Outline(*(stored[f"{n} {name}"] for name in Outline._fields)) if f"{n} mask" in stored else None
            for n in range(len(pictures))
        ]
