"""Finding aircraft in a picture: one look over all of it, and then close looks at whatever might be one.

A close look is centred on its aircraft and scaled to it, so the result hardly depends on where a window starts.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from atss.models.detector import cells
from atss.models.detector.layers import MULTIPLE
from atss.models.detector.stored import Runner
from atss.models.detector.views import MIRRORED, warp
from atss.pictures import resize

WORTH_A_LOOK = 0.12  # the least score that is followed up
MOST_CANDIDATES = 20_000  # cells of one picture
UNLIKELY, MOST_UNLIKELY = (
    0.4,
    1 / 200,
)  # a score, and the candidates under it for each cell: an ill-trained model has no end of them
UNSURE, FURTHER_SIZES = (0.8, 0.995), (0.87, 0.95, 1.05, 1.15)  # scores that get more looks, and at what sizes
SIDE, BATCH = 96, 32  # of close looks
MIDDLE = np.s_[:, 4:8, 4:8]  # the cells that answer for the aircraft in a close look
SAME_OVERLAP, SAME_SHARE = 0.5, 0.8  # over their union, and of the smaller, for two boxes of one aircraft
# Mirror images and quarter turns. Their errors differ, so the mean is better than any one.
TURNS = np.array([[(1, 0), (0, 1)], [(0, -1), (-1, 0)], [(-1, 0), (0, -1)], [(0, 1), (1, 0)]], float)


class Seen(NamedTuple):
    """One aircraft, in the pixels of its picture."""

    box: np.ndarray  # left, top, right, bottom
    score: float
    keypoints: np.ndarray
    class_index: int
    mask: np.ndarray | None  # logits, over the close look's square
    square: np.ndarray  # left, top and side of that


def _chance(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def distinct(boxes: np.ndarray, scores: np.ndarray) -> list[int]:
    """The surest box of each aircraft, surest first."""
    areas, by_left = (boxes[:, 2:] - boxes[:, :2]).prod(1), np.argsort(boxes[:, 0])
    lefts, widest = boxes[by_left, 0], (boxes[:, 2] - boxes[:, 0]).max(initial=0)
    is_free, kept = np.ones(len(boxes), bool), []
    for index in np.argsort(-scores, kind="stable").tolist():
        if is_free[index]:
            kept.append(index)
            box = boxes[index]
            near = by_left[slice(*lefts.searchsorted((box[0] - widest, box[2])))]
            shared = (np.minimum(boxes[near, 2:], box[2:]) - np.maximum(boxes[near, :2], box[:2])).clip(0).prod(1)
            is_same = shared > SAME_OVERLAP * (areas[near] + areas[index] - shared)
            # A small aircraft may well stand in the corner of a large one's box, but not in its middle.
            apart = np.abs(boxes[near, :2] + boxes[near, 2:] - box[:2] - box[2:]) / 2
            is_central = (apart < 0.25 * np.maximum(boxes[near, 2:] - boxes[near, :2], box[2:] - box[:2])).all(1)
            is_free[near[is_same | is_central & (shared > SAME_SHARE * np.minimum(areas[near], areas[index]))]] = False
    return kept


def look_over(run: Runner, rgb: np.ndarray, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """What the detector says of each cell of a picture at `zoom`, and the picture's pixels to each of those seen."""
    width, height = (max(1, round(extent * zoom)) for extent in rgb.shape[1::-1])
    padded = cv2.copyMakeBorder(
        resize(rgb, width, height), 0, -height % MULTIPLE, 0, -width % MULTIPLE, cv2.BORDER_CONSTANT
    )
    return run(padded[None], False)[0][0], np.divide(rgb.shape[1::-1], (width, height))


def candidates(run: Runner, rgb: np.ndarray, zoom: float, least: float) -> np.ndarray:
    """Boxes of what may be aircraft, likeliest first."""
    said, scale = look_over(run, rgb, zoom)
    places, said = cells.middles(*said.shape[:2]).reshape(-1, 2), said.reshape(-1, said.shape[2])
    scores = _chance(said[:, cells.PRESENCE])
    chosen = np.flatnonzero(scores >= max(least, WORTH_A_LOOK))
    chosen = chosen[np.argsort(-scores[chosen], kind="stable")[:MOST_CANDIDATES]]
    boxes = cells.decode(places[chosen], said[chosen, cells.GEOMETRY])[0] * np.tile(scale, 2)
    kept = distinct(boxes, scores[chosen])
    return boxes[kept[: (scores[chosen[kept]] >= UNLIKELY).sum() + math.ceil(MOST_UNLIKELY * len(said))]]


