import json
import shutil

import pytest
from helpers import UTM, contents, ground, job, run, save_json, write_raster

import atss


def test_validate_finds_what_is_broken(tmp_path):
    out = tmp_path / "ds"
    atss.generate(job(write_raster(tmp_path / "a.png"), 6, output={"tiles": 3, "formats": ["yolo"]}), out)
    assert run("validate", out).exit_code == 0
    path = out / "annotations/instances_train.json"
    document = json.loads(path.read_text())
    document["annotations"][0]["bbox"][0] = 399
    document["annotations"][1] |= {"id": 1, "category_id": 9}
    save_json(path, document)
    (out / "images/train/000001_a.png").unlink()
    (out / "images/train/000002_a.png").write_bytes((out / "images/train/000002_a.png").read_bytes()[:5000])
    (out / "labels/train/000003_a.txt").write_text("0 .5 .5 .1 .1\n" * 9)
    result = run("validate", out, "--json")
    problems = "\n".join(json.loads(result.stdout)["problems"])
    assert result.exit_code == 1
    for part in (
        "reaches outside",
        "id 1 is used 2 times",
        "category_id 9",
        "no such image",
        "truncated",
    ):
        assert part in problems


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("validate")
    manifest = job(write_raster(folder / "a.tif", **UTM), output={"formats": ["yolo", "dota", "voc", "geojson"]})
    manifest["scenes"].append(
        {"path": write_raster(folder / "b.tif", ground(seed=1), crs=32632, transform=UTM["transform"])}
    )
    manifest["scenes"][1] |= {"labels": "none", "split": "val"}
    atss.generate(manifest, folder / "ds")
    return folder / "ds"


@pytest.fixture
def dataset(made, tmp_path):
    return shutil.copytree(made, tmp_path / "ds")


def junk_rows(text):
    return "0 9 9 9 9\n" * len(text.splitlines())


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("labels/train/000001_a.txt", junk_rows, "000001_a.txt does not hold the labels"),
        ("dota/train/000001_a.txt", lambda text: text.replace("A320", "ship"), "does not hold the labels"),
        ("voc/train/000001_a.xml", lambda _: "", "000001_a.xml does not hold the labels"),
        ("geojson/train.geojson", lambda _: "{}", "train.geojson does not hold the labels"),
        ("voc/val/000002_b.xml", None, "000002_b.xml: No such file"),
        ("data.yaml", None, "data.yaml: No such file"),
        ("data.yaml", lambda text: text.replace("A320", "jet"), "`names` should be"),
        ("data.yaml", lambda text: text.replace("images/val", "images/train"), "`val` should be images/val"),
        ("annotations/instances_val.json", lambda text: text.replace("A320", "jet"), "its classes are ['jet']"),
        ("labels/train/extra.txt", lambda _: "", "extra.txt belongs to no image"),
        ("preview.png", None, "preview.png is missing"),
        ("atss-dataset.sha256", None, "atss-dataset.sha256 is missing"),
    ],
)
def test_every_format_is_checked_against_coco(dataset, name, change, message):
    assert atss.validate(dataset) == []
    path = dataset / name
    path.write_text(change(path.read_text() if path.exists() else "")) if change else path.unlink()
    assert message in "\n".join(atss.validate(dataset))


def test_another_picture_under_a_tiles_name_is_found(dataset):
    shutil.copy(dataset / "images/val/000002_b.png", dataset / "images/train/000001_a.png")
    assert atss.validate(dataset) == [f"{dataset}/images/train/000001_a.png has changed since ATSS wrote it"]


def test_export_refuses_a_truncated_image_and_keeps_the_last_export(dataset, tmp_path):
    out = atss.export(dataset, tmp_path / "out", format="voc")
    before, path = contents(out), dataset / "images/train/000001_a.png"
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(atss.AtssError, match=r"000001_a\.png: corrupt, truncated"):
        atss.export(dataset, out, format="voc")
    assert contents(out) == before and atss.validate(out) == []
    (out / "voc/train/000001_a.xml").write_text("")
    assert "has changed" in atss.validate(out)[0]


def test_no_missing_key_of_the_record_is_a_traceback(dataset, tmp_path):
    record = json.loads((dataset / "run.json").read_text())
    for key in record:
        save_json(dataset / "run.json", {name: value for name, value in record.items() if name != key})
        assert run("validate", dataset).exit_code == 1
        result = run("export", dataset, "--format", "coco", "-o", tmp_path / key)
        assert result.exit_code == (key not in ("versions", "classes", "labels")), key


def test_a_coco_file_exports_alike_however_it_was_saved(dataset, tmp_path):
    """With a byte order mark, its annotations first, and those in another order."""
    atss.export(dataset, tmp_path / "clean", format="voc")
    path = dataset / "annotations/instances_train.json"
    document = json.loads(path.read_text())
    document["annotations"].sort(key=lambda one: -one["image_id"])
    path.write_text(json.dumps(document, sort_keys=True, indent=2), encoding="utf-8-sig", newline="\r\n")
    assert atss.validate(dataset) == [f"{path} has changed since ATSS wrote it"]
    atss.export(dataset, tmp_path / "edited", format="voc")
    assert contents(tmp_path / "edited/voc") == contents(tmp_path / "clean/voc")


def test_a_cut_off_coco_file_is_named_and_costs_no_export(dataset, tmp_path):
    before = contents(atss.export(dataset, tmp_path / "out", format="yolo"))
    path = dataset / "annotations/instances_train.json"
    path.write_bytes(path.read_bytes()[:-200])
    assert any("instances_train.json: not valid JSON" in problem for problem in atss.validate(dataset))
    with pytest.raises(atss.AtssError, match="not valid JSON"):
        atss.export(dataset, tmp_path / "out", format="yolo")
    assert contents(tmp_path / "out") == before
