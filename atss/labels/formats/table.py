"""A CSV file with a row for each box, polygon or point."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from atss.labels.formats.entry import Entry, LabelFile, class_name, is_set, numbers
from atss.labels.formats.pixel_lines import NUMBER
from atss.labels.formats.vector import CLASS_COLUMNS, IMAGE_COLUMNS
from atss.labels.label import Label
from atss.storage.tables import BLANKS, TOO_MANY_CELLS, Title, plain_number, read_table

CORNER_AND_SIZE = [("x", "y", "width", "height"), ("x", "y", "w", "h"), ("left", "top", "width", "height"),
                   ("bboxx", "bboxy", "bboxwidth", "bboxheight"), ("xmin", "ymin", "width", "height")]  # fmt: skip
CENTRE_AND_SIZE = [("cx", "cy", "w", "h"), ("cx", "cy", "width", "height"), ("xcenter", "ycenter", "width", "height"),
                   ("centerx", "centery", "width", "height")]  # fmt: skip
CORNERS = [tuple(f"{axis}{number}" for number in "1234" for axis in "xy"), ("xmin", "ymin", "xmax", "ymax"),
           ("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom")]  # fmt: skip
LISTED = [("geometry",), ("polygon",), ("wkt",), ("points",)]
SHAPES = [*LISTED, *CORNERS, *CORNER_AND_SIZE, *CENTRE_AND_SIZE, ("x", "y")]  # the first that a table has
POINT_LIST = re.compile(r"((multi)?polygon|point)?([\d\s.,;()\[\]+-]|(?<=\d)e)*", re.IGNORECASE)  # WKT, or Python's
Row = dict[str, str]


def _plain(name: str) -> str:
    return name.replace("_", "")


def _layout(titles: list[Title]) -> tuple[str, tuple[str, ...]] | None:
    """The column that names the image, and those of the shape."""
    names = {_plain(title.name) for title in titles}
    image = next((name for name in map(_plain, IMAGE_COLUMNS) if name in names), None)
    shape = next((columns for columns in SHAPES if names.issuperset(columns)), None)
    return (image, shape) if image and shape else None


def recognises(file: LabelFile) -> bool:
    return read_table(file.path, _layout) is not None


def _points(row: Row, columns: tuple[str, ...]) -> np.ndarray:
    if columns in LISTED:
        text = row[columns[0]]
        in_parts = re.search(r"\)\s*\)\s*,\s*\(\s*\(", text)
        if in_parts or not POINT_LIST.fullmatch(text) or text.count("(") != text.count(")"):
            raise ValueError("it is not one whole polygon")
        return np.array(numbers(re.findall(NUMBER, text))).reshape(-1, 2)
    points = np.array(numbers(plain_number(row[name]) for name in columns)).reshape(-1, 2)
    if columns in CORNER_AND_SIZE:
        return points.cumsum(0)
    return points[0] + points[1] * [[-0.5], [0.5]] if columns in CENTRE_AND_SIZE else points


def _label(row: Row, columns: tuple[str, ...]) -> Label:
    name = next((row[key] for key in map(_plain, CLASS_COLUMNS) if row.get(key)), None)
    if is_set(row.get("angle") or row.get("rotation")) and len(columns) == 4:
        raise ValueError("an angle could be meant in several ways: give the four corners as x1, y1 to x4, y4")
    label = Label.outlined(class_name(name), _points(row, columns))
    return replace(label, difficult=is_set(row.get("difficult")), truncated=is_set(row.get("truncated")))


def read(file: LabelFile) -> Iterator[Entry]:
    table = read_table(file.path, _layout)
    layout = _layout(table.titles) if table else None
    assert table and layout
    image, columns = layout
    entries: dict[str, Entry] = {}
    for number, cells in table.rows:
        row = {_plain(title.name): cell for title, cell in zip(table.titles, cells, strict=False)}
        entry = entries.setdefault(row.get(image, ""), Entry(row.get(image) or None))
        with entry.record(f"row {number}") as keep:
            if any(cells[len(table.titles) :]):
                raise ValueError(TOO_MANY_CELLS)
            if doubt := next(filter(None, (table.doubt_about(row[name]) for name in columns)), None):
                raise ValueError(doubt)
            is_blank = all(row[name].lower() in BLANKS for name in columns)
            if not is_blank or any(row.get(key) for key in map(_plain, CLASS_COLUMNS)):  # else it has no aircraft
                keep(_label(row, columns))
    labels = [label for entry in entries.values() for _, label in entry.labels]
    in_shares = all(label.corners.max() <= 1 for label in labels)
    for entry in entries.values():
        entry.in_shares = in_shares
        yield entry
