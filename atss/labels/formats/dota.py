"""DOTA's text files: eight coordinates, a name and a difficulty."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from atss.errors import about
from atss.labels.formats.lines import numbers, parse_lines
from atss.labels.label import Label, LabelledImage
from atss.labels.locate import ImageFinder
from atss.storage.files import read_text

HEADER = re.compile(r"\s*(imagesource|gsd|acquisition dates?)\s*:\s*(.*)", re.IGNORECASE)
DIFFICULT = 0.7  # DOTA's own tools call an object difficult when less than this share of it shows


def recognises(files: Sequence[Path]) -> bool:
    """By the first line with anything on it: a YOLO line is numbers only."""
    for line in (line for path in files for line in read_text(path).splitlines()):
        if (fields := line.split()) and not line.lstrip().startswith("#"):
            has_name = len(fields) == 9 and not re.fullmatch(r"[-+.\de]+", fields[8])
            return bool(HEADER.match(line)) or has_name or (len(fields) == 10 and fields[9] in ("0", "1", "2"))
    return False


def read(path: Path, finder: ImageFinder) -> LabelledImage:
    with about(path):
        image = finder.image(f"{path.parent.name}/{path.stem}")

    def parse(line: str) -> Label | None:
        if header := HEADER.match(line):
            if header[1].lower() == "gsd" and header[2].strip().lower() not in ("null", "none", ""):
                image.gsd = float(header[2]) or None
            return None
        if len(fields := line.split()) not in (9, 10):
            raise ValueError("expected eight coordinates, a name and a difficulty")
        corners = np.array(numbers(fields[:8])).reshape(4, 2)
        return Label.around(fields[8], corners, obb=corners)

    image.labels = parse_lines(path, parse)
    return image


def text(image: LabelledImage) -> str:
    lines = []
    for label in image.labels:
        coordinates = " ".join(f"{value:.2f}" for value in label.corners.ravel())
        lines.append(
            f"{coordinates} {'-'.join(label.category.split())} {int(label.crowd or label.visible < DIFFICULT)}\n"
        )
    return "".join(lines)
