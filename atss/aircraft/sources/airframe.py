"""`source: airframe`: shapes built from the dimensions of a type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from atss.aircraft.airframes.build import render_airframe
from atss.aircraft.catalogue import types_named
from atss.aircraft.design import Design
from atss.aircraft.sources import Order, Request, Sizes, Source
from atss.aircraft.target import Target

SUPERSAMPLING = 2
SHORTEST_DRAWING = 48  # pixels; in fewer, wings and tails break up
LENGTH_SPREAD = 0.03


@dataclass(frozen=True)
class AirframeSource(Source):
    designs: Mapping[int, Design]

    def target(self, order: Order) -> Target:
        design = self.designs[order.variant]
        metres = min(order.metres / SUPERSAMPLING, order.length / SHORTEST_DRAWING)
        return render_airframe(design, order.length, order.span, metres, order.seed, order.attended, gsd=order.metres)

    def only(self, variants: Sequence[int]) -> Source:
        return AirframeSource({variant: self.designs[variant] for variant in variants})


def _measured_length(request: Request) -> float | None:
    """Of the user's examples of this very type."""
    if request.has_length or not request.examples.has_class(request.type):
        return None
    lengths = [chip.length for chip in request.examples.chips.chips if chip.category == request.type]
    return float(np.median(lengths)) if lengths and np.isfinite(lengths).all() else None


def open_source(request: Request) -> tuple[Source, Sizes]:
    types = types_named(request.type, request.own_types)
    variants = []
    for name, design in types.items():
        spans = [design.span, design.swept_span] if design.swept_span else [design.span]
        variants += [(name, design, span / design.length, design.share / len(spans)) for span in spans]
    names, designs, aspects, odds = zip(*variants, strict=True)
    measured = _measured_length(request) if len(types) == 1 else None
    lengths = np.array([measured or design.length for design in designs])
    sizes = Sizes(names, lengths, np.array(aspects), np.array(odds), LENGTH_SPREAD)
    return AirframeSource(dict(enumerate(designs))), sizes
