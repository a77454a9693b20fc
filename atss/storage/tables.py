"""CSV files as spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from atss.errors import AtssError
from atss.storage.files import read_text

BLANKS = ("", "na", "n/a", "null", "nan", "-")
DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
TOO_MANY_CELLS = "has more cells than the header. Is a decimal comma splitting a number?"


class Title(NamedTuple):
    name: str  # in lower case, with underscores
    unit: str


class Table(NamedTuple):
    titles: list[Title]
    rows: list[tuple[int, list[str]]]  # each with its number in the file
    has_decimal_commas: bool

    def doubt_about(self, cell: str) -> str | None:
        """For a position in pixels, which may well be in the thousands."""
        found = re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}", cell)
        if found and (found[1] == "," or self.has_decimal_commas):
            return f"'{cell}' could be thousands or decimals: write it with no '{found[1]}'"
        return None


def title_of(text: str) -> Title:
    """`Heading (deg)` is `heading`, in `deg`."""
    found = re.fullmatch(
        r"(.*?)(?:\s*[(\[](.*)[)\]]|[ _](deg|degrees|rad|radians|m|ft|feet|px))?", text.lower().strip(), re.DOTALL
    )
    assert found
    return Title(re.sub(r"[\s_-]+", "_", found[1].strip()), (found[2] or found[3] or "").strip())


def read_table(path: Path, is_header: Callable[[list[Title]], object]) -> Table | None:
    """From its header on, past any title above that."""
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                if is_header(titles := list(map(title_of, cells))):
                    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
                    commas = any(DECIMAL_COMMA.fullmatch(cell) for _, cells in rows for cell in cells)
                    return Table(titles, [(number, cells) for number, cells in rows if any(cells)], commas)
        except csv.Error as error:
            raise AtssError(f"{path}: row {reader.line_num}: {error}") from error
    return None


def plain_number(cell: str) -> str:
    """Of commas and points, the last is the decimal mark; any others group thousands, as spaces do."""
    text = re.sub(r"\s|°$", "", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    if grouped := re.fullmatch(r"(-?\d{1,3}([.,])\d{3}(?:\2\d{3})*)(?!\2)[.,](\d+)", text):
        return f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}"
    return text.replace(",", ".") if DECIMAL_COMMA.fullmatch(text) else text
