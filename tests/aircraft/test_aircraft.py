import csv
import json
import shutil
from functools import partial

import cv2
import numpy as np
import pytest
from helpers import UTM, annotations, coco, drawn_chip, ground, job, read_raster, run, save_json, write_raster

import atss
from atss.aircraft.airframes.build import render_airframe
from atss.aircraft.catalogue import catalogue, types_named
from atss.aircraft.chips import chip_store
from atss.aircraft.chips.pose import find_pose
from atss.aircraft.chips.real_aircraft import read_real_aircraft
from atss.models import segment
from atss.pipeline.job.load import load_job


def test_every_type_is_drawn_at_its_size_in_one_piece():
    assert len(catalogue()) >= 60
    for seed, (name, design) in enumerate(catalogue().items()):
        if design.wing == "rotor":  # its extent depends on where its blades stopped
            continue
        metres = design.length / 200
        target = render_airframe(design, design.length, design.span, metres, seed, attended=True)
        solid = (target.mask > 0).view(np.uint8)
        assert np.multiply(cv2.boundingRect(solid)[2:], metres) == pytest.approx(
            (design.span, design.length), rel=0.025
        ), name
        assert cv2.connectedComponents(solid)[0] == 2, name
        assert (solid & solid[:, ::-1]).sum() > 0.93 * solid.sum(), name


def test_dimensions_agree_with_a_public_table(shared):
    with (shared / "aircraft-dimensions.csv").open(encoding="utf-8") as file:
        table = {row["ICAO"]: row for row in csv.DictReader(file)}
    codes = {"A320": "A320", "737-800": "B738", "777-300ER": "B77W", "A380": "A388", "C-130": "C130", "C-17": "C17",
             "B-52": "B52", "F-16": "F16", "E190": "E190", "B-2": "B2", "747-400": "B744", "Tu-95": "TU95",
             "Su-27": "SU27", "Su-34": "SU34", "F-22": "F22", "C919": "C919", "ARJ21": "AJ27",
             "Tu-160": "T160"}  # fmt: skip
    for name, code in codes.items():
        expected = (float(table[code]["length"]), float(table[code]["wingspan"]))
        assert (catalogue()[name].length, catalogue()[name].span) == pytest.approx(expected, rel=0.06), name


def test_types_are_found_by_any_spelling_or_by_family():
    assert list(types_named("c 130")) == ["C-130"] and {"A320", "ATR-72"} < set(types_named("Airliner"))
    with pytest.raises(atss.AtssError, match="Did you mean 'airliner'"):
        types_named("airlner")


def test_users_add_types_by_numbers_or_by_outline(tmp_path):
    own = {
        "glider": {"length": 10, "span": 26, "wing": "straight", "engines": 0, "chord": 0.06},
        "dart": {"length": 30, "span": 20, "outline": [[0, 0], [5, 9], [1, 8], [0, 10]]},
    }
    exact = [{"type": name, "x": 100 + 200 * n, "y": 200, "heading": 0} for n, name in enumerate(own)]
    manifest = save_json(tmp_path / "job.json", job(write_raster(tmp_path / "a.png"), 0, types=own, placements=exact))
    atss.generate(manifest, tmp_path / "out")
    assert np.allclose([a["bbox"][2:] for a in annotations(tmp_path / "out")], [(52, 20), (40, 60)], atol=2.1)
    result = run("types", "dart", "--manifest", manifest, "-o", tmp_path / "types.png", "--json")
    assert json.loads(result.stdout)["dart"]["span"] == 20 and read_raster(tmp_path / "types.png").std() > 10


@pytest.mark.parametrize("kind", ["A320", "C-130", "Mirage-2000", "B-2", "F-15", "CRJ900", "Cessna-172"])
def test_heading_from_a_mask(kind):
    for heading in (10, 125, 290):
        pose = find_pose(drawn_chip(kind, heading)[..., 3] > 127)
        found = np.degrees(np.arctan2(pose.forward[0], -pose.forward[1])) % 360
        assert found == pytest.approx(heading, abs=3) and pose.symmetry > 0.8 and not pose.doubtful


