"""Pascal VOC's XML files. Their boxes count whole pixels from 1, with both ends included."""

from pathlib import Path
from xml.etree import ElementTree

from atss.errors import AtssError, about
from atss.labels.formats.lines import numbers
from atss.labels.label import DEFAULT_CLASS, Label, LabelledImage
from atss.labels.locate import ImageFinder

SIDES = ("xmin", "ymin", "xmax", "ymax")


def read(path: Path, finder: ImageFinder) -> LabelledImage:
    with about(path):
        try:
            root = ElementTree.fromstring(path.read_bytes())
            size = (int(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
            # The file's own name first: tools leave stale ones in <filename> when images are renamed.
            own = f"{path.parent.name}/{path.stem}"
            image = finder.image(own if finder.find(own) else root.findtext("filename") or own, *size)
        except (ElementTree.ParseError, ValueError) as error:
            raise AtssError(f"not a VOC file: {error}") from error
        for number, entry in enumerate(root.iterfind("object"), 1):
            try:
                left, top, right, bottom = numbers([entry.findtext(f"bndbox/{side}") or "" for side in SIDES])
            except ValueError as error:
                raise AtssError(f"object {number}: <bndbox> needs a number for each of {', '.join(SIDES)}") from error
            left, top = max(left - 1, 0), max(top - 1, 0)
            if right <= left or bottom <= top:
                raise AtssError(f"object {number}: the box has no area")
            name = (entry.findtext("name") or "").strip() or DEFAULT_CLASS
            image.labels.append(Label(name, (left, top, right - left, bottom - top)))
    return image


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
        entry = _add(root, "object", name=label.category, truncated=int(label.visible < 1), difficult=int(label.crowd))
        left, top = min(round(x) + 1, image.width), min(round(y) + 1, image.height)
        _add(entry, "bndbox", xmin=left, ymin=top, xmax=max(round(x + width), left), ymax=max(round(y + height), top))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"
