"""Reports as one self-contained page and one JSON file."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from atss import __version__
from atss.pictures import encode
from atss.storage.files import to_json
from atss.storage.kinds import PAGE, REPORT
from atss.storage.ownership import Claim

FORMAT_VERSION = 1


def claim_report(folder: Path, kind: str, inputs: Sequence[Path], overwrite: bool) -> Claim:
    """A report may replace one of its own kind unasked."""
    claim = Claim(folder, PAGE, kind, inputs, overwrite, afresh=True)
    claim.check()
    return claim


def data_url(rgb: np.ndarray) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode(rgb, ".jpg", 88)).decode()


def report_files(kind: str, record: dict[str, Any], **shown: Any) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The whole record, and the files by name. `shown` is what only the page needs. The template escapes every name."""
    import jinja2

    record = {"format": kind, "format_version": FORMAT_VERSION, "atss": __version__} | record
    loader = jinja2.PackageLoader("atss.reports")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["data_url"] = data_url
    page = environment.get_template(f"{kind}.html").render(report=record, **shown)
    return record, {REPORT: to_json(record, indent=True) + b"\n", "index.html": page.encode()}


def write_report(
    claim: Claim, record: dict[str, Any], beside: Mapping[str, bytes] | None = None, **shown: Any
) -> dict[str, Any]:
    record, files = report_files(claim.identity, record, **shown)
    with claim.held() as (outbox, _):
        outbox.write(files | dict(beside or {}))
    return record
