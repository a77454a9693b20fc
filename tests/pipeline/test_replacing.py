import json

import cv2
import numpy as np
import pytest
from helpers import annotations, coco, ground, job, save_json, tile, write_raster

import atss


@pytest.fixture
def parked(tmp_path):
    """A scene whose real aircraft are a 747, with its shadow, and a neighbour."""
    rows = [{"type": "747-400", "x": 200, "y": 200, "heading": 70}, {"type": "A320", "x": 200, "y": 320, "heading": 90}]
    scene = {"sun": {"azimuth": 140, "elevation": 50}}
    atss.generate(job(write_raster(tmp_path / "a.png"), 0, scene, placements=rows), tmp_path / "real")
    return tmp_path / "real"


def test_a_replaced_aircraft_leaves_no_trace_and_no_label(parked, tmp_path):
    placement = {"type": "F-16", "x": 190, "y": 210, "replace": True}
    manifest = {"scenes": [{"path": parked / "annotations/instances_train.json"}], "placements": [placement]}
    atss.generate(manifest | {"output": {"tiles": 2}}, tmp_path / "out")
    first, second = (tile(tmp_path / "out", image).astype(int) for image in coco(tmp_path / "out").imgs.values())
    assert [(entry["image_id"], entry["type"]) for entry in annotations(tmp_path / "out")] == [
        (1, "A320"), (1, "F-16"), (2, "A320"),
    ]  # fmt: skip
    new = annotations(tmp_path / "out")[1]
    assert new["heading"] == pytest.approx(70, abs=1)
    assert np.reshape(new["obb"], (4, 2)).mean(0) == pytest.approx((200, 200), abs=2)
    before = tile(parked, coco(parked).imgs[1])
    assert np.abs(cv2.blur(second - ground().astype(float), (3, 3))[:274]).max() < 14
    assert (first[290:] == before[290:]).all()


def test_only_a_labelled_aircraft_can_be_replaced_and_only_once(parked, tmp_path):
    (tmp_path / "rows.csv").write_text("type,x,y,Replace\nF-16,200,200,TRUE\nF-16,20,20,\nF-16,201,201,yes\n")
    manifest = {"scenes": [{"path": str(parked / "annotations/instances_train.json")}], "placements": "rows.csv"}
    with pytest.raises(atss.AtssError, match=r"rows\.csv: .* 4: no labelled aircraft is left there"):
        atss.generate(save_json(tmp_path / "job.json", manifest), tmp_path / "out")


def replacing(parked, out, *placements):
    scenes = [{"path": parked / "annotations/instances_train.json"}]
    return atss.generate({"scenes": scenes, "placements": [one | {"replace": True} for one in placements]}, out)


def test_an_aircraft_labelled_twice_is_replaced_with_both_labels(parked, tmp_path):
    path = parked / "annotations/instances_train.json"
    document = json.loads(path.read_text())
    first = document["annotations"][0]
    document["annotations"].append(first | {"id": 9, "bbox": np.add(first["bbox"], (3, -2, -4, 5)).tolist()})
    save_json(path, document)
    assert not replacing(parked, tmp_path / "out", {"type": "F-16", "x": 200, "y": 200}).shortfalls
    assert [entry["type"] for entry in annotations(tmp_path / "out")] == ["A320", "F-16"]


def test_a_replacement_that_fails_leaves_the_aircraft_and_its_label(parked, tmp_path):
    too_large = {"type": "A380", "x": 200, "y": 320, "length": 140, "heading": 0}
    assert len(replacing(parked, tmp_path / "out", too_large).shortfalls) == 1
    assert [entry["bbox"] for entry in annotations(tmp_path / "out")] == [
        entry["bbox"] for entry in annotations(parked)
    ]
    assert np.array_equal(tile(tmp_path / "out", coco(tmp_path / "out").imgs[1]), tile(parked, coco(parked).imgs[1]))


def test_no_replacement_stands_on_an_aircraft_whose_own_replacement_failed(parked, tmp_path):
    large = {"type": "A380", "x": 200, "length": 140, "heading": 0}
    assert len(replacing(parked, tmp_path / "out", large | {"y": 320}, large | {"y": 200}).shortfalls) == 2
    assert [entry["type"] for entry in annotations(tmp_path / "out")] == ["747-400", "A320"]
