"""CVAT's own XML, "CVAT for images"."""

from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from atss.labels import keypoints
from atss.labels.formats.entry import Entry, LabelFile, class_name, is_set, numbers, size_of
from atss.labels.label import Label
from atss.labels.masks import trace_runs


def _points(element: Element) -> np.ndarray:
    return np.array([numbers(point.split(",")) for point in element.attrib["points"].split(";")])


def _values(element: Element, *names: str) -> list[float]:
    return numbers(element.attrib[name] for name in names)


def _shapes(element: Element, name: str) -> list[Label]:
    rotation = float(element.get("rotation", 0))
    if element.tag == "box":
        return [Label.outlined(name, np.array(_values(element, "xtl", "ytl", "xbr", "ybr"))).turned(rotation)]
    if element.tag == "ellipse":
        x, y, across, down = _values(element, "cx", "cy", "rx", "ry")
        return [Label(name, (x - across, y - down, 2 * across, 2 * down)).turned(rotation)]
    if element.tag == "polygon":
        return [Label.outlined(name, _points(element))]
    if element.tag == "points":
        return [Label.outlined(name, point) for point in _points(element)]
    if element.tag == "mask":  # its runs go along the rows of its box
        left, top, width = _values(element, "left", "top", "width")
        runs = [int(run) for run in element.attrib["rle"].split(",")]
        polygons = tuple(np.add(part[:, ::-1], (left, top)) for part in trace_runs(runs, int(width)))
        return [Label.around(name, np.concatenate(polygons), polygons=polygons)]
    if element.tag == "skeleton":
        parts = [part for part in element.findall("points") if not is_set(part.get("outside"))]
        points = np.array([(*_points(part)[0], 2) for part in parts])
        return [Label.around(name, points[:, :2], keypoints=keypoints.by_name([p.get("label") for p in parts], points))]
    raise ValueError(f"a {element.tag} is not the shape of an aircraft")


def read(file: LabelFile) -> Iterator[Entry]:
    file.classes = [
        class_name(one.findtext("name")) for one in file.xml.iterfind("meta//label") if not one.findtext("parent")
    ]
    file.lists_every_image = True
    for image in file.xml.iterfind("image"):
        entry = Entry(image.attrib["name"], size=size_of(image.get("width"), image.get("height")))
        for number, element in enumerate((one for one in image if one.tag != "tag"), 1):
            with entry.record(f"{entry.key}, shape {number}") as keep:
                flags = {one.get("name"): is_set(one.text) for one in element.findall("attribute")}
                for label in _shapes(element, class_name(element.get("label"))):
                    keep(
                        replace(label, difficult=flags.get("difficult", False), truncated=flags.get("truncated", False))
                    )
        yield entry
