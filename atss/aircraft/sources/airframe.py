"""`source: airframe`: shapes built from a type's dimensions, its planform or its mesh."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atss.aircraft.airframes.build import render_airframe
from atss.aircraft.airframes.planform import planform_named
from atss.aircraft.catalogue import types_named
from atss.aircraft.coats import repainted
from atss.aircraft.design import Design, MeshType
from atss.aircraft.paint import Paint
from atss.aircraft.sources import Order, Request, Sizes, Source
from atss.aircraft.target import Target, reduced

SUPERSAMPLING = 2
SHORTEST_DRAWING = 48  # pixels; in fewer, wings and tails break up
LENGTH_SPREAD = 0.03
SIZE_STEP = 8  # pixels between the lengths at which a mesh's drawing is kept
UNPAINTED_MESH = ("pale", "grey")


@dataclass(frozen=True)
class DrawnMesh:
    """Workers get the drawing, and never read the mesh."""

    drawing: Target  # one metre long
    aspect: float
    paint: Paint | None
    files: list[Path]
    smaller: dict[int, Target] = field(default_factory=dict)

    def target(self, order: Order, metres: float) -> Target:
        steps = round(order.length / metres / SIZE_STEP)
        if steps not in self.smaller:
            self.smaller[steps] = reduced(self.drawing, min(steps * SIZE_STEP * self.drawing.metres[1], 1))
        across, along = self.smaller[steps].metres
        target = self.smaller[steps].at_scale(across * order.span / self.aspect, along * order.length)
        return repainted(target, self.paint, order.seed) if self.paint else target


class Variant(NamedTuple):
    name: str
    shape: Design | DrawnMesh
    length: float
    aspect: float
    odds: float


@dataclass(frozen=True)
class AirframeSource(Source):
    shapes: Mapping[int, Design | DrawnMesh]

    def target(self, order: Order) -> Target:
        shape = self.shapes[order.variant]
        metres = min(order.metres / SUPERSAMPLING, order.length / SHORTEST_DRAWING)
        if isinstance(shape, DrawnMesh):
            return shape.target(order, metres)
        return render_airframe(
            shape, order.length, order.span, metres, order.seed, order.attended, folded=order.folded, gsd=order.metres
        )

    def only(self, variants: Sequence[int]) -> Source:
        return AirframeSource({variant: self.shapes[variant] for variant in variants})

    def folds(self, variant: int) -> bool:
        shape = self.shapes[variant]
        if isinstance(shape, DrawnMesh) or shape.outline or not shape.planform:
            return False
        return planform_named(shape.planform).fold is not None

    @property
    def files(self) -> list[Path]:
        return [file for shape in self.shapes.values() if isinstance(shape, DrawnMesh) for file in shape.files]


def _measured_length(request: Request) -> float | None:
    """Of the user's examples of this very type."""
    if request.length or not request.examples.has_class(request.type):
        return None
    lengths = [chip.length for chip in request.examples.chips.chips if chip.category == request.type]
    return float(np.median(lengths)) if lengths and np.isfinite(lengths).all() else None


def mesh_variant(name: str, kind: MeshType, longest: float, gsd: float) -> Variant:
    """Drawn finely enough for an aircraft of `longest` metres in a scene of `gsd`."""
    from atss.aircraft.meshes.picture import draw_model, open_model

    model = open_model(kind)
    drawing = draw_model(model, max(SUPERSAMPLING * longest / gsd, SHORTEST_DRAWING))
    paint = kind.paint or (None if model.mesh.has_colour else UNPAINTED_MESH)
    aspect = kind.span / kind.length if kind.span else model.aspect
    return Variant(name, DrawnMesh(drawing, model.aspect, paint, model.mesh.files), kind.length, aspect, kind.share)


def _variants(name: str, kind: Design | MeshType, request: Request) -> list[Variant]:
    if request.paint:
        kind = kind.model_copy(update={"paint": request.paint})
    if isinstance(kind, MeshType):
        return [mesh_variant(name, kind, request.length[1] if request.length else kind.length, request.gsd)]
    spans = [kind.span, kind.swept_span] if kind.swept_span else [kind.span]
    return [Variant(name, kind, kind.length, span / kind.length, kind.share / len(spans)) for span in spans]


def open_source(request: Request) -> tuple[Source, Sizes]:
    types = types_named(request.type, request.own_types)
    variants = [variant for name, kind in types.items() for variant in _variants(name, kind, request)]
    names, shapes, lengths, aspects, odds = zip(*variants, strict=True)
    sizes = Sizes(names, np.array(lengths), np.array(aspects), np.array(odds), LENGTH_SPREAD)
    if len(types) == 1 and (measured := _measured_length(request)):
        sizes = replace(sizes, lengths=np.full(len(variants), measured))
    return AirframeSource(dict(enumerate(shapes))), sizes
