"""Tables of placements, as spreadsheets and GIS tools save them."""

import math
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from atss.errors import AtssError, about, suggestion
from atss.storage.tables import BLANKS, TOO_MANY_CELLS, Table, Title, plain_number, read_table, title_of

Rows = list[tuple[str, dict[str, Any]]]  # where each is in the file, and its values
SYNONYMS = {
    "longitude": "lon", "long": "lon", "lng": "lon", "latitude": "lat", "bearing": "heading", "azimuth": "heading",
    "hdg": "heading", "true_heading": "heading", "heading_true": "heading", "true_hdg": "heading",
    "true_bearing": "heading", "category": "class", "image": "scene", "aircraft_type": "type",
    "aircraft_length": "length", "overall_length": "length",
}  # fmt: skip
DEGREES = dict.fromkeys(
    ("deg", "degrees", "°", "true", "°t", "deg true", "degrees true", "dd", "wgs84", "decimal degrees"), 1.0
)
ANGLES = DEGREES | dict.fromkeys(("rad", "radians"), 180 / math.pi)
LENGTHS = dict.fromkeys(("m", "metres", "meters"), 1.0) | dict.fromkeys(("ft", "feet"), 0.3048)
PIXELS = dict.fromkeys(("px", "pixel", "pixels"), 1.0)
# The columns that hold numbers, each with the units that it may be in.
UNITS = {"x": PIXELS, "y": PIXELS, "lon": ANGLES, "lat": ANGLES, "heading": ANGLES, "length": LENGTHS,
         "blur": PIXELS, "exposure": {}}  # fmt: skip


def _key(title: Title) -> str:
    return SYNONYMS.get(title.name, title.name)


def read_placements(path: Path, keys: Collection[str], layer: str | None, crs: str | None) -> Rows:
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        rows = _read_csv(path, keys)
    elif path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise AtssError(f"{path}: save the sheet as CSV")
    else:
        rows = _read_points(path, keys, layer, crs)
    if not rows:
        raise AtssError(f"{path}: has no placements")
    return rows


def _has_a_position(titles: list[Title]) -> bool:
    columns = set(map(_key, titles))
    return {"x", "y"} <= columns or {"lon", "lat"} <= columns


def _read_csv(path: Path, keys: Collection[str]) -> Rows:
    if not (table := read_table(path, _has_a_position)):
        raise AtssError(f"{path}: no header row has the columns x and y, or lon and lat")
    rows = []
    with about(path):
        _check_columns(table.titles, keys)
        for number, cells in table.rows:
            with about(f"row {number}"):
                rows.append((f"row {number}", _row(table, cells, keys)))
    return rows


def _check_columns(titles: list[Title], keys: Collection[str]) -> None:
    """Other columns are the user's own notes, unless one looks like a key misspelt, or qualified."""
    columns = list(map(_key, titles))
    missing = [key for key in keys if key not in columns]
    for name in columns:
        if name in keys:
            if columns.count(name) > 1:
                raise AtssError(f"has two columns for `{name}`")
        elif "heading" in missing and {"heading", "hdg", "bearing"} & set(name.split("_")):
            raise AtssError(f"the column '{name}' is not understood. If it is from true north, call it `heading`.")
        elif len(name) > 3 and (hint := suggestion(name, missing, cutoff=0.8)).startswith("Did"):
            raise AtssError(f"unknown column '{name}'. {hint}")


def _converted(title: Title, value: Any) -> Any:
    """To degrees, metres and pixels."""
    key = _key(title)
    if not (title.unit and UNITS.get(key)):
        return value
    if title.unit not in UNITS[key]:
        raise AtssError(f"`{key}` cannot be in '{title.unit}'. {suggestion(title.unit, UNITS[key])}")
    with suppress(ValueError):  # the placement's own check names it
        return float(value) * UNITS[key][title.unit]
    return value


def _row(table: Table, cells: list[str], keys: Collection[str]) -> dict[str, Any]:
    if any(cells[len(table.titles) :]):
        raise AtssError(TOO_MANY_CELLS)
    values: dict[str, Any] = {}
    for title, cell in zip(table.titles, cells, strict=False):
        if (key := _key(title)) not in keys or cell.lower() in BLANKS:
            continue
        if key in ("x", "y") and (doubt := table.doubt_about(cell)):
            raise AtssError(f"{key} {doubt}")
        if key in UNITS:
            values[key] = _converted(title, plain_number(cell))
        else:
            values[key] = cell.lower() if key in ("source", "blend", "fit") else cell
    return values


def _read_points(path: Path, keys: Collection[str], layer: str | None, crs: str | None) -> Rows:
    from pyproj import Transformer

    from atss.scenes.vectors import read_features

    features, rows = read_features(path, layer, crs), []
    features.refuse_faults()
    to_lonlat = None if features.crs == "pixels" else Transformer.from_crs(features.crs, 4326, always_xy=True)
    for number, shape, properties in zip(features.numbers, features.shapes, features.properties, strict=True):
        points = list(getattr(shape, "geoms", [shape]))
        if any(point.geom_type != "Point" for point in points):
            raise AtssError(
                f"{path}: feature {number} is a {shape.geom_type}; placements are points, and areas are `zones`"
            )
        named = {
            _key(title): _converted(title, value)
            for title, value in zip(map(title_of, properties), properties.values(), strict=True)
            if _key(title) not in ("x", "y")
        }
        values = {key: value for key, value in named.items() if key in keys and key not in ("x", "y", "lon", "lat")}
        for point in points:
            position = to_lonlat.transform(point.x, point.y) if to_lonlat else (point.x, point.y)
            rows.append(
                (f"feature {number}", values | dict(zip(("lon", "lat") if to_lonlat else "xy", position, strict=True)))
            )
    return rows
