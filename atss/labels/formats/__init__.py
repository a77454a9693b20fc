"""The table of label formats. A file's format is told by what it holds."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from atss.errors import AtssError
from atss.labels.formats import coco, cvat, label_studio, labelme, pixel_lines, table, vector, voc, yolo
from atss.labels.formats.entry import Entry, LabelFile, MapEntry

JSON, XML, TEXT = (".json", ".geojson"), (".xml",), (".txt",)
VECTOR_SUFFIXES = (".geojson", ".gpkg", ".shp")


class LabelFormat(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[LabelFile], object]
    read: Callable[[LabelFile], Iterable[Entry | MapEntry]] | None  # None for one that is known and not read


def _has(*keys: str) -> Callable[[LabelFile], bool]:
    """A JSON object with these keys, or a list or an index of such objects."""

    def recognises(file: LabelFile) -> bool:
        document: Any = file.json
        members = list(
            document.values() if isinstance(document, dict) else document if isinstance(document, list) else ()
        )
        return any(isinstance(one, dict) and one.keys() >= set(keys) for one in (document, *members[:1]))

    return recognises


def _root(tag: str, child: str = ".") -> Callable[[LabelFile], bool]:
    return lambda file: file.xml.tag == tag and file.xml.find(child) is not None


def _any(_: LabelFile) -> bool:
    return True


# The first that recognises a file is its format.
FORMATS = (
    LabelFormat("xView", JSON, vector.is_xview, vector.read_xview),
    LabelFormat("GeoJSON", JSON, vector.is_geojson, vector.read),
    LabelFormat("COCO", JSON, coco.recognises, coco.read),
    LabelFormat("LabelMe", JSON, _has("shapes", "imagePath"), labelme.read),
    LabelFormat("Label Studio", JSON, label_studio.recognises, label_studio.read),
    LabelFormat("Label Studio's JSON-MIN", JSON, _has("annotation_id", "annotator"), None),
    LabelFormat("VGG Image Annotator", JSON, _has("filename", "regions"), None),
    LabelFormat("VGG Image Annotator", JSON, _has("_via_img_metadata"), None),
    LabelFormat("Supervisely", JSON, _has("objects", "size"), None),
    LabelFormat("Datumaro", JSON, _has("items", "categories"), None),
    LabelFormat("Create ML", JSON, _has("image", "annotations"), None),
    LabelFormat("COCO results, without their images", JSON, _has("image_id", "bbox"), None),
    LabelFormat("GeoPackage", (".gpkg",), _any, vector.read),
    LabelFormat("Shapefile", (".shp",), _any, vector.read),
    LabelFormat("FAIR1M", XML, _root("annotation", "objects"), voc.read),
    LabelFormat("Oriented VOC", XML, _root("annotation", "object/robndbox"), voc.read),
    LabelFormat("Pascal VOC", XML, _root("annotation"), voc.read),
    LabelFormat("CVAT for video", XML, _root("annotations", "track"), None),
    LabelFormat("CVAT", XML, _root("annotations", "image"), cvat.read),
    LabelFormat("HRSC2016", XML, _root("HRSC_Image"), None),
    LabelFormat("DOTA", TEXT, pixel_lines.is_dota, pixel_lines.read_dota),
    LabelFormat("UCAS-AOD", TEXT, pixel_lines.is_ucas, pixel_lines.read_ucas),
    LabelFormat("NWPU VHR-10", TEXT, pixel_lines.is_nwpu, pixel_lines.read_nwpu),
    LabelFormat("KITTI", TEXT, pixel_lines.is_kitti, None),
    LabelFormat("YOLO", TEXT, yolo.recognises, yolo.read),
    LabelFormat("CSV", (".csv", ".tsv"), table.recognises, table.read),
    LabelFormat("TFRecord", (".tfrecord", ".record"), _any, None),
    LabelFormat("JSON Lines", (".jsonl", ".ndjson"), _any, None),
    LabelFormat("KML", (".kml", ".kmz"), _any, None),
    LabelFormat("a spreadsheet", (".xlsx", ".xls", ".ods"), _any, None),
)
SUFFIXES = {suffix for one in FORMATS for suffix in one.suffixes}


def format_of(file: LabelFile) -> LabelFormat | None:
    suffix = file.path.suffix.lower()
    return next((one for one in FORMATS if suffix in one.suffixes and one.recognises(file)), None)


def entries_of(file: LabelFile, kind: LabelFormat) -> list[Entry | MapEntry]:
    if kind.read is None:
        raise AtssError(
            f"{file.path}: is {kind.name}, which ATSS does not read. Save it as COCO, YOLO, CSV or GeoJSON."
        )
    try:
        return list(kind.read(file))
    except (KeyError, TypeError, ValueError, AttributeError) as error:  # outside any one record
        raise AtssError(f"{file.path}: damaged {kind.name} ({type(error).__name__}: {error})") from error
