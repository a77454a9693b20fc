"""The few numbers that describe an aircraft type, for the catalogue and for users' own types alike."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from atss.aircraft.paint import Paint
from atss.section import Section

Metres = Annotated[float, Field(ge=1, le=150)]
Share = Annotated[float, Field(gt=0, le=1)]


class Design(Section):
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
