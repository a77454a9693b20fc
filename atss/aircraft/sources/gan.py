"""`source: gan`: aircraft that AWCA-GAN draws, each fitted by GE to the ground under it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from atss.aircraft.chips.pose import largest_part
from atss.aircraft.sources import Order, Request, Sizes, Source
from atss.aircraft.target import Target, from_picture
from atss.errors import AtssError
from atss.models.card import CARD, GAN, STARTER, WEIGHTS, class_index, read_card, warn_if_undertrained
from atss.models.framing import FILL
from atss.pictures import to_uint8
from atss.scenes.look import grey_levels
from atss.scenes.traces import Trace, seen_by

LARGEST_ENLARGEMENT = 256  # pixels
REDRAWS = 16
WHOLE = 0.96  # of a mask in one piece, or a tail has come off; the later redraws take less
SYMMETRIC = 0.8  # of a mask that its mirror image covers, or it has lost a wing or is a blot


def _enlarged(rgba: np.ndarray, side: int) -> np.ndarray:
    """With an outline as crisp as before: one that the warp had enlarged would be soft, and cast a jagged shadow."""
    if (factor := side / len(rgba)) < 1.2:
        return rgba
    rgba = cv2.resize(rgba, (side, side), interpolation=cv2.INTER_CUBIC)
    rgba[..., 3] = cv2.LUT(rgba[..., 3], to_uint8((np.arange(256) - 127.5) * factor + 127.5))
    return rgba


def _tidy(rgba: np.ndarray, is_strict: bool) -> bool:
    """Drop stray specks from the mask, and say whether what is left could be an aircraft."""
    drawn = rgba[..., 3] > 127
    solid = largest_part(drawn)
    area, mirrored = np.count_nonzero(solid), np.count_nonzero(solid & solid[:, ::-1])
    if is_strict and (area < WHOLE * np.count_nonzero(drawn) or mirrored < SYMMETRIC * area):
        return False
    rgba[..., 3] *= cv2.dilate(solid.view(np.uint8), np.ones((3, 3), np.uint8))
    _, _, width, height = cv2.boundingRect(solid.view(np.uint8))
    return max(width, height) > 0.6 * len(rgba) and min(width, height) > 0.25 * len(rgba) and solid.mean() < 0.6


@dataclass(frozen=True)
class GanSource(Source):
    model: Path | None  # None for the starter, which each worker finds in its own install
    class_index: int
    size: int
    fit: str
    weights_digest: str

    @property
    def folder(self) -> Path:
        return self.model or STARTER

    def target(self, order: Order) -> Target:
        assert order.picture is not None
        side = min(round(max(order.length, order.span) / order.metres / FILL), LARGEST_ENLARGEMENT)
        target, green = from_picture(_enlarged(order.picture, side)), order.picture[..., 1]
        # GE suits an aircraft to the patch under it, and so would leave a grey one on dark ground in a bright scene.
        black, white = grey_levels(float(green.min()), target.surround[1], float(green.max()))
        return replace(target, levels=((black,) * 3, (white,) * 3), blur=0.5).sized(order.length, order.span)

    @property
    def picture_side(self) -> int:
        return self.size

    def draw(self, ground: np.ndarray, seeds: Sequence[int], device: str) -> np.ndarray:
        from atss.models.gan.drawing import draw_on, noise_from

        if read_card(self.folder, GAN)["weights_digest"] != self.weights_digest:
            raise AtssError(f"{self.folder}: changed during the run")
        pictures = np.zeros((*ground.shape[:3], 4), np.uint8)
        waiting = np.arange(len(ground))
        for attempt in range(REDRAWS):
            noise = noise_from([(seeds[index], attempt) for index in waiting.tolist()])
            drawn = draw_on(self.folder, ground[waiting], self.class_index, noise, self.fit, device)
            whole = np.array([_tidy(picture, attempt < REDRAWS / 2) for picture in drawn])
            pictures[waiting] = drawn
            waiting = waiting[~whole]
            if not len(waiting):
                return pictures
        raise AtssError(f"{self.folder}: draws masks that are not aircraft. Train it for longer.")

    @property
    def files(self) -> list[Path]:
        return [self.model / CARD, self.model / WEIGHTS] if self.model else []

    @property
    def version(self) -> str:
        return self.weights_digest

    @property
    def seen(self) -> Sequence[Trace]:
        return seen_by(read_card(self.folder, GAN))


def open_source(request: Request) -> tuple[Source, Sizes]:
    name, model = request.type, request.model
    card = read_card(model or STARTER, GAN)
    if card["channels"] != 4:
        raise AtssError(f"{model}: was trained with --preset paper, so it draws no mask to take a label from")
    index = class_index(card, name, model)
    warn_if_undertrained(card, [name], model)
    lengths, aspects = np.array(card["sizes"][name], float).T
    source = GanSource(model, index, card["size"], request.fit, card["weights_digest"])
    return source, Sizes.alike(name, lengths, aspects)
