"""Real aircraft types by name and by family."""

import csv
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import overload

from atss.aircraft.design import Design, MeshType
from atss.errors import AtssError, suggestion


@cache
def _rows() -> list[dict[str, str]]:
    return list(csv.DictReader(files("atss.aircraft").joinpath("catalogue.csv").read_text("utf-8").splitlines()))


@cache
def catalogue() -> dict[str, Design]:
    designs = {}
    for row in _rows():
        keys = {key: value for key, value in row.items() if value and key not in ("name", "aliases")}
        designs[row["name"]] = Design.model_validate(
            keys | {key: keys[key].split() for key in ("families", "paint") if key in keys}
        )
    return designs


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


@overload
def types_named(name: str) -> dict[str, Design]: ...
@overload
def types_named(name: str, own: Mapping[str, Design | MeshType]) -> dict[str, Design | MeshType]: ...
def types_named(name: str, own: Mapping[str, Design | MeshType] | None = None) -> Mapping[str, Design | MeshType]:
    """The one type or the whole family that `name` or an alias means. Case, spaces and hyphens do not count."""
    designs, wanted = catalogue() | dict(own or {}), _plain(name)
    for known in reversed(designs):  # the user's own come last, and win
        if _plain(known) == wanted:
            return {known: designs[known]}
    if family := {known: design for known, design in designs.items() if wanted in map(_plain, design.families)}:
        return family
    if aliased := [row["name"] for row in _rows() if wanted in map(_plain, row["aliases"].split())]:
        return {known: designs[known] for known in aliased}
    families = sorted({family for design in designs.values() for family in design.families})
    raise AtssError(
        f"no type or family is called '{name}'. {suggestion(name, [*families, *designs])} See `atss types`."
    )
