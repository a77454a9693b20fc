"""What the benchmarks share: where their data is, and results that survive an interruption."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from atss.storage.files import digest, read_json, write_json

ROOT = Path(__file__).resolve().parents[1]


def parser(description: str | None) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    shared = Path(os.environ.get("ATSS_SHARED", ROOT.parent / "shared"))
    found.add_argument("--shared", type=Path, default=shared, help="the folder that holds data/ and yardstick/")
    found.add_argument(
        "--work",
        type=lambda given: Path(given) / code_version(),
        default=str(ROOT / "out" / "benchmarks"),
        help="for datasets and results, which go in a subfolder named for the code",
    )
    return found


def code_version() -> str:
    """Of the package and of these scripts."""
    files = sorted(
        path for top in ("atss", "benchmarks", "manifests") for path in (ROOT / top).rglob("*") if path.is_file()
    )
    return digest(*(path.read_bytes() for path in files if "__pycache__" not in path.parts))[:10]


def remembered(path: Path, measure: Callable[[], Any]) -> Any:
    """Measure once. `path` lies under --work, which is another folder for each version of the code."""
    if not path.is_file():
        write_json(path, measure())
    return read_json(path)
