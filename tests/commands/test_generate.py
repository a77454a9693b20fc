import itertools
import json
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest
import shapely
import torch
from helpers import UTM, annotations, coco, contents, ground, job, read_raster, run, save_json, tile, write_raster

import atss
from atss.storage.disk import Disk


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "field.png", ground(700, 600))


def test_counts_are_exact_and_aircraft_keep_apart(scene, tmp_path):
    manifest = job(scene, 120, kind={"type": "airliner"}, output={"tile": 700, "tiles": 10})
    summary = atss.generate(manifest, tmp_path / "out")
    dataset = coco(tmp_path / "out")
    assert (summary.images, summary.aircraft, summary.shortfalls) == ({"train": 10}, {"airliner": 120}, [])
    assert sorted(dataset.anns) == list(range(1, 121)) and len({a["type"] for a in dataset.anns.values()}) > 15
    for found in dataset.imgToAnns.values():
        boxes = [shapely.Polygon(np.reshape(entry["obb"], (4, 2))) for entry in found]
        assert not any(a.intersects(b) for a, b in itertools.combinations(boxes, 2))


def test_what_cannot_be_placed_is_reported_with_a_failing_exit(scene, tmp_path):
    exact = [{"type": "A320", "x": 100, "y": 100}, {"type": "A320", "x": 104, "y": 100}]
    manifest = save_json(tmp_path / "job.json", job(scene, 500, placements=exact))
    for _ in range(2):  # and again, when the dataset is finished already
        result = run("generate", "--manifest", manifest, "-o", tmp_path / "out", "--json")
        shortfalls = {entry["key"]: entry for entry in json.loads(result.stdout)["shortfalls"]}
        assert result.exit_code == 3 and "no free ground" in result.stderr
        assert "another aircraft" in shortfalls["placements[1]"]["reason"]
        placed = {entry["aircraft_id"] for entry in annotations(tmp_path / "out")}
        assert len(placed) == 501 - shortfalls["aircraft[0]"]["missing"] > 15


@pytest.mark.parametrize("blend", ["alpha", "poisson", "paste", "mixed"])
@pytest.mark.parametrize("level", [3, 128, 252])
def test_every_labelled_aircraft_is_visible_and_far_ground_is_untouched(tmp_path, blend, level):
    bare = ground(level=level)
    manifest = job(write_raster(tmp_path / "a.png", bare), 8, kind={"type": "fighter", "blend": blend}, shadows=False)
    manifest["aircraft"].append({"type": "business", "count": 4, "blend": blend})
    atss.generate(manifest, tmp_path / "out")
    dataset = coco(tmp_path / "out")
    change = np.abs(tile(tmp_path / "out", dataset.imgs[1]).astype(int) - bare)
    masks = [dataset.annToMask(entry) for entry in dataset.anns.values()]
    assert len(masks) == 12 and all(change[mask > 0].mean(0).max() > 8 for mask in masks)
    assert not change[cv2.dilate(np.max(masks, axis=0), np.ones((13, 13))) == 0].any()


def test_an_aircraft_is_the_same_in_every_tile_that_shows_it(tmp_path):
    # Wide enough for two blocks, which are composed by different tasks.
    scene = write_raster(tmp_path / "a.png", ground(2800, 256))
    manifest = job(scene, 25, kind={"blend": "mixed"}, output={"tile": 256, "overlap": 100})
    manifest["placements"] = [{"type": "A320", "x": 1404, "y": 128}]
    atss.generate(manifest, tmp_path / "out")
    dataset, whole = coco(tmp_path / "out"), np.full((256, 2800, 3), -1)
    for image in dataset.imgs.values():
        place, pixels = whole[:, image["window"][0] :][:, :256], tile(tmp_path / "out", image)
        assert ((place == pixels) | (place < 0)).all()
        place[:] = pixels
    assert whole.min() >= 0 and len(dataset.anns) > len({a["aircraft_id"] for a in dataset.anns.values()}) == 26


