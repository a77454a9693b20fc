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
from atss.scenes.look import DRAWN_WHITE, MOST_WHITE_TINT, WHITE_PAINT, Levels, grey_levels
from atss.scenes.traces import Trace, seen_by

LARGEST_ENLARGEMENT = 256  # pixels
REDRAWS = 16
PAINT_QUANTILE = 0.7  # of an aircraft's pixels, above which they show its paint in the sun
WHOLE = 0.96  # of a mask in one piece, or a tail has come off; the later redraws take less
SYMMETRIC = 0.8  # of a mask that its mirror image covers, or it has lost a wing or is a blot


def _enlarged(rgba: np.ndarray, side: int) -> np.ndarray:
    """With an outline as crisp as before: one that the warp had enlarged would be soft, and cast a jagged shadow."""
    if (factor := side / len(rgba)) < 1.2:
        return rgba
    rgba = cv2.resize(rgba, (side, side), interpolation=cv2.INTER_CUBIC)
    alpha = cv2.extractChannel(rgba, 3)
    return cv2.insertChannel(cv2.addWeighted(alpha, factor, alpha, 0, 127.5 * (1 - factor)), rgba, 3)


def _levels(rgba: np.ndarray, ground: float) -> Levels:
    """Pale paint counts as white, in the light that the picture was drawn under. Darker paint stays as much darker."""
    pixels = rgba[::2, ::2].reshape(-1, 4)
    black, white = grey_levels(float(pixels[:, 1].min()), ground, float(pixels[:, 1].max()))
    own = pixels[pixels[:, 3] >= min(pixels[:, 3].max(), 128)]
    brightest = own[own[:, 1].argsort(kind="stable")[int(PAINT_QUANTILE * len(own)) :]]
    paint = cv2.mean(brightest[None])[:3]
    level = sum(paint) / 3
    white = max(level, WHITE_PAINT * min(white, 255))
    tints = (min(max(band - level, -MOST_WHITE_TINT), MOST_WHITE_TINT) for band in paint)
    return (black,) * 3, tuple((white + tint) / DRAWN_WHITE for tint in tints)


def _tidy(rgba: np.ndarray, is_strict: bool) -> bool:
    """Drop stray specks from the mask, and say whether what is left could be an aircraft."""
    alpha = cv2.extractChannel(rgba, 3)
    drawn = alpha > 127
    solid = largest_part(drawn)
    area, mirrored = int(np.count_nonzero(solid)), np.count_nonzero(solid & solid[:, ::-1])
    if is_strict and (area < WHOLE * np.count_nonzero(drawn) or mirrored < SYMMETRIC * area):
        return False
    rgba[..., 3] = alpha * cv2.dilate(solid.view(np.uint8), np.ones((3, 3), np.uint8))
    _, _, width, height = cv2.boundingRect(solid.view(np.uint8))
    return max(width, height) > 0.6 * len(rgba) and min(width, height) > 0.25 * len(rgba) and area < 0.6 * solid.size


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
        target = from_picture(_enlarged(order.picture, side))
        # No blur counts as being in it already, so it goes through the scene's sensor as an airframe does.
        return replace(target, levels=_levels(order.picture, target.surround[1]), blur=0).sized(
            order.length, order.span
        )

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
