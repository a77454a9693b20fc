"""Masks from boxes, by SAM 2.1. Results are cached, so torch is loaded only the first time."""

import logging
from collections.abc import Sequence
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
    mosaic = np.zeros((CELL * CELLS_ACROSS, CELL * CELLS_ACROSS, 3), np.uint8)
    corners = [(CELL * (index % CELLS_ACROSS), CELL * (index // CELLS_ACROSS)) for index in range(len(crops))]
    prompts = []
    for crop, box, (x, y) in zip(crops, boxes, corners, strict=True):
        mosaic[y : y + CELL, x : x + CELL] = resize(crop, CELL, CELL)
        prompts.append(box * CELL / len(crop) + (x, y, x, y))
    cached = cache_folder("masks") / f"{digest(SAM.encode(), mosaic.tobytes(), np.array(prompts).tobytes())}.png"
    found = cv2.imdecode(np.fromfile(cached, np.uint8), cv2.IMREAD_GRAYSCALE) if cached.is_file() else None
    if found is None:
        found = np.zeros(mosaic.shape[:2], np.uint8)
        for logits, (x, y) in zip(_predict(mosaic, np.array(prompts), device), corners, strict=True):
            cell = np.s_[y : y + CELL, x : x + CELL]
            found[cell] = 255 * (resize(logits, *found.shape)[cell] > 0)
        write_whole(cached, cv2.imencode(".png", found)[1].tobytes())
    return [
        resize(found[y : y + CELL, x : x + CELL], len(crop), len(crop)) > 127
        for crop, (x, y) in zip(crops, corners, strict=True)
    ]


@cache
def _model(device: str) -> Any:
    from transformers import Sam2Model
    from transformers.utils import logging as hub_logging

    from atss.models.device import choose_device

    logging.getLogger(__name__).info("Making masks from boxes with %s", SAM)
    hub_logging.disable_progress_bar()
    hub_logging.set_verbosity_error()  # the checkpoint also holds video weights, which it would list
    try:
        return Sam2Model.from_pretrained(SAM).to(choose_device(device)).eval()  # type: ignore[arg-type]
    except OSError as error:
        raise AtssError(
            f"masks from boxes need the model {SAM}, which is not cached and could not be downloaded. "
            "Connect once, or give labels that have masks. If the examples only calibrate the boxes, "
            "setting `box_margin` avoids it."
        ) from error


def _predict(mosaic: np.ndarray, boxes: np.ndarray, device: str) -> np.ndarray:
    import torch

    from atss.models.device import imagenet_input, mixed_precision

    model = _model(device)
    with torch.inference_mode(), mixed_precision(model.device):
        output = model(
            pixel_values=imagenet_input(mosaic[None], model.device),
            input_boxes=torch.tensor(boxes[None], dtype=torch.float32, device=model.device),
            multimask_output=False,
        )
    return output.pred_masks[0, :, 0].float().cpu().numpy()
