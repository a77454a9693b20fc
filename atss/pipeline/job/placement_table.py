"""Tables of placements, as spreadsheets and GIS tools save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Any

from atss.errors import AtssError, suggestion
from atss.storage.files import read_text

Rows = list[tuple[str, dict[str, Any]]]  # where each is in the file, and its values
SYNONYMS = {
    "longitude": "lon", "long": "lon", "lng": "lon", "latitude": "lat", "bearing": "heading", "azimuth": "heading",
    "hdg": "heading", "category": "class", "image": "scene", "aircraft_type": "type",
}  # fmt: skip
NUMERIC = ("x", "y", "lon", "lat", "heading", "length", "exposure", "blur")
BLANKS = ("", "na", "n/a", "null", "nan", "-")


def _column(title: str) -> str:
    """`Heading (deg)` is `heading`."""
    name = re.sub(r"[\s_-]+", "_", re.sub(r"[(\[].*[)\]]|[ _](deg|degrees|m|px)\s*$", "", title.lower()).strip())
    return SYNONYMS.get(name, name)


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


def _read_csv(path: Path, keys: Collection[str]) -> Rows:
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for titles in reader:  # past any title above the header
                columns = list(map(_column, titles))
                if {"x", "y"} <= set(columns) or {"lon", "lat"} <= set(columns):
                    _check_columns(path, columns, keys)
                    lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
                    return [_row(path, number, columns, cells, keys) for number, cells in lines if any(cells)]
        except csv.Error as error:
            raise AtssError(f"{path}: row {reader.line_num}: {error}") from error
    raise AtssError(f"{path}: no header row has the columns x and y, or lon and lat")


def _check_columns(path: Path, columns: list[str], keys: Collection[str]) -> None:
    """Other columns are the user's own notes, unless one looks like a key misspelt."""
    for name in columns:
        if name in keys and columns.count(name) > 1:
            raise AtssError(f"{path}: has two columns for `{name}`")
        missing = [key for key in keys if key not in columns]
        if name not in keys and len(name) > 3 and (hint := suggestion(name, missing, cutoff=0.8)).startswith("Did"):
            raise AtssError(f"{path}: unknown column '{name}'. {hint}")


def _plain_number(cell: str) -> str:
    """Of commas and points, the last is the decimal mark; any others group thousands, as spaces do."""
    text = re.sub(r"\s|°$", "", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    if grouped := re.fullmatch(r"(-?\d{1,3}([.,])\d{3}(?:\2\d{3})*)(?!\2)[.,](\d+)", text):
        return f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}"
    return text.replace(",", ".") if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", text) else text


def _row(path: Path, number: int, columns: list[str], cells: list[str], keys: Collection[str]) -> tuple[str, dict]:
    if any(cells[len(columns) :]):
        raise AtssError(f"{path}: row {number}: has more cells than the header. Is a decimal comma splitting a number?")
    values: dict[str, Any] = {}
    for name, cell in zip(columns, cells, strict=False):
        if name not in keys or cell.lower() in BLANKS:
            continue
        if name in ("x", "y") and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
            raise AtssError(
                f"{path}: row {number}: {name} '{cell}' could be thousands or decimals: write it with no comma"
            )
        values[name] = _plain_number(cell) if name in NUMERIC else cell
        if name in ("source", "blend", "fit"):
            values[name] = cell.lower()
    return f"row {number}", values


def _read_points(path: Path, keys: Collection[str], layer: str | None, crs: str | None) -> Rows:
    from pyproj import Transformer

    from atss.scenes.vectors import read_features

    features, rows = read_features(path, layer, crs), []
    to_lonlat = None if features.crs == "pixels" else Transformer.from_crs(features.crs, 4326, always_xy=True)
    for number, (shape, properties) in enumerate(zip(features.shapes, features.properties, strict=True), 1):
        points = list(getattr(shape, "geoms", [shape]))
        if any(point.geom_type != "Point" for point in points):
            raise AtssError(
                f"{path}: feature {number} is a {shape.geom_type}; placements are points, and areas are `zones`"
            )
        named = {_column(key): value for key, value in properties.items()}
        values = {key: value for key, value in named.items() if key in keys and key not in ("x", "y", "lon", "lat")}
        for point in points:
            position = to_lonlat.transform(point.x, point.y) if to_lonlat else (point.x, point.y)
            rows.append(
                (f"feature {number}", values | dict(zip(("lon", "lat") if to_lonlat else "xy", position, strict=True)))
            )
    return rows
