"""Masks from boxes and points, by SAM 2.1. Results are cached, so torch is loaded only the first time."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from atss.errors import AtssError
from atss.pictures import resize
from atss.storage.files import cache_folder, digest, write_whole

SAM = "facebook/sam2.1-hiera-tiny"
# SAM's cost is per 1024² picture, so sixteen crops share one.
CELL, CELLS_ACROSS = 256, 4
BATCH = CELLS_ACROSS**2


def segment(crops: Sequence[np.ndarray], boxes: Sequence[np.ndarray], device: str) -> list[np.ndarray]:
    """A mask for each of up to BATCH square RGB crops, given a box (left, top, right, bottom) in each."""
    return [masks[0] for masks in _masks(crops, boxes, device)]


def guesses(crops: Sequence[np.ndarray], device: str) -> Iterator[np.ndarray]:
    """For each square RGB crop, three masks of the thing at its middle, surest first."""
    for start in range(0, len(crops), BATCH):
        batch = crops[start : start + BATCH]
        yield from _masks(batch, [np.full(2, len(crop) / 2) for crop in batch], device)


def _masks(crops: Sequence[np.ndarray], prompts: Sequence[np.ndarray], device: str) -> list[np.ndarray]:
    mosaic = np.zeros((CELL * CELLS_ACROSS, CELL * CELLS_ACROSS, 3), np.uint8)
    corners = [(CELL * (index % CELLS_ACROSS), CELL * (index // CELLS_ACROSS)) for index in range(len(crops))]
    cells = [np.s_[y : y + CELL, x : x + CELL] for x, y in corners]
    for crop, cell in zip(crops, cells, strict=True):
        mosaic[cell] = resize(crop, CELL, CELL)
    moved = np.array(
        [
            prompt * CELL / len(crop) + np.resize(corner, len(prompt))
            for crop, prompt, corner in zip(crops, prompts, corners, strict=True)
        ]
    )
    cached = cache_folder("masks") / f"{digest(SAM.encode(), mosaic.tobytes(), moved.tobytes())}.png"
    found = cv2.imdecode(np.fromfile(cached, np.uint8), cv2.IMREAD_UNCHANGED) if cached.is_file() else None
    if found is None:
        predicted = _predict(mosaic, moved, device)
        found = np.zeros((*mosaic.shape[:2], predicted.shape[1]), np.uint8)
        for logits, cell in zip(predicted, cells, strict=True):
            found[cell] = 255 * (np.dstack([resize(one, *mosaic.shape[:2])[cell] for one in logits]) > 0)
        write_whole(cached, cv2.imencode(".png", found)[1].tobytes())
    layers = np.atleast_3d(found).transpose(2, 0, 1)
    return [
        np.array([resize(layer[cell], len(crop), len(crop)) > 127 for layer in layers])
        for crop, cell in zip(crops, cells, strict=True)
    ]


@cache
def _model(device: str) -> Any:
    from transformers import Sam2Model
    from transformers.utils import logging as hub_logging

    from atss.models.device import choose_device

    logging.getLogger(__name__).info("Making masks with %s", SAM)
    hub_logging.disable_progress_bar()
    hub_logging.set_verbosity_error()  # the checkpoint also holds video weights, which it would list
    try:
        return Sam2Model.from_pretrained(SAM).to(choose_device(device)).eval()  # type: ignore[arg-type]
    except OSError as error:
        raise AtssError(
            f"masks from boxes or points need the model {SAM}, which is not cached and could not be downloaded. "
            "Connect once, or give labels that have masks. If the examples only calibrate the boxes, "
            "setting `box_margin` avoids it."
        ) from error


def _predict(mosaic: np.ndarray, prompts: np.ndarray, device: str) -> np.ndarray:
    """Logits by prompt, guess, row and column. A box gets one guess, and a point three."""
    import torch

    from atss.models.device import imagenet_input, mixed_precision

    model, are_points = _model(device), prompts.shape[1] == 2
    given = torch.tensor(prompts[None], dtype=torch.float32, device=model.device)
    asked = {"input_points": given[:, :, None]} if are_points else {"input_boxes": given}
    with torch.inference_mode(), mixed_precision(model.device):
        output = model(pixel_values=imagenet_input(mosaic[None], model.device), multimask_output=are_points, **asked)
    surest_first = output.iou_scores[0].argsort(1, descending=True)[..., None, None]
    return output.pred_masks[0].take_along_dim(surest_first, 1).float().cpu().numpy()
