"""Reports as one self-contained page and one JSON file."""

import base64
from pathlib import Path
from typing import Any

import numpy as np

from atss import __version__
from atss.errors import AtssError
from atss.pictures import encode
from atss.storage.files import REPORT, contents, read_json, write_bytes, write_json

FORMAT_VERSION = 1


def check_folder(folder: Path, kind: str, overwrite: bool) -> None:
    """A report may replace one of its own kind, and nothing else unasked."""
    if contents(folder) and not overwrite:
        record = read_json(folder / REPORT) if (folder / REPORT).is_file() else None
        if not (isinstance(record, dict) and record.get("format") == kind):
            raise AtssError(f"{folder}: holds other files. Choose an empty folder, or add --overwrite.")


def data_url(rgb: np.ndarray) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode(rgb, ".jpg", 88)).decode()


def write_report(folder: Path, kind: str, record: dict[str, Any], **shown: Any) -> dict[str, Any]:
    """`shown` is what only the page needs. The template escapes every name."""
    import jinja2

    record = {"format": kind, "format_version": FORMAT_VERSION, "atss": __version__} | record
    loader = jinja2.PackageLoader("atss.reports")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["data_url"] = data_url
    write_json(folder / REPORT, record)
    write_bytes(folder / "index.html", environment.get_template(f"{kind}.html").render(report=record, **shown).encode())
    return record
