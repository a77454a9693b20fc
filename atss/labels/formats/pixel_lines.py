"""Text files with a line for each object, in pixels: DOTA, UCAS-AOD and NWPU VHR-10."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from atss.labels.formats.entry import Entry, LabelFile, class_name, is_set, numbers
from atss.labels.label import DEFAULT_CLASS, Label, LabelledImage

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:\s*(.*)", re.IGNORECASE)
DOTA = re.compile(rf"((?:{NUMBER}[\s,]+){{8}})(\S.*?)(?:[\s,]+([012])(?:\s+[01]\.\d+)?)?")  # a score may end it
UCAS = re.compile(rf"(?:([^\W\d]\S*)\s+)?((?:{NUMBER}\s+){{12}}{NUMBER})")
NWPU = re.compile(r"\(\s*(\d+)\s*,\s*(\d+)\s*\)\s*,\s*\(\s*(\d+)\s*,\s*(\d+)\s*\)\s*,\s*(\d+)")
KITTI = re.compile(rf"[^\W\d]\S*(\s+{NUMBER}){{14,15}}")
NWPU_CLASSES = ("airplane", "ship", "storage tank", "baseball diamond", "tennis court", "basketball court",
                "ground track field", "harbor", "bridge", "vehicle")  # fmt: skip
DIFFICULT = 0.7  # DOTA's own tools call an object difficult when less than this share of it shows
LARGEST_SHARE = 2  # YOLO's coordinates stay under this, and pixels do not


def _corners(text: str) -> np.ndarray:
    return np.array(numbers(text.replace(",", " ").split()[:8])).reshape(4, 2)


def _in_pixels(text: str) -> bool:
    return max(map(float, text.replace(",", " ").split()[1:8])) > LARGEST_SHARE  # YOLO's first number is a class


def _dota_line(line: str) -> re.Match[str] | None:
    found = DOTA.fullmatch(line)
    if not found or re.fullmatch(rf"{NUMBER}([\s,]+{NUMBER})+", found[2]):
        return None
    return found if not re.fullmatch(NUMBER, found[2]) or _in_pixels(line) else None


def is_dota(file: LabelFile) -> bool:
    return any(HEADER.match(line) or _dota_line(line) for _, line in file.lines)


def is_ucas(file: LabelFile) -> bool:
    return any((found := UCAS.fullmatch(line)) and _in_pixels(found[2]) for _, line in file.lines)


def is_nwpu(file: LabelFile) -> bool:
    return any(NWPU.fullmatch(line) for _, line in file.lines)


def is_kitti(file: LabelFile) -> bool:
    return any(KITTI.fullmatch(line) for _, line in file.lines)


def _read(
    lines: list[tuple[str, str]],
    match: Callable[[str], re.Match[str] | None],
    expected: str,
    label_of: Callable[[re.Match[str]], Label],
) -> Entry:
    entry = Entry(named_after_image=True)
    for where, line in lines:
        with entry.record(where) as keep:
            if not (found := match(line)):
                raise ValueError(f"expected {expected}")
            keep(label_of(found))
    return entry


def read_dota(file: LabelFile) -> Iterator[Entry]:
    def label_of(found: re.Match[str]) -> Label:
        if DOTA.search(found[2]):
            raise ValueError("two objects run together on one line")
        return Label.outlined(class_name(found[2]), _corners(found[1]), difficult=is_set(found[3]))

    objects = [(where, line) for where, line in file.lines if not HEADER.match(line)]
    entry = _read(objects, _dota_line, "eight coordinates, a name and a difficulty", label_of)
    for _, line in file.lines:
        if (header := HEADER.match(line)) and header[1].lower() == "gsd" and re.fullmatch(NUMBER, header[2]):
            entry.gsd = float(header[2]) if float(header[2]) > 0 else None
    yield entry


def read_ucas(file: LabelFile) -> Iterator[Entry]:
    """Four corners, an angle and the upright box. As published, only the folder says whether they are cars."""
    unnamed = "car" if file.path.parent.name.lower() in ("car", "cars") else DEFAULT_CLASS
    yield _read(
        file.lines, UCAS.fullmatch, "13 numbers", lambda one: Label.outlined(one[1] or unnamed, _corners(one[2]))
    )


def read_nwpu(file: LabelFile) -> Iterator[Entry]:
    def label_of(found: re.Match[str]) -> Label:
        return Label.outlined(NWPU_CLASSES[int(found[5]) - 1], np.array(numbers(found.groups()[:4])))

    yield _read(file.lines, NWPU.fullmatch, "(x1,y1),(x2,y2),class", label_of)


def dota_text(image: LabelledImage, scores: bool = False) -> str:
    lines = []
    for label in image.labels:
        coordinates = " ".join(f"{value:.2f}" for value in label.corners.ravel())
        difficult = label.crowd or label.difficult or label.visible < DIFFICULT
        score = f" {label.score or 1:.4f}" * scores
        lines.append(f"{coordinates} {'-'.join(label.category.split())} {int(difficult)}{score}\n")
    return "".join(lines)
