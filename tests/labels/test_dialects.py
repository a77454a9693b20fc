"""Each format's own habits, from the file to the dataset."""

import tracemalloc

import cv2
import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from helpers import UTM, boxes_of, coco, drawn_chip, ground, job, ledger, real_labels, write_raster
from label_files import (
    SIDE,
    WRITERS,
    coco_document,
    coco_file,
    corners,
    fair1m_file,
    flat,
    in_utm,
    on_map,
    oriented_object,
    put,
    voc_file,
    voc_object,
    yolo_row,
)
from pycocotools import mask as rle

import atss
from atss.labels.formats import FORMATS
from atss.labels.label import Label
from atss.labels.read import read_labels
from atss.reports.scoring import score

BOX = [32, 48, 64, 80]
TILTED = [(44, 20), (120, 36), (106, 104), (30, 88)]
RAREPLANES = {"role": "Large Civil Transport", "wingspan": 35, "wing_type": "swept"}


@pytest.mark.parametrize("kind", WRITERS)
def test_each_format_gives_the_box_and_is_counted_by_name(tmp_path, picture, kind):
    picture("images/a.tif", **UTM)
    labels = WRITERS[kind](tmp_path / "labels", {"a.tif": [BOX]})
    assert boxes_of(real_labels(tmp_path, "images", labels)) == {"a.tif": [BOX]}
    assert ledger(tmp_path / "ds")["files"] == {kind.removesuffix(" of polygons"): 1}
    assert read_labels(labels)[0].labels[0].bbox == pytest.approx(BOX)


def test_the_writers_here_cover_every_format_in_text():
    assert {one.name for one in FORMATS if one.read} - WRITERS.keys() == {"GeoPackage", "Shapefile"}


@pytest.mark.parametrize(
    ("name", "text", "category"),
    [
        ("a.xml", fair1m_file("a.png", [TILTED], "A220"), "A220"),
        ("a.xml", voc_file("a.png", [oriented_object(TILTED, "A14")]), "A14"),
        ("a.txt", "\t".join(f"{value:e}" for value in [*np.ravel(TILTED), 12, 30, 20, 90, 84]) + "\t\n", "aircraft"),
        ("a.txt", f"airplane {flat(TILTED)} 12 30 20 90 84", "airplane"),
    ],
    ids=["FAIR1M", "MAR20", "UCAS-AOD", "UCAS-AOD with names"],
)
def test_oriented_corners_are_kept(tmp_path, picture, name, text, category):
    picture("images/a.png"), put(tmp_path / "labels" / name, text)
    (label,) = real_labels(tmp_path, "images", "labels")["a.png"]
    assert (label["class"], label["obb"], label["bbox"]) == (category, list(np.ravel(TILTED)), [30, 20, 90, 84])


def one_coco_label(tmp_path, record, category=(), **rest):
    put(tmp_path / "k.json", coco_document({"a.png": [record]}, **dict(category)))
    (label,) = real_labels(tmp_path, "k.json", None, **rest)["a.png"]
    return label


def test_cvat_rotation_turns_the_box(tmp_path, picture):
    picture("a.png")
    label = one_coco_label(tmp_path, {"bbox": [60, 90, 100, 30], "segmentation": [], "attributes": {"rotation": 90}})
    assert label["bbox"] == [95, 55, 30, 100] and label["obb"] == [125, 55, 125, 155, 95, 155, 95, 55]


def test_a_painted_mask_is_one_aircraft_and_a_solid_region_is_a_crowd(tmp_path, picture):
    picture("a.png")
    cross, slab = np.zeros((2, SIDE, SIDE), np.uint8)
    cross[40:140, 82:98] = cross[80:96, 40:140] = slab[160:240, 20:200] = 1
    masks = (rle.encode(np.asfortranarray(mask)) for mask in (cross, slab))
    records = [{"iscrowd": 1, "segmentation": mask | {"counts": mask["counts"].decode()}} for mask in masks]
    put(tmp_path / "k.json", coco_document({"a.png": [*records, {"bbox": [200, 10, 40, 40]}]}))
    found = real_labels(tmp_path, "k.json", None, output={"formats": ["yolo"]})["a.png"]
    assert [(one["iscrowd"], one["area"]) for one in found[:2]] == [(0, cross.sum()), (1, slab.sum())]
    assert len(next(tmp_path.glob("ds/labels/train/*.txt")).read_text().splitlines()) == 2