def test_an_aircraft_on_a_tile_edge_is_clipped_and_labelled_on_both_sides(scene, tmp_path):
    placement = {"type": "A320", "x": 485, "y": 200, "heading": 90}
    atss.generate(job(scene, 0, placements=[placement], box_margin=1.1), tmp_path / "out")
    tail, nose = annotations(tmp_path / "out")
    assert tail["visible"] + nose["visible"] == pytest.approx(1, abs=1e-3)
    assert tail["bbox"][0] + tail["bbox"][2] == 512 and nose["bbox"][0] == 0 and nose["bbox"][3] < 12
    assert tail["keypoints"][2::3] == [0, 2, 2, 2] and nose["keypoints"][2::3] == [2, 0, 0, 0]
    assert [image["window"] for image in coco(tmp_path / "out").imgs.values()][-1] == [512, 512, 188, 88]


def test_real_aircraft_are_carried_along_and_kept_clear_of(scene, tmp_path):
    labels = {
        "images": [{"id": 0, "file_name": "field.png", "width": 700, "height": 600, "gsd": 0.5}],
        "annotations": [{"id": 0, "image_id": 0, "category_id": 0, "bbox": [150, 100, 400, 300]}],
        "categories": [{"id": 0, "name": "0"}, {"id": 7, "name": "unused parent"}],
    }
    manifest = job(scene, 10) | {"scenes": [{"path": save_json(tmp_path / "real.json", labels)}]}
    atss.generate(manifest, tmp_path / "out")
    dataset = coco(tmp_path / "out")
    real = [entry for entry in dataset.anns.values() if not entry["synthetic"]]
    assert [(entry["bbox"], entry["visible"]) for entry in real] == [
        ([150, 100, 362, 300], 0.905),
        ([0, 100, 38, 300], 0.095),
    ]
    assert not any(dataset.annToMask(a)[100:400, 150:].any() for a in dataset.imgToAnns[1] if a["synthetic"])


