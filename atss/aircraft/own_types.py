"""A manifest's `types`: new ones, meshes, and changes to those of the catalogue."""

from collections.abc import Mapping
from typing import Any

from atss.aircraft.catalogue import catalogue, types_named
from atss.errors import AtssError, suggestion

# The keys of the shape that is built from numbers, which a planform has no use for.
SHAPE_KEYS = (
    "body", "wing", "sweep", "chord", "taper", "balance", "high_wing", "engines", "engine", "mount", "tail",
    "tail_span", "radome",
)  # fmt: skip


def _changed(name: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    keys = catalogue()[name].model_dump()
    reshaped = [key for key in SHAPE_KEYS if changes.get(key, keys[key]) != keys[key]]
    reshaped += ["swept_span"] if changes.get("swept_span") and not keys["swept_span"] else []
    if reshaped and keys["wing"] == "rotor":
        raise ValueError(f"`{reshaped[0]}` does not apply to a helicopter")
    return keys | ({"planform": None} if reshaped else {}) | dict(changes)


def _named(name: object, otherwise: str = "") -> list[str]:
    try:
        return list(types_named(str(name)))
    except AtssError as error:
        raise ValueError(f"{error}{otherwise}") from None


def _check_planform(name: object) -> None:
    drawn = [design.planform for design in catalogue().values() if design.planform]
    if name is not None and name not in drawn:
        raise ValueError(f"no planform is called {name!r:.60}. {suggestion(str(name), drawn)}")


def _completed(name: Any, keys: Any) -> dict[Any, Any]:
    if not isinstance(keys, Mapping) or "mesh" in keys:
        return {name: keys}
    _check_planform(keys.get("planform"))
    if keys.get("like") is not None:
        first, *others = _named(keys["like"])
        if others:
            raise ValueError(f"`like` must name one type, such as '{first}'")
        return {name: _changed(first, {"families": (), **keys})}
    if "length" in keys and "span" in keys:
        return {name: keys}
    return {known: _changed(known, keys) for known in _named(name, " A new type needs `length` and `span`.")}


def completed(given: Any) -> Any:
    """With all the keys of each entry that only changes a catalogue type or family. Later changes add to earlier."""
    if not isinstance(given, Mapping):
        return given
    types: dict[Any, Any] = {}
    changes: dict[Any, dict[str, Any]] = {}
    for name, keys in given.items():
        try:
            for known, whole in _completed(name, keys).items():
                is_change = whole is not keys and not keys.get("like")
                if is_change:
                    changes[known] = changes.get(known, {}) | dict(keys)
                types[known] = _changed(known, changes[known]) if is_change else whole
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return types