def test_a_mask_on_a_huge_image_costs_only_its_own_size(tmp_path):
    side = 24_000
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", side, side, 1, dtype="uint8", sparse_ok=True, **UTM):
        pass
    runs = [900 * side + 700, *[30, side - 30] * 19, 30]
    mask = rle.frPyObjects({"size": [side, side], "counts": [*runs, side**2 - sum(runs)]}, side, side)
    document = coco_document({"a.tif": [{"segmentation": mask | {"counts": mask["counts"].decode()}}]})
    document["images"][0] |= {"width": side, "height": side}
    tracemalloc.start()
    (image,) = read_labels(put(tmp_path / "k.json", document))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert image.labels[0].bbox == (900, 700, 20, 30) and peak < side**2 / 20


def test_keypoints_go_by_their_names(tmp_path, picture):
    picture("a.png")
    record = {"bbox": [40, 40, 120, 120], "keypoints": [100, 40, 2, 100, 160, 2, 40, 110, 1, 160, 110, 2]}
    label = one_coco_label(tmp_path, record, {"keypoints": ["Nose", "tail", "left wing", "right_wing"]})
    assert label["keypoints"] == [100, 40, 2, 40, 110, 1, 100, 160, 2, 160, 110, 2]
    assert one_coco_label(tmp_path, record, {"keypoints": list("abcd")})["num_keypoints"] == 0


def rareplanes_feature(points, **properties):
    return "Polygon", [on_map([*points, points[0]])], RAREPLANES | properties


def test_rareplanes_dates_keep_their_own_labels(tmp_path, picture):
    picture("images/4_AAAA.tif", **UTM), picture("images/4_BBBB_tile_3.tif", **UTM)
    diamond = np.array([(60, 20), (25, 65), (60, 100), (95, 65)])
    dates = (rareplanes_feature(diamond + shift, loc_id=4, cat_id=name) for name, shift in (("AAAA", 0), ("BBBB", 99)))
    found = real_labels(tmp_path, "images", put(tmp_path / "all.geojson", in_utm(*dates)))
    assert boxes_of(found) == {"4_AAAA.tif": [[25, 20, 70, 80]], "4_BBBB_tile_3.tif": [[124, 119, 70, 80]]}


def test_a_clipped_rareplanes_diamond_has_no_false_nose(tmp_path, picture):
    picture("a.tif", **UTM)
    clipped = rareplanes_feature([(80, 20), (130, 50), (160, 0), (100, 0)], partialDec=0.8125, truncated=1)
    (label,) = real_labels(tmp_path, "a.tif", put(tmp_path / "a.geojson", in_utm(clipped)))["a.tif"]
    assert (label["bbox"], label["visible"], label["num_keypoints"]) == ([80, 0, 80, 50], 0.8125, 0)


def test_rareplanes_own_coco_has_no_categories(tmp_path, picture):
    picture("a.png")
    record = RAREPLANES | {"id": 0, "category_id": None, "segmentation": [[64, 48, 32, 95, 64, 128, 96, 95]]}
    put(tmp_path / "k.json", coco_document({"a.png": [record]}) | {"categories": [record]})
    (label,) = real_labels(tmp_path, "k.json", None)["a.png"]
    assert (label["class"], label["bbox"], label["keypoints"][:2]) == (RAREPLANES["role"], BOX, [64, 48])


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", f"{flat(corners(BOX))} plane 1"), ("a.xml", voc_file("a.png", [voc_object(BOX, difficult=1)]))],
    ids=["DOTA", "VOC"],
)
def test_difficult_is_written_again_and_not_scored(tmp_path, picture, name, text):
    picture("images/a.png"), put(tmp_path / "labels" / name, text)
    real_labels(tmp_path, "images", "labels", output={"formats": ["dota", "voc"]})
    assert next(tmp_path.glob("ds/dota/train/*.txt")).read_text().endswith(" plane 1\n")
    assert "<difficult>1</difficult>" in next(tmp_path.glob("ds/voc/train/*.xml")).read_text()
    (image,) = read_labels(tmp_path / "ds")
    image.labels.append(Label("plane", (150, 150, 50, 50)))
    for detections in ([[150, 150, 50, 50, 0.5, 0]], [[*BOX, 0.9, 0], [150, 150, 50, 50, 0.5, 0]]):
        assert score([image], [detections], ["plane"])["AP"] == pytest.approx(100)


def test_a_dota_header_gives_the_resolution(tmp_path, picture):
    put(tmp_path / "labels/a.txt", f"imagesource:drawn\ngsd:0.375\n{flat(corners(BOX))} plane 0\n")
    atss.generate({"scenes": [{"path": picture("a.png"), "labels": tmp_path / "labels"}]}, tmp_path / "ds")
    assert coco(tmp_path / "ds").imgs[1]["gsd"] == 0.375