def test_splits_follow_groups_and_stay_real(tmp_path):
    scenes = [
        {
            "path": write_raster(tmp_path / f"{n}.png", ground(seed=n)),
            "gsd": 0.5,
            "labels": "none",
            "group": f"g{n // 2}",
        }
        for n in range(8)
    ]
    manifest = job("", 30) | {"scenes": scenes, "splits": {"val": 0.25}, "output": {"tiles": 12, "empty": 0.25}}
    assert atss.generate(manifest, tmp_path / "out").images == {"train": 12, "val": 2}
    train, val = coco(tmp_path / "out"), coco(tmp_path / "out", "val")
    assert not val.anns and len({int(image["scene"][0]) // 2 for image in val.imgs.values()}) == 1
    assert sum(not train.getAnnIds(number) for number in train.imgs) == 3
    assert atss.validate(tmp_path / "out") == []


def test_pavement_is_preferred_and_the_fallback_is_recorded(tmp_path):
    pixels = ground(800, 400)
    pixels[:, 400:] = pixels[:, 400:] * (0.6, 0.95, 0.45)
    scene = write_raster(tmp_path / "a.png", pixels)
    atss.generate(job(scene, 5, output={"tile": 800}), tmp_path / "few")
    assert all(entry["ground"] == "pavement" and entry["bbox"][0] < 400 for entry in annotations(tmp_path / "few"))
    summary = atss.generate(job(scene, 20, output={"tile": 800}), tmp_path / "many")
    assert summary.ground["other"] > 0 and not summary.shortfalls


def test_a_dry_run_writes_nothing_and_tells_the_truth(scene, tmp_path):
    manifest = job(scene, 40, output={"tiles": 16})
    planned = atss.generate(manifest, tmp_path / "out", dry_run=True)
    assert not (tmp_path / "out").exists()
    made = atss.generate(manifest, tmp_path / "out")
    size = sum(len(content) for name, content in contents(tmp_path / "out").items() if name != "preview.png")
    assert planned.aircraft == made.aircraft and planned.estimated_bytes == pytest.approx(size, rel=0.4)


def test_preview_and_the_torch_dataset_show_the_pixels_that_generate_writes(scene, tmp_path):
    manifest = job(scene, 14, kind={"blend": "mixed"}, output={"tile": 350})
    atss.generate(manifest, tmp_path / "out")
    sheet = atss.preview(manifest, tmp_path / "sheet.png")
    assert np.array_equal(read_raster(sheet), read_raster(tmp_path / "out/preview.png"))
    tiles, dataset = atss.TileDataset(manifest), coco(tmp_path / "out")
    for image, target in torch.utils.data.DataLoader(tiles, batch_size=None, num_workers=1):
        found = dataset.imgToAnns[target["image_id"]]
        assert np.array_equal(image.permute(1, 2, 0), tile(tmp_path / "out", dataset.imgs[target["image_id"]]))
        assert target["masks"].sum((1, 2)).tolist() == [entry["area"] for entry in found if not entry["iscrowd"]]
    before = tiles[0][0]
    tiles.set_epoch(1)
    assert len(tiles) == 4 and not torch.equal(tiles[0][0], before)


def test_other_folders_are_never_overwritten_unasked(scene, tmp_path):
    out = tmp_path / "out"
    (out / "images").mkdir(parents=True)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(atss.AtssError, match="holds other files"):
        atss.generate(job(scene), out)
    atss.generate(job(scene), out, overwrite=True)
    before = contents(out)
    with pytest.raises(atss.AtssError, match="another manifest"):
        atss.generate(job(scene, seed=1), out)
    with pytest.raises(atss.AtssError, match="which is an input"):
        atss.generate(job(next(out.glob("images/train/*"))), out, overwrite=True)
    with Disk().locked(out), pytest.raises(atss.AtssError, match="another run"):
        atss.generate(job(scene), out)
    write_raster(scene, ground(700, 600, seed=9))
    with pytest.raises(atss.AtssError, match="inputs that have changed"):
        atss.generate(job(scene), out)
    assert contents(out) == before and before["notes.txt"] == b"mine"


@pytest.mark.parametrize("pattern", ["", "**/*.png"])
def test_output_beside_the_scenes_is_never_read_back_as_ground(scene, tmp_path, pattern):
    manifest = job(tmp_path / pattern)
    first = atss.generate(manifest, tmp_path / "out")
    assert atss.generate(manifest, tmp_path / "again") == first
    with pytest.raises(atss.AtssError, match="would be read as an input"):
        atss.preview(manifest, scene)


def test_airframes_never_import_torch_and_help_imports_little(scene, tmp_path):
    code = f"import sys, atss.cli; print(*sys.modules); atss.generate({job(scene)!r}, sys.argv[1]); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code, tmp_path / "out"], capture_output=True, text=True, check=True)
    at_start, at_end = (line.split() for line in output.stdout.splitlines())
    assert "numpy" not in at_start and "numba" in at_end and "torch" not in at_end


def test_the_demo_needs_no_network_and_says_what_to_open(tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the demo opened a connection"))
    for _ in range(2):
        result = run("demo", tmp_path / "demo")
        assert result.exit_code == 0 and read_raster(result.stdout.removeprefix("Open ").strip()).shape[2] == 3
    record = json.loads((tmp_path / "demo/dataset/run.json").read_text())
    assert sum(record["counts"]["aircraft"].values()) == 32 and not record["shortfalls"]


def test_whole_scenes_are_cogs_with_uncut_labels(tmp_path):
    import rasterio

    bare = ground(2300, 300)
    placement = {"type": "A320", "x": 2048, "y": 150, "heading": 90}
    manifest = job(write_raster(tmp_path / "a.tif", bare, **UTM), 6, placements=[placement], output={"image": "cog"})
    assert atss.generate(manifest, tmp_path / "out").images == {"train": 1}
    assert [entry["visible"] for entry in annotations(tmp_path / "out")] == [1] * 7
    (path,) = (tmp_path / "out/images/train").iterdir()
    with rasterio.open(path) as file:
        assert file.transform == UTM["transform"] and file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
    changed = (read_raster(path) != bare).any(2)
    assert changed[150, 2020:2076].all() and changed.mean() < 0.06 and atss.validate(tmp_path / "out") == []
