"""What `paint` may say: a scheme, or the user's own colours."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from atss.errors import suggestion

Colour = tuple[float, float, float]
MOST_COLOURS = 6
CIVIL = ("livery", "plain", "bright")
GREYS = {"pale": (175, 245), "grey": (85, 190), "dark": (40, 120)}  # the range of each one's level
# One colour is a plain coat, and more are camouflage.
COATS = {
    "olive": "#5c6248",
    "sand": "#c4b08a",
    "navy": "#3c4a62",
    "black": "#2e2f32",
    "woodland": "#8c8462 #566440 #3a3c32",
    "desert": "#d2be96 #a08058 #78784e",
    "sky": "#cddce6 #96b9d7 #6e8caf",
    "ghost": "#aab0b6 #7d848c",
    "splinter": "#d7dbe0 #8c96a2 #4b525e",
}
SCHEMES = (*CIVIL, *GREYS, *COATS)


def colours_of(paint: str) -> list[Colour]:
    """Of a coat, or of the user's own colours."""
    codes = COATS.get(paint, paint).split()
    return [(int(code[1:3], 16), int(code[3:5], 16), int(code[5:7], 16)) for code in codes]


def _checked(paint: str) -> str:
    if paint in SCHEMES or re.fullmatch(rf"#[0-9a-fA-F]{{6}}( +#[0-9a-fA-F]{{6}}){{0,{MOST_COLOURS - 1}}}", paint):
        return paint
    raise ValueError(
        f"{paint!r:.60} is neither a scheme nor 1 to {MOST_COLOURS} colours such as '#556b2f #8b7355'. "
        + suggestion(paint, SCHEMES)
    )


def _listed(given: Any) -> Any:
    if given is None:
        raise ValueError("it is empty. In YAML a colour needs quotes, since # starts a comment")
    return [given] if isinstance(given, str) else given


# Each aircraft wears one of the list.
Paint = Annotated[
    tuple[Annotated[str, AfterValidator(_checked)], ...],
    Field(min_length=1, max_length=100),
    BeforeValidator(_listed, json_schema_input_type=str | list[str]),
]