def write_with_a_bad_record(kind, folder):
    if kind == "outside":
        return put(
            folder / "a.txt", f"{flat(corners(BOX))} plane 0\n{flat(corners((9, 300, 20, 20)))} plane 0"
        ), "line 2"
    if kind == "no area":
        return coco_file(folder, {"a.tif": [BOX, [150, 9, 40, 0]]}), "annotations[1]"
    bad = shapely.Polygon() if kind == "empty" else shapely.Polygon([*on_map([(1, 1), (9, 1), (9, 9)]), (np.nan, 0)])
    geopandas.GeoSeries([shapely.Polygon(on_map(corners(BOX))), bad], crs=UTM["crs"]).to_file(folder / "a.gpkg")
    return folder / "a.gpkg", "feature 2"


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("kind", ["outside", "no area", "not a number", "empty"])
def test_one_bad_record_is_named_and_counted_and_the_run_goes_on(tmp_path, picture, caplog, kind):
    picture("a.tif", **UTM)
    path, place = write_with_a_bad_record(kind, tmp_path)
    assert boxes_of(real_labels(tmp_path, "a.tif", path)) == {"a.tif": [BOX]}
    (entry,) = ledger(tmp_path / "ds")["set_aside"]
    assert entry["count"] == 1 and f"{path.name}: {place}" in entry["where"][0] and place in caplog.text


def test_an_image_whose_every_label_is_unreadable_is_not_used_as_empty(tmp_path, picture):
    picture("images/a.png"), picture("images/b.png")
    put(tmp_path / "labels/a.txt", yolo_row(BOX)), put(tmp_path / "labels/b.txt", "0 64 88 64 80")
    assert boxes_of(real_labels(tmp_path, "images", "labels")) == {"a.png": [BOX]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", {"a.png1": {"filename": "a.png", "regions": []}}, "VGG Image Annotator"),
        ("a.json", [{"image_id": 1, "bbox": BOX, "score": 1}], "COCO results"),
        ("a.json", [{"image": "a.png", "annotations": []}], "Create ML"),
        ("a.xml", "<annotations><track/></annotations>", "CVAT for video"),
        ("a.xml", "<annotation><planes><plane/></planes></annotation>", "<planes>.*does not read"),
        ("a.txt", "Car 0 0 0 30 30 90 90 0 0 0 0 0 0 0", "KITTI"),
        ("a.kml", "<kml/>", "KML"),
        ("a.txt", "two jets by the hangar", "not in any format"),
    ],
)
def test_what_is_not_read_is_refused_by_name(tmp_path, picture, name, content, message):
    picture("images/a.png"), put(tmp_path / "labels" / name, content)
    with pytest.raises(atss.AtssError, match=f"{name}: .*{message}"):
        real_labels(tmp_path, "images", "labels")


@pytest.mark.download
def test_a_point_gets_its_aircraft_s_box_and_one_on_bare_ground_is_ignored(tmp_path):
    pixels, chip = ground(400, 400, level=70), drawn_chip("A320", heading=30)
    alpha = chip[..., 3:] / 255
    pixels[40:168, 50:178] = pixels[40:168, 50:178] * (1 - alpha) + chip[..., :3] * alpha
    write_raster(tmp_path / "a.tif", pixels, **UTM)
    points = in_utm(*(("Point", point, {"class": "plane"}) for point in on_map([(114, 104), (300, 300)])))
    aircraft, nothing = real_labels(tmp_path, "a.tif", put(tmp_path / "p.geojson", points))["a.tif"]
    truth = Label("", cv2.boundingRect((alpha > 0.5).astype(np.uint8))).moved(50, 40)
    assert Label("", aircraft["bbox"]).overlap(truth) > 0.85 and (aircraft["iscrowd"], nothing["iscrowd"]) == (0, 1)


def test_an_aircraft_on_the_antimeridian_is_cut_in_two(tmp_path):
    x, y = shapely.get_coordinates(geopandas.GeoSeries([shapely.Point(180, -17)], crs=4326).to_crs(32760))[0]
    place = {"crs": "EPSG:32760", "transform": rasterio.Affine(0.5, 0, x - 100, 0, -0.5, y + 100)}
    manifest = job(write_raster(tmp_path / "a.tif", **place), 0, output={"formats": ["geojson"]})
    atss.generate(manifest | {"placements": [{"type": "A320", "x": 200, "y": 200}]}, tmp_path / "ds")
    parts = shapely.bounds(shapely.get_parts(geopandas.read_file(tmp_path / "ds/geojson/train.geojson").geometry[0]))
    assert set(np.sign(parts[:, 0])) == {-1, 1} and (parts[:, 2] - parts[:, 0] < 0.001).all()
