"""The JSON half of a stored model. Reading it needs no torch."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from atss.errors import AtssError, suggestion
from atss.storage.files import digest, read_json
from atss.storage.records import Witness, check_record
from atss.storage.stores import StrPath

CARD, WEIGHTS = "model.json", "model.safetensors"
GAN, REFINER, DETECTOR = "atss-gan", "atss-refiner", "atss-detector"
FORMAT_VERSION = 2
STARTER = Path(__file__).with_name("starter")
SCALE_TOLERANCE = 1.4  # a refiner's blur and grain are in pixels, so they are wrong at another resolution
LEAST_OUTLINE_MATCH = 0.7

log = logging.getLogger(__name__)


class _GanCard(Witness):
    classes: list[str]
    size: int
    channels: int
    sizes: dict[str, list[tuple[float | None, float]]]
    outline_match: dict[str, float] = Field(default_factory=dict)


class _RefinerCard(Witness):
    gsd: float | None
    gsd_range: tuple[float, float] | None = None


class _DetectorCard(Witness):
    classes: Annotated[list[str], Field(min_length=1)]
    gsd: Annotated[float, Field(gt=0)]
    box_margin: Annotated[float, Field(ge=1)] | None
    knows_shapes: bool


SHAPES: dict[str, type[Witness]] = {GAN: _GanCard, REFINER: _RefinerCard, DETECTOR: _DetectorCard}


def read_card(folder: Path, kind: str) -> dict[str, Any]:
    """The card of a finished model whose weights are the ones it was written with."""
    if not (folder / CARD).is_file():
        raise AtssError(f"{folder}: no finished model here ({CARD} is missing). `atss train` makes or resumes one.")
    card = read_json(folder / CARD)
    check_record(card, kind, FORMAT_VERSION, SHAPES[kind], folder / CARD)
    weights = folder / WEIGHTS
    if not weights.is_file() or digest(weights.read_bytes()) != card.get("weights_digest"):
        raise AtssError(f"{weights}: missing or corrupt")
    return card


def chosen_classes(model: StrPath | None, names: Sequence[str]) -> tuple[Path, dict[str, Any], dict[str, int]]:
    """A GAN's folder and card, and the index of each class named, or of all of them."""
    folder = Path(model or STARTER)
    card = read_card(folder, GAN)
    return folder, card, {name: class_index(card, name, model) for name in names or card["classes"]}


def class_index(card: dict[str, Any], name: str, model: object) -> int:
    """`model` is what the user named, or None for the starter."""
    if name not in card["classes"]:
        raise AtssError(f"{model or 'the starter model'} has no class '{name}'. {suggestion(name, card['classes'])}")
    return card["classes"].index(name)


def warn_if_undertrained(card: dict[str, Any], names: Sequence[str], model: object) -> None:
    matches = card.get("outline_match", {})
    if poor := {name: matches[name] for name in names if matches.get(name, 1) < LEAST_OUTLINE_MATCH}:
        log.warning(
            "%s is undertrained: its outlines overlap those of its examples by only %s, where %s or more is usual. "
            "Run the same `atss train` with more --minutes.",
            model,
            ", ".join(f"{match:.2f} for {name}" for name, match in poor.items()),
            LEAST_OUTLINE_MATCH,
        )


def check_refiner_scale(card: dict[str, Any], gsd: float | None, what: str) -> None:
    finest, coarsest = card.get("gsd_range") or (card["gsd"], card["gsd"])
    if gsd and finest and not finest / SCALE_TOLERANCE <= gsd <= coarsest * SCALE_TOLERANCE:
        raise AtssError(
            f"it was trained at {card['gsd']:.3g} m per pixel, and {what} is at {gsd:.3g}. "
            "Train a refiner on a dataset at that resolution."
        )
