import json

import cv2
import numpy as np
import pyogrio
import pytest
import rasterio
from helpers import UTM, drawn_chip, ground, overlaps, read_raster, run, write_raster

import atss
from atss.finding import search
from atss.finding.shapes import label_of
from atss.labels.read import read_labels
from atss.models.detector import looking
from atss.models.detector.stored import STARTER, WITHOUT_TORCH, Detector
from atss.options import DOUBTFUL, SURE
from atss.scenes.raster import open_raster


def found_in(scenes, out, **options):
    atss.detect(scenes, out, **options)
    return json.loads(out.read_text())["annotations"]


def boxes(records):
    return [one["bbox"] for one in records]


def assert_same(found, truth, least=0.8):
    assert len(found) == len(truth) and overlaps(truth, found).max(1).min() > least


def test_the_starter_is_small_and_has_seen_no_real_scene():
    assert sum(path.stat().st_size for path in STARTER.iterdir()) < 10e6
    card = Detector.open(None).card()
    assert card["seen"] == [] and card["training"]["aircraft"]["labelled"] == card["training"]["aircraft"]["found"] == 0


def test_it_gives_boxes_headings_keypoints_and_masks(airport, tmp_path):
    scene, truth = airport
    found = found_in(scene, tmp_path / "found.json")
    assert_same(boxes(found), boxes(truth))
    for true, index in zip(truth, overlaps(boxes(truth), boxes(found)).argmax(1), strict=True):
        one = found[index]
        assert one["score"] >= 0.5 and one["synthetic"] is False
        assert abs((one["heading"] - true["heading"] + 180) % 360 - 180) < 8
        assert np.abs(np.subtract(one["keypoints"], true["keypoints"])).max() < 8
        assert one["area"] == pytest.approx(true["area"], rel=0.25)
        assert one["length"] == pytest.approx(true["length"], rel=0.12)


def test_torch_and_onnx_say_the_same(airport):
    picture, detector = read_raster(airport[0])[None, :192, :256].copy(), Detector.open(None)
    for first, second in zip(*(detector.runner(way)(picture, True) for way in ("cpu", WITHOUT_TORCH)), strict=True):
        assert np.abs(first - second).mean() < 0.05 * np.abs(second).mean()


@pytest.mark.parametrize("piece", [70, 128, 200])
def test_no_aircraft_is_lost_or_doubled_at_a_seam(airport, tmp_path, monkeypatch, piece):
    whole = boxes(found_in(airport[0], tmp_path / "whole.json"))
    monkeypatch.setattr(search, "PIECE", piece)
    assert_same(boxes(found_in(airport[0], tmp_path / "cut.json")), whole, 0.9)


def test_a_small_aircraft_in_the_corner_of_a_large_ones_box_is_its_own():
    large, corner, middle = (0, 0, 100, 100), (2, 2, 22, 22), (35, 35, 65, 65)
    assert looking.distinct(np.array([large, corner, middle], float), np.array([0.9, 0.8, 0.7])) == [0, 1]


@pytest.mark.parametrize(("across", "down"), [(4, 4), (0.6, 0.6), (1.5, 0.8)])
def test_any_resolution_and_depth_gives_the_same_aircraft(airport, tmp_path, across, down):
    pixels = cv2.resize(read_raster(airport[0]), None, fx=across, fy=down, interpolation=cv2.INTER_AREA)
    deep = np.dstack([pixels[..., ::-1], pixels[..., 1]]).astype(np.uint16) * 16 + 100
    transform = UTM["transform"] @ rasterio.Affine.scale(1 / across, 1 / down)
    scene = write_raster(tmp_path / "deep.tif", deep, crs=UTM["crs"], transform=transform)
    found = found_in(scene, tmp_path / "found.json", bands="blue,green,red,nir")
    assert_same(np.divide(boxes(found), (across, down) * 2), boxes(airport[1]), 0.75)


@pytest.mark.parametrize("name", ["found.gpkg", "found.geojson", "found.json"])
def test_what_it_writes_is_read_back_as_found_aircraft(airport, tmp_path, name):
    wanted = found_in(airport[0], tmp_path / "plain.json")
    atss.detect(airport[0], tmp_path / name)
    (image,) = read_labels(tmp_path / name, airport[0].parent)
    assert_same([label.bbox for label in image.labels], boxes(wanted), 0.995)
    assert [label.score for label in image.labels] == [one["score"] for one in wanted]
    if name.endswith("gpkg"):
        assert pyogrio.read_info(tmp_path / name)["crs"] == UTM["crs"]


def test_a_geopackage_of_plain_pictures_lies_over_them_as_qgis_shows_them(airport, tmp_path):
    write_raster(tmp_path / "scenes/a_b.png", read_raster(airport[0]))
    write_raster(tmp_path / "scenes/a_b_c.png", ground(900, 700))
    assert run("detect", tmp_path / "scenes", "--gsd", 0.5, "-o", tmp_path / "found.gpkg").exit_code == 0
    west, south, east, north = pyogrio.read_info(tmp_path / "found.gpkg")["total_bounds"]
    assert 0 <= west < east <= 900 and -700 <= south < north <= 0
    counts = {one.path.name: len(one.labels) for one in read_labels(tmp_path / "found.gpkg", tmp_path / "scenes")}
    assert counts == {"a_b.png": 12, "a_b_c.png": 0}


