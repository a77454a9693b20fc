"""Which classes are kept, in what order, and what is said about them."""

import pytest
from helpers import annotations, boxes_of, coco, feature_collection, job, ledger, real_labels, run, save_json
from label_files import corners, flat, put, xview_feature, yolo_row

import atss
from atss.labels.classes import is_aircraft
from atss.labels.read import read_labels

BOX, OTHER = [32, 48, 64, 80], [160, 128, 48, 64]


def dota(path, *objects):
    return put(path, "\n".join(f"{flat(corners(box))} {name} 0" for name, box in objects))


def names(dataset):
    return [category["name"] for category in coco(dataset).dataset["categories"]]


def test_the_vocabularies_of_public_datasets():
    aircraft = "plane helicopter airplane Boeing737 A220 ARJ21 other-airplane A14 C-130 Cargo_Plane tanker KC-135"
    others = "ship storage-tank small-vehicle airport helipad harbor storagetank Dry_Cargo_Ship Aircraft_Hangar Bus"
    assert all(map(is_aircraft, aircraft.split())) and not any(map(is_aircraft, others.split()))


def test_xview_s_buildings_and_cars_are_no_aircraft(tmp_path, picture):
    picture("images/1.png")
    features = (xview_feature("1.png", box, kind) for box, kind in ((BOX, 13), (OTHER, 73), ([9, 9, 9, 9], 18)))
    found = real_labels(tmp_path, "images", put(tmp_path / "all.geojson", feature_collection(*features)))
    assert boxes_of(found) == {"1.png": [BOX]} and found["1.png"][0]["class"] == "Cargo Plane"
    assert sum(entry["count"] for entry in ledger(tmp_path / "ds")["set_aside"]) == 2


def test_an_airport_blocks_no_ground_and_a_tank_does(tmp_path, picture):
    labels = dota(
        tmp_path / "a.txt", ("plane", BOX), ("airport", [2, 2, 252, 252]), ("storage-tank", [0, 150, 256, 106])
    )
    summary = atss.generate(job(picture("a.png"), 1, {"labels": labels}), tmp_path / "ds")
    _, (_, top, _, height) = (one["bbox"] for one in annotations(tmp_path / "ds"))
    assert not summary.shortfalls and top + height < 150 and names(tmp_path / "ds") == ["plane", "A320"]
    assert [label.category for label in read_labels(labels)[0].labels] == ["plane"]


def test_the_user_s_classes_keep_their_order(tmp_path, picture):
    put(tmp_path / "labels/classes.txt", "zeppelin\njet\nglider\n")
    put(tmp_path / "labels/a.txt", f"{yolo_row(BOX, 2)}\n{yolo_row(OTHER, 1)}")
    summary = atss.generate(job(picture("a.png"), 1, {"labels": tmp_path / "labels"}), tmp_path / "ds")
    assert names(tmp_path / "ds") == ["zeppelin", "jet", "glider", "A320"]
    assert summary.labels["notes"] == ["The class 'zeppelin' has no labels."]


def test_classes_choose_rename_and_order(tmp_path, picture):
    picture("a.png")
    labels = dota(tmp_path / "a.txt", ("plane", BOX), ("ship", OTHER), ("helicopter", [200, 9, 30, 30]))
    found = real_labels(tmp_path, "a.png", labels, classes={"ship": "ship", "plane": "aircraft"})
    assert [one["class"] for one in found["a.png"]] == ["aircraft", "ship"]
    assert names(tmp_path / "ds") == ["ship", "aircraft"]
    options = ("--labels", labels, "--gsd", 0.5, "--classes", "plane=aircraft,helicopter")
    assert run("init", tmp_path / "a.png", *options, "-o", tmp_path / "job.yaml").exit_code == 0
    assert atss.load_manifest(tmp_path / "job.yaml").classes == {"plane": "aircraft", "helicopter": "helicopter"}
    with pytest.raises(atss.AtssError, match=r"nothing is labelled 'plain'.*plane"):
        real_labels(tmp_path, "a.png", labels, classes=["plain"])


def test_counts_duplicates_and_impossible_sizes_are_shown_everywhere(tmp_path, picture):
    labels = dota(tmp_path / "a.txt", ("plane", BOX), ("plane", [33, 49, 64, 80]))
    scene = {"path": str(picture("a.png")), "labels": str(labels), "gsd": 3}
    generate = ("generate", "--manifest", save_json(tmp_path / "job.json", {"scenes": [scene]}), "-o", tmp_path / "ds")
    init = ("init", scene["path"], "--labels", labels, "--gsd", 3, "-o", tmp_path / "job.yaml")
    for arguments in (init, (*generate, "--dry-run"), generate):
        said = run(*arguments).output
        assert all(part in said for part in ("train: 2 'plane'", "nearly repeat another", "about 240 m", "Check `gsd`"))
    record = ledger(tmp_path / "ds")
    assert record["kept"] == {"train": {"plane": 2}} and len(record["notes"]) == 2


@pytest.mark.parametrize(("output", "is_ignored"), [({}, True), ({"min_visible": 0}, False)])
def test_a_sliver_is_a_region_to_ignore(tmp_path, picture, output, is_ignored):
    manifest = job(picture("a.png"), 0, output={"tile": 128, "formats": ["yolo", "voc", "dota"]} | output)
    manifest["placements"] = [{"type": "A320", "x": 98, "y": 64, "heading": 90}]
    atss.generate(manifest, tmp_path / "ds")
    body, nose = annotations(tmp_path / "ds")
    assert 0 < nose["visible"] < 0.1 and (body["iscrowd"], nose["iscrowd"]) == (0, is_ignored)
    rows = sum(len(path.read_text().splitlines()) for path in tmp_path.glob("ds/labels/train/*.txt"))
    assert rows == sum(len(target["boxes"]) for _, target in atss.TileDataset(manifest)) == 2 - is_ignored
    assert f"<difficult>{is_ignored:d}<" in next(tmp_path.glob("ds/voc/train/000002*")).read_text()
    assert atss.validate(tmp_path / "ds") == []
