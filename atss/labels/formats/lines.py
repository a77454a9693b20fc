"""What the line-by-line formats share."""

import math
from collections.abc import Callable
from pathlib import Path

from atss.errors import AtssError
from atss.labels.label import Label
from atss.storage.files import read_text


def numbers(fields: list[str]) -> list[float]:
    values = [float(field) for field in fields]
    if not all(map(math.isfinite, values)):
        raise ValueError("a number is not finite")
    return values


def parse_lines(path: Path, parse: Callable[[str], Label | None]) -> list[Label]:
    labels = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                label = parse(line)
                if label and min(label.bbox[2:]) <= 0:
                    raise ValueError("the shape has no area")
            except ValueError as error:
                raise AtssError(f"{path}: line {number}: {error}") from error
            labels += [label] if label else []
    return labels