def _turned(pictures: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Each of TURNS undoes itself."""
    pictures = pictures.swapaxes(1, 2) if turn[0, 1] else pictures
    return pictures[:, ::-1, ::-1] if turn.sum() < 0 else pictures


def _read_middle(said: np.ndarray, turn: np.ndarray) -> tuple[np.ndarray, ...]:
    """Scores, boxes, keypoints and class logits, about the middle of the look and as if it had not been turned."""
    said = said[MIDDLE].reshape(len(said), -1, said.shape[3])
    places = cells.middles(SIDE // cells.STRIDE, SIDE // cells.STRIDE)[MIDDLE[1:]].reshape(-1, 2) - SIDE / 2
    chances = _chance(said[..., cells.PRESENCE])
    weights = (chances**2 + 1e-9) / (chances**2 + 1e-9).sum(1, keepdims=True)
    boxes, keypoints = cells.decode(np.tile(places, (len(said), 1)), said[..., cells.GEOMETRY].reshape(-1, 12))
    boxes, keypoints, classes = (
        np.einsum("nc,ncv->nv", weights, values.reshape(*weights.shape, -1))
        for values in (boxes, keypoints, said[..., cells.CLASSES :])
    )
    keypoints = (keypoints.reshape(-1, 4, 2) @ turn)[:, MIRRORED if turn[0, 1] else slice(None)]
    return chances.max(1), np.sort(boxes.reshape(-1, 2, 2) @ turn, axis=1), keypoints, classes


def _agreed(keypoints: np.ndarray) -> np.ndarray:
    """The mean over the turns, less any that took the nose for the tail."""
    forward = keypoints[:, :, 0] - keypoints[:, :, 2]
    agrees = ((forward * forward.sum(0)).sum(2) >= 0)[..., None, None]
    return (keypoints * agrees).sum(0) / agrees.sum(0).clip(1)


def close_looks(rgb: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A picture of each box's aircraft, with its middle and its zoom."""
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    zooms = cells.CLOSE_SIZE / (boxes[:, 2:] - boxes[:, :2]).max(1).clip(4)
    looks = [warp(rgb, np.eye(2) * zoom, SIDE / 2 - zoom * at, SIDE) for at, zoom in zip(middles, zooms, strict=True)]
    return np.stack(looks), middles, zooms


def look_closely(run: Runner, rgb: np.ndarray, boxes: np.ndarray, turns: Sequence[int], masks: bool) -> list[Seen]:
    """One for each box. `turns` are places in TURNS."""
    seen = []
    for start in range(0, len(boxes), BATCH):
        looks, middles, zooms = close_looks(rgb, boxes[start : start + BATCH])
        readings, logits = [], np.zeros((len(looks), SIDE, SIDE), np.float32)
        for turn in TURNS[list(turns)]:
            said, *outlined = run(np.ascontiguousarray(_turned(looks, turn)), masks)
            readings.append(_read_middle(said, turn))
            for quads in outlined:
                whole = quads.reshape(-1, SIDE // 2, SIDE // 2, 2, 2).swapaxes(2, 3).reshape(-1, SIDE, SIDE)
                logits += _turned(whole, turn) / len(turns)
        scores, corners, keypoints, classes = map(np.stack, zip(*readings, strict=True))
        corners, keypoints = (
            points / zooms[:, None, None] + middles[:, None] for points in (corners.mean(0), _agreed(keypoints))
        )
        squares = np.c_[middles - SIDE / 2 / zooms[:, None], SIDE / zooms]
        for index, score in enumerate(scores.mean(0).tolist()):
            mask, class_index = logits[index] if masks else None, int(classes[:, index].sum(0).argmax())
            seen.append(Seen(corners[index].ravel(), score, keypoints[index], class_index, mask, squares[index]))
    return seen


def _best(seen: Sequence[Seen], least: float) -> list[Seen]:
    seen = [one for one in seen if one.score >= least]
    return [seen[index] for index in distinct(boxes_of(seen), np.array([one.score for one in seen]))]


def boxes_of(seen: Sequence[Seen]) -> np.ndarray:
    return np.array([one.box for one in seen]).reshape(-1, 4)


def _settled(run: Runner, rgb: np.ndarray, unsure: Sequence[Seen], masks: bool) -> list[Seen]:
    """Centred once more, and scored at several sizes. Which side of a threshold it falls on is then seldom chance."""
    turns = range(len(TURNS))
    centred = look_closely(run, rgb, boxes_of(unsure), turns, masks)
    boxes = boxes_of(centred)
    middles = np.tile((boxes[:, :2] + boxes[:, 2:]) / 2, 2)
    looks = (look_closely(run, rgb, middles + (boxes - middles) * size, turns, False) for size in FURTHER_SIZES)
    return [
        one._replace(score=float(np.mean([look.score for look in (one, *others)])))
        for one, *others in zip(centred, *looks, strict=True)
    ]


def examine(run: Runner, rgb: np.ndarray, boxes: np.ndarray, masks: bool, least: float) -> list[Seen]:
    """A glance drops most of what is not an aircraft, and centres the rest for the looks that decide."""
    glanced = _best(look_closely(run, rgb, boxes, [0], False), least)
    seen = _best(look_closely(run, rgb, boxes_of(glanced), range(1, len(TURNS)), masks), least)
    unsure = [one for one in seen if UNSURE[0] < one.score < UNSURE[1]]
    plain = [one for one in seen if not UNSURE[0] < one.score < UNSURE[1]]
    return _best(plain + _settled(run, rgb, unsure, masks), least)
