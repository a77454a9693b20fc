"""Pascal VOC's XML files, and their dialects: MAR20 and DIOR-R, roLabelImg and FAIR1M."""

import math
from collections.abc import Iterator
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np

from atss.errors import AtssError
from atss.labels.formats.entry import Entry, LabelFile, class_name, is_set, numbers, size_of
from atss.labels.label import Label, LabelledImage

SIDES = ("xmin", "ymin", "xmax", "ymax")
CORNERS = [f"{axis}_{corner}" for corner in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"]
ABOUT_THE_IMAGE = ("source", "size", "owner", "research", "metadata")


def _values(element: ElementTree.Element, tags: list[str] | tuple[str, ...]) -> list[float]:
    try:
        return numbers(map(element.findtext, tags))
    except ValueError:
        raise ValueError(f"<{element.tag}> needs a number for each of {', '.join(tags)}") from None


def _shape(element: ElementTree.Element, name: str) -> Label:
    if (box := element.find("robndbox")) is not None:
        if box.find("cx") is None:
            return Label.outlined(name, np.array(_values(box, CORNERS)))
        x, y, width, height, angle = _values(box, ("cx", "cy", "w", "h", "angle"))
        return Label(name, (x - width / 2, y - height / 2, width, height)).turned(math.degrees(angle))
    if points := element.findall("points/point"):
        if element.findtext("coordinate", "pixel").strip() != "pixel":
            raise ValueError("its coordinates are not pixels")
        return Label.outlined(name, np.array([numbers((point.text or "").split(",")) for point in points]))
    if (box := element.find("bndbox")) is None:
        raise ValueError("it has no <bndbox>, <robndbox> or <points>")
    left, top, right, bottom = _values(box, SIDES)
    left, top = max(left - 1, 0), max(top - 1, 0)  # VOC counts whole pixels from 1, with both ends included
    rotation = element.findtext("attributes/attribute[name='rotation']/value")  # CVAT's
    return Label(name, (left, top, right - left, bottom - top)).turned(float(rotation or 0))


def read(file: LabelFile) -> Iterator[Entry]:
    root = file.xml
    objects = root.findall("object") + root.findall("objects/*")
    unknown = [one.tag for one in root if len(one) and one.tag not in (*ABOUT_THE_IMAGE, "object", "objects")]
    if unknown and not objects:
        raise AtssError(f"{file.path}: has <{unknown[0]}> and no <object>: a kind of XML that ATSS does not read")
    key = (root.findtext("filename") or root.findtext("source/filename") or "").strip()
    entry = Entry(key or None, True, size_of(root.findtext("size/width"), root.findtext("size/height")))
    for number, element in enumerate(objects, 1):
        with entry.record(f"object {number}") as keep:
            label = _shape(element, class_name(element.findtext("name") or element.findtext("possibleresult/name")))
            difficult, truncated = (is_set(element.findtext(flag)) for flag in ("difficult", "truncated"))
            keep(replace(label, difficult=difficult, truncated=truncated))
    yield entry


def _add(parent: ElementTree.Element, tag: str, **children: object) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag)
    for name, value in children.items():
        ElementTree.SubElement(element, name).text = str(value)
    return element


def text(image: LabelledImage) -> str:
    root = ElementTree.Element("annotation")
    _add(root, "filename").text = image.path.name
    _add(root, "size", width=image.width, height=image.height, depth=3)
    for label in image.labels:
        x, y, width, height = label.bbox
        truncated, difficult = label.truncated or label.visible < 1, label.difficult or label.crowd
        entry = _add(root, "object", name=label.category, truncated=int(truncated), difficult=int(difficult))
        if label.score is not None:
            _add(entry, "score").text = f"{label.score:.4f}"
        left, top = min(round(x) + 1, image.width), min(round(y) + 1, image.height)
        _add(entry, "bndbox", xmin=left, ymin=top, xmax=max(round(x + width), left), ymax=max(round(y + height), top))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"