def test_a_mask_without_its_tail_is_never_confidently_backwards():
    mask = drawn_chip("A320")[..., 3] > 127
    mask[88:, :62] = mask[88:, 66:] = False
    pose = find_pose(mask)
    assert pose.doubtful or pose.forward[1] < -0.9


@pytest.fixture
def examples(tmp_path):
    """Stands in for real labels: a dataset with loose boxes, which can lose its masks."""
    scene = write_raster(tmp_path / "donor.png", ground(600, 600, level=80))
    exact = [{"type": "A320", "x": 110 + 190 * (n % 3), "y": 150 + 300 * (n // 3), "heading": 50 * n} for n in range(6)]
    exact += [{"type": "A320", "x": 10, "y": 300}]
    manifest = job(scene, 0, placements=[e | {"length": 44} for e in exact], box_margin=1.12, output={"tile": 600})
    atss.generate(manifest | {"shadows": False}, tmp_path / "real")
    return tmp_path / "real/annotations/instances_train.json"


def test_chips_are_nose_up_measured_counted_and_stored(examples, tmp_path):
    chips = read_real_aircraft(examples).chips()
    assert chips.describe() == "6 chips kept, 1 rejected (1 cut by the image's edge)"
    for chip in chips.chips:
        assert chip.length == pytest.approx(44, abs=1.2) and find_pose(chip.rgba[..., 3] > 127).forward[1] < -0.99
    chip_store.save(chips, tmp_path / "chips.zarr")
    loaded = chip_store.load(tmp_path / "chips.zarr")
    assert np.array_equal(chip_store.stacked(loaded, 128), chip_store.stacked(chips, 128))
    assert (loaded.rejected, loaded.margins) == (chips.rejected, chips.margins)
    next(path for path in (tmp_path / "chips.zarr/rgba/c").rglob("*") if path.is_file()).unlink()
    with pytest.raises(atss.AtssError, match="not a whole chip store"):
        chip_store.load(tmp_path / "chips.zarr")


def test_examples_set_the_margin_and_the_size_and_masks_stay_exact(examples, tmp_path):
    manifest = job(write_raster(tmp_path / "a.png"), 3, examples=examples)
    manifest["aircraft"].append({"type": "A320", "source": "cutout", "count": 3})
    margin = atss.generate(manifest, tmp_path / "out").box_margin
    assert margin == pytest.approx(1.12, abs=0.01)
    dataset = coco(tmp_path / "out")
    for entry in dataset.anns.values():
        x, _, width, _ = cv2.boundingRect(dataset.annToMask(entry))
        assert entry["length"] == pytest.approx(44, rel=0.09)
        assert entry["bbox"][2] == pytest.approx(width * margin, abs=0.01) or min(x, 400 - x - width) < 6
    assert atss.generate(manifest | {"box_margin": 1.0}, tmp_path / "tight").box_margin == 1


def test_held_out_scenes_are_never_examples(examples, tmp_path):
    manifest = job(write_raster(tmp_path / "a.png"), kind={"source": "cutout"}, examples=examples)
    manifest["scenes"].append({"path": examples, "split": "val"})
    with pytest.raises(atss.AtssError, match="no example can be cut out"):
        atss.generate(manifest, tmp_path / "out")


@pytest.fixture
def boxes_only(examples):
    document = json.loads(examples.read_text())
    for entry in document["annotations"]:
        del entry["segmentation"], entry["keypoints"]
    return save_json(examples, document)


@pytest.fixture
def strange(boxes_only, monkeypatch):
    """Boxes in which the starter detector sees nothing, so that SAM is asked."""
    monkeypatch.setattr("atss.aircraft.chips.cut.outlines", lambda pictures, _: [None] * len(pictures))
    return boxes_only


def test_boxes_of_ordinary_aircraft_need_no_download(boxes_only, tmp_path, monkeypatch):
    monkeypatch.setenv("ATSS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(segment, "_model", None)
    manifest = job(write_raster(tmp_path / "a.png"), kind={"type": "airliner"}, examples=boxes_only)
    assert atss.generate(manifest, tmp_path / "out").aircraft == {"airliner": 4}


def test_offline_the_missing_model_and_the_way_round_it_are_named(strange, tmp_path, monkeypatch):
    monkeypatch.setenv("ATSS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(segment, "SAM", str(tmp_path / "absent"))
    segment._model.cache_clear()
    manifest = job(write_raster(tmp_path / "a.png"), kind={"type": "airliner"}, examples=strange)
    with pytest.raises(atss.AtssError, match=r"absent, which is not cached.*`box_margin` avoids it"):
        atss.generate(manifest, tmp_path / "out")
    assert atss.generate(manifest | {"box_margin": 1.05}, tmp_path / "out").aircraft == {"airliner": 4}


@pytest.mark.download
def test_boxes_are_enough_and_their_masks_are_cached(boxes_only, monkeypatch):
    chips = read_real_aircraft(boxes_only).chips()
    assert len(chips.chips) >= 5 and np.median([chip.length for chip in chips.chips]) == pytest.approx(44, abs=2)
    monkeypatch.setattr(segment, "_predict", None)
    assert read_real_aircraft(boxes_only).chips().margins == chips.margins


def test_pictures_with_no_size_ask_for_one(pictures, tmp_path):
    manifest = job(write_raster(tmp_path / "a.png"), kind={"type": "jet", "source": "cutout"}, examples=pictures)
    with pytest.raises(atss.AtssError, match="give `length` in metres, or the examples' `gsd`"):
        atss.generate(manifest, tmp_path / "out")
    manifest["aircraft"][0]["length"] = [20, 25]
    atss.generate(manifest, tmp_path / "out")
    assert all(20 <= entry["length"] <= 25 for entry in annotations(tmp_path / "out"))


@pytest.mark.parametrize("array", ["class", "length", "span", "score", "levels"])
def test_a_chip_store_that_lacks_any_chunk_is_refused(pictures, tmp_path, array):
    chip_store.save(read_real_aircraft(pictures, gsd=0.4).chips(), tmp_path / "chips.zarr")
    shutil.rmtree(tmp_path / "chips.zarr" / array / "c")
    with pytest.raises(atss.AtssError, match="not a whole chip store"):
        chip_store.load(tmp_path / "chips.zarr")


def test_gsd_counts_only_where_the_images_do_not_say(examples, tmp_path):
    model = atss.train(examples, tmp_path / "model", gsd=2, steps=1, start="none")
    assert json.loads((model / "model.json").read_text())["sizes"]["A320"][0][0] == pytest.approx(44, abs=1.2)
    write_raster(tmp_path / "scenes/a.tif", **UTM)
    write_raster(tmp_path / "scenes/b.png")
    assert "0.5 to 0.8 m per pixel" in atss.init(tmp_path / "scenes", tmp_path / "job.yaml", labels="none", gsd=0.8)[1]
    assert [scene.gsd for scene in load_job(tmp_path / "job.yaml").scenes] == pytest.approx([0.5, 0.8], abs=0.01)


def test_sam_runs_on_the_device_asked_for(strange, tmp_path, monkeypatch):
    def model(device):
        raise atss.AtssError(f"SAM on {device}")

    monkeypatch.setenv("ATSS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(segment, "_model", model)
    manifest = job(write_raster(tmp_path / "a.png"), examples=strange)
    for command in (
        partial(atss.generate, manifest, tmp_path / "out"),
        partial(atss.preview, manifest, tmp_path / "sheet.png"),
        partial(atss.train, strange, tmp_path / "model"),
        partial(atss.embed, tmp_path / "sheet.png", aircraft=strange),
    ):
        with pytest.raises(atss.AtssError, match="SAM on cpu"):
            command(device="cpu")