@pytest.mark.parametrize(("format", "fields"), [("yolo", 6), ("yolo-obb", 10), ("yolo-pose", 18), ("dota", 11)])
def test_text_formats_end_in_the_score(airport, tmp_path, format, fields):
    scores = [one["score"] for one in found_in(airport[0], tmp_path / "found.json")]
    atss.detect(airport[0], tmp_path / "out", format=format)
    rows = [line.split() for line in (tmp_path / "out/labels/airport.txt").read_text().splitlines()]
    assert {len(row) for row in rows} == {fields} and [float(row[-1]) for row in rows] == pytest.approx(scores)
    if format == "dota":
        assert {one.category for one in read_labels(tmp_path / "out/labels", airport[0].parent)[0].labels} == {
            "aircraft"
        }


@pytest.mark.parametrize("name", ["none.gpkg", "none.json"])
def test_it_replaces_only_its_own_untouched_file(tmp_path, name):
    scene, out = write_raster(tmp_path / "bare.tif", **UTM), tmp_path / name
    assert atss.detect(scene, out) == atss.detect(scene, out) == {"aircraft": 0}
    out.write_bytes(edited := out.read_bytes().replace(b"aircraft", b"Aircraft"))
    with pytest.raises(atss.AtssError, match="not as ATSS wrote it"):
        atss.detect(scene, out, overwrite=True)
    assert out.read_bytes() == edited


def test_it_resumes_and_notices_a_changed_scene(airport, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "PIECE", 150)
    monkeypatch.setenv("ATSS_CACHE", str(tmp_path / "cache"))
    scene, done, work = (
        write_raster(tmp_path / "a.tif", read_raster(airport[0]), **UTM),
        [],
        search.SearchPiece.__call__,
    )

    def interrupted_once(piece):
        done.append(piece.core)
        if len(done) == 5:
            raise KeyboardInterrupt
        return work(piece)

    monkeypatch.setattr(search.SearchPiece, "__call__", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        atss.detect(scene, tmp_path / "found.json")
    assert atss.detect(scene, tmp_path / "found.json") == {"aircraft": 12} and len(done) == len(set(done)) + 1
    write_raster(scene, ground(900, 700), **UTM)
    assert atss.detect(scene, tmp_path / "found.json") == {"aircraft": 0}


def test_workers_find_the_same(airport, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "PIECE", 300)
    monkeypatch.setattr(search, "MANY_PIXELS", 0)
    results = []
    for workers in (1, 2):
        monkeypatch.setenv("ATSS_CACHE", str(tmp_path / f"cache{workers}"))
        results.append(found_in(airport[0], tmp_path / "found.json", workers=workers, device="cpu"))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("found.csv", {}, "must end in .json, .gpkg, .geojson"),
        ("found.geojson", {}, "needs a georeference"),
        ("found.json", {"gsd": None}, "give --gsd"),
        ("found.json", {"gsd": 10}, "too coarse"),
        ("found.json", {"min_score": 50}, "--min-score must be"),
        ("found.json", {"format": "yolo"}, "name a folder"),
        ("found.json", {"model": STARTER.parents[1] / "starter"}, "not in the format 'atss-detector'"),
    ],
)
def test_bad_input_is_named(tmp_path, out, options, message):
    with pytest.raises(atss.AtssError, match=message):
        atss.detect(write_raster(tmp_path / "a.png"), tmp_path / out, **{"gsd": 0.5} | options)
    assert not (tmp_path / out).exists()


def test_the_starter_finds_real_aircraft(shared, tmp_path):
    truth = json.loads((shared / "airbus/few10-a.json").read_text())["annotations"]
    found = found_in(shared / "airbus/few10-a.json", tmp_path / "found.json", min_score=DOUBTFUL)
    for one in truth:  # these boxes are loose, and the starter's are tight
        assert (
            overlaps([one["bbox"]], boxes(other for other in found if other["image_id"] == one["image_id"])).max() > 0.4
        )


def test_a_cross_needs_a_higher_score_than_an_aircraft(airport):
    cross = np.zeros((96, 96), np.uint8)
    for ends in (((24, 34), (72, 62)), ((62, 24), (34, 72))):
        cv2.line(cross, *ends, 255, 8)
    airliner = cv2.resize(drawn_chip("A320", heading=30)[..., 3], (96, 96))
    keypoints, raster = np.array([(48, 0), (0, 48), (48, 96), (96, 48)], float), open_raster(airport[0])
    scores = []
    for mask in (cross, airliner):
        seen = looking.Seen(
            np.array([0, 0, 96.0, 96]), 0.98, keypoints, 0, mask - np.float32(127), np.array([0, 0, 96])
        )
        scores.append(label_of(seen, np.eye(2, 3), raster).score)
    assert scores[0] < SURE < scores[1]
