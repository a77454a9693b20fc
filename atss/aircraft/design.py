"""The few numbers that describe an aircraft type, for the catalogue and for users' own types alike."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from atss.aircraft.paint import Paint
from atss.section import Section

Metres = Annotated[float, Field(ge=1, le=150)]
Share = Annotated[float, Field(gt=0, le=1)]
Axis = Annotated[str, Field(pattern=r"^[+-]?[xyzXYZ]$"), AfterValidator(lambda axis: axis.lower().rjust(2, "+"))]


class Design(Section):
    # In a manifest, an entry that changes a catalogue type needs no `length` or `span`.
    model_config = ConfigDict(json_schema_extra={"required": []})

    length: Metres
    span: Metres
    body: Annotated[float, Field(gt=0, le=15)] | None = None
    """Fuselage width in metres; a tenth of the length if left out."""
    wing: Literal["straight", "swept", "delta", "lerx", "flying", "rotor"] = "swept"
    """`lerx` has a leading-edge extension. `rotor` needs a `planform`."""
    sweep: Annotated[float, Field(ge=0, le=75)] | None = None
    """Of the leading edge, in degrees."""
    chord: Share | None = None
    """At the wing's root, over the span."""
    taper: Share | None = None
    """Chord at the tip over chord at the root."""
    balance: Annotated[float, Field(ge=0.2, le=0.8)] | None = None
    """Where the wing's lift acts, as a share of the length from the nose."""
    high_wing: bool = False
    engines: Annotated[int, Field(ge=0, le=8)] = 2
    engine: Literal["jet", "prop"] = "jet"
    mount: Literal["wing", "rear", "nose", "inside"] = "wing"
    tail: Literal["low", "t", "twin", "canard", "none"] = "low"
    tail_span: Share = 0.35
    """Over the wing's span."""
    paint: Paint = ("livery",)
    """A scheme, colours such as '#556b2f #8b7355', or a list of these from which each aircraft draws one."""
    radome: Metres | None = None
    """Diameter of a radar disc on the back."""
    swept_span: Metres | None = None
    """The span of a swing wing when swept back."""
    outline: Annotated[tuple[tuple[float, float], ...], Field(min_length=3, max_length=500)] | None = None
    """The right half as (across, aft) points from nose to tail, in any unit. It replaces the shape's other keys."""
    planform: str | None = None
    """A catalogue type whose true shape this one has. It replaces the shape's other keys."""
    like: str | None = None
    """A catalogue type from which it takes the keys that it leaves out."""
    families: tuple[str, ...] = ()
    share: Annotated[float, Field(gt=0)] = 1
    """How often its families draw it, against their other types."""

    @property
    def is_airliner(self) -> bool:
        """It has winglets and may have ground equipment, whatever it is repainted in."""
        return "airliner" in self.families or "livery" in self.paint

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if self.body and self.body > 0.5 * min(self.span, self.length):
            raise ValueError("`body` must be under half of the span and of the length")
        if self.swept_span and not 0.4 * self.span <= self.swept_span < self.span:
            raise ValueError("`swept_span` must be under `span`, and at least 0.4 of it")
        if self.wing == "rotor" and not self.planform:
            raise ValueError("a helicopter is drawn from a planform: start from one in the catalogue, with `like`")
        if self.outline:
            across, aft = zip(*self.outline, strict=True)
            if min(across) < 0 or max(across) == 0 or min(aft) == max(aft):
                raise ValueError("`outline` must be the right half: across from 0 up, and aft not all equal")
        return self


class MeshType(Section):
    mesh: Path
    """A glTF, GLB, OBJ, STL or PLY file."""
    length: Metres
    span: Metres | None = None
    """In the mesh's own proportion if left out."""
    up: Axis | None = None
    """The mesh's axis that points up, such as +y. It is worked out if left out."""
    forward: Axis | None = None
    """The axis that the nose points along."""
    paint: Paint | None = None
    """In place of the mesh's own colours."""
    families: tuple[str, ...] = ()
    share: Annotated[float, Field(gt=0)] = 1

    @model_validator(mode="after")
    def _axes_differ(self) -> Self:
        if self.up and self.forward and self.up[1] == self.forward[1]:
            raise ValueError("`up` and `forward` must be different axes")
        return self
