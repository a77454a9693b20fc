"""What the benchmarks share: where their data is, and results that survive an interruption."""

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


def parser(description: str | None) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    shared = Path(os.environ.get("ATSS_SHARED", ROOT.parent / "shared"))
    found.add_argument("--shared", type=Path, default=shared, help="the folder that holds data/ and yardstick/")
    found.add_argument("--work", type=Path, default=ROOT / "out" / "benchmarks", help="for datasets and results")
    return found


def remembered(path: Path, measure: Callable[[], Any]) -> Any:
    """Measure once; delete the file to measure again."""
    if not path.is_file():
        result = measure()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(result))
    return json.loads(path.read_text())
