"""The kinds of aircraft that a manifest asks for, each with its source and its sizes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from atss.aircraft.catalogue import types_named
from atss.aircraft.paint import Paint
from atss.aircraft.sources import Request, Sizes, Source, source_named
from atss.errors import AtssError
from atss.manifest import Kind, Manifest
from atss.models.framing import FILL
from atss.pipeline.job.examples import JobExamples
from atss.pipeline.job.scenes import Scene

FEWEST_PIXELS, MOST_PIXELS = 6, 2000  # along an aircraft
STATES = ("folded", "covered", "sheltered", "shaded")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fleet:
    """One kind of aircraft that the manifest asks for."""

    category: str
    source_name: str
    source: Source
    sizes: Sizes
    blend: str
    length: tuple[float, float] | None
    exposure: float
    blur: float | None
    paint: Paint | None  # to lay over what the source draws
    states: dict[str, float]  # the share in each, of those asked for


def _typical_length(kind: Kind, manifest: Manifest) -> float:
    try:
        return float(np.median([design.length for design in types_named(kind.type, manifest.types).values()]))
    except AtssError:
        raise AtssError(
            f"the size of '{kind.type}' is unknown: give `length` in metres, or the examples' `gsd`"
        ) from None


def _check_scale(fleet: Fleet, kind: Kind, scenes: Sequence[Scene], coarser: float) -> None:
    lengths = np.array(fleet.length) if fleet.length else fleet.sizes.lengths
    finest, coarsest = min(scenes, key=lambda scene: scene.gsd), max(scenes, key=lambda scene: scene.gsd)
    if (pixels := lengths.min() / coarsest.gsd) < FEWEST_PIXELS:
        raise AtssError(
            f"{coarsest.name} is too coarse: at {coarsest.gsd:.3g} m per pixel, '{kind.type}' can be "
            f"{pixels:.1f} pixels long, and at least {FEWEST_PIXELS} are needed to show an aircraft"
        )
    if pixels / coarser < FEWEST_PIXELS:
        raise AtssError(
            f"`conditions.coarser` would leave '{kind.type}' {pixels / coarser:.1f} pixels long in {coarsest.name}, "
            f"and at least {FEWEST_PIXELS} are needed to show an aircraft"
        )
    if (pixels := lengths.max() / finest.gsd) > MOST_PIXELS:
        raise AtssError(
            f"in {finest.name}, '{kind.type}' would be {pixels:.0f} pixels long; the limit is {MOST_PIXELS}"
        )
    side, pixels = fleet.source.picture_side, np.median(lengths) / finest.gsd
    if side and pixels > 2 * FILL * side:
        message = (
            "%s draws %d px and its aircraft are about %d px long here, so they will be soft. Train a larger --size."
        )
        log.warning(message, kind.model or "The starter model", side, pixels)


def open_fleet(kind: Kind, manifest: Manifest, examples: JobExamples, scenes: Sequence[Scene]) -> Fleet:
    """`scenes` are those that it may stand on."""
    gsd = min(scene.gsd for scene in scenes)
    request = Request(kind.type, kind.model, kind.fit, kind.length, manifest.types, examples, kind.paint, gsd)
    source, sizes = source_named(kind.source_name, request)
    if not kind.length and np.isnan(sizes.lengths).any():
        sizes = replace(sizes, lengths=np.nan_to_num(sizes.lengths, nan=_typical_length(kind, manifest)))
    category = kind.category or kind.type
    category = (manifest.classes or {}).get(category, category)
    if kind.folded and not any(map(source.folds, range(len(sizes.names)))):
        raise AtssError(f"`folded`: '{kind.type}' has no wings or blades that fold")
    fleet = Fleet(
        category=category,
        source_name=kind.source_name,
        source=source,
        sizes=sizes,
        blend=kind.blend,
        length=kind.length,
        exposure=kind.exposure,
        blur=kind.blur,
        paint=None if kind.source_name == "airframe" else kind.paint,  # airframes are drawn in it from the start
        states={name: getattr(kind, name) for name in STATES if getattr(kind, name)},
    )
    _check_scale(fleet, kind, scenes, manifest.conditions.coarser[1] if manifest.conditions else 1)
    return fleet
