"""`labels: auto`, and the check of `labels: none`."""

import json
import re
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pytest
import yaml
from helpers import UTM, annotations, coco, job, overlaps, read_raster, run, save_json, tile, write_raster

import atss
from atss.aircraft.mix import fleet_mix
from atss.pipeline.job import found as finding

WHOLE = {"tile": 1024}


def real(dataset):
    return [one for one in annotations(dataset) if not one["synthetic"]]


def auto(scene, count=3, labels="auto", **rest):
    return job(scene, count, {"labels": labels}, {"class": "plane"}, **{"output": WHOLE} | rest)


@pytest.fixture
def first_is_doubtful(monkeypatch):
    search = finding.search

    def doubting(*given):
        by_place = (sorted(labels, key=lambda label: label.centre) for labels in search(*given))
        return [[replace(labels[0], score=0.8), *labels[1:]] for labels in by_place]

    monkeypatch.setattr(finding, "search", doubting)


def test_found_aircraft_are_labelled_kept_clear_and_as_loose_as_the_rest(airport, tmp_path):
    scene, truth = airport
    summary = atss.generate(auto(scene, box_margin=1.2), tmp_path / "ds")
    found = real(tmp_path / "ds")
    assert summary.labels["found"] == len(found) == 12 and all(one["score"] >= 0.5 for one in found)
    assert [one["name"] for one in coco(tmp_path / "ds").cats.values()] == ["plane"]
    widths = [np.mean([one["bbox"][2] for one in some]) for some in (found, truth)]
    assert widths[0] / widths[1] == pytest.approx(1.2, rel=0.05)
    assert atss.validate(tmp_path / "ds") == []


def test_found_aircraft_serve_as_examples(airport, tmp_path):
    manifest = auto(airport[0]) | {"aircraft": [{"type": "aircraft", "source": "cutout", "count": 3}]}
    assert atss.generate(manifest, tmp_path / "ds").aircraft == {"aircraft": 3}


def test_a_doubtful_aircraft_is_neither_labelled_nor_left_in_the_pixels(airport, tmp_path, first_is_doubtful):
    scene, truth = airport
    summary = atss.generate(auto(scene, 0, output=WHOLE | {"formats": ["yolo", "dota", "voc"]}), tmp_path / "ds")
    assert (summary.labels["found"], summary.labels["doubtful"], len(annotations(tmp_path / "ds"))) == (11, 1, 11)
    assert len(next((tmp_path / "ds/labels/train").iterdir()).read_text().splitlines()) == 11
    dataset, source = coco(tmp_path / "ds"), read_raster(scene)
    pixels = tile(tmp_path / "ds", dataset.imgs[1])
    labelled = overlaps([one["bbox"] for one in truth], [one["bbox"] for one in real(tmp_path / "ds")]).max(1) > 0.5
    for one, is_labelled in zip(truth, labelled, strict=True):
        mask = dataset.annToMask(one) > 0
        assert (pixels[mask] == source[mask]).mean() > 0.99 if is_labelled else pixels[mask].std() < 3


def test_a_blot_is_the_same_in_every_tile_that_shows_it(airport, tmp_path, first_is_doubtful):
    atss.generate(auto(airport[0], 0), tmp_path / "whole")
    atss.generate(auto(airport[0], 0, output={"tile": 64}), tmp_path / "cut")
    whole = tile(tmp_path / "whole", coco(tmp_path / "whole").imgs[1])
    for image in coco(tmp_path / "cut").imgs.values():
        x, y, width, height = image["window"]
        assert (tile(tmp_path / "cut", image) == whole[y : y + height, x : x + width]).all()


def test_the_users_labels_win_and_the_rest_are_found(airport, tmp_path):
    scene, truth = airport
    scenes = [write_raster(tmp_path / "scenes" / name, read_raster(scene), **UTM) for name in ("a.tif", "b.tif")]
    own = np.add(truth[0]["bbox"], (-3, -3, 6, 6)).tolist()
    document = {
        "images": [{"id": 1, "file_name": scenes[0].name}],
        "categories": [{"id": 1, "name": "plane"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": own}],
    }
    labels = {"path": save_json(tmp_path / "few.json", document), "rest": "auto"}
    atss.generate(auto(tmp_path / "scenes/*.tif", labels=labels), tmp_path / "ds")
    found = real(tmp_path / "ds")
    assert len(found) == 24 and [one["bbox"] for one in found if "score" not in one] == [own]


def test_found_aircraft_are_never_truth(airport, tmp_path):
    scene = airport[0]
    atss.detect(scene, tmp_path / "found.json")
    other = {"path": write_raster(tmp_path / "other.png"), "gsd": 0.5, "labels": "none"}
    for labels in ("auto", tmp_path / "found.json"):
        with pytest.raises(atss.AtssError, match="cannot count as truth"):
            atss.generate({"scenes": [other, {"path": scene, "labels": labels, "split": "val"}]}, tmp_path / "ds")
    for seed in range(3):
        manifest = {"seed": seed, "scenes": [other, {"path": scene, "labels": "auto"}], "splits": {"val": 0.5}}
        atss.generate(manifest, tmp_path / "ds", overwrite=True)
        assert not coco(tmp_path / "ds", "val").anns
    with pytest.raises(atss.AtssError, match="cannot count as truth"):
        atss.evaluate(tmp_path / "ds", tmp_path / "found.json", tmp_path / "found.json", tmp_path / "report")


def test_low_scores_in_a_file_of_detections_are_not_taught_as_aircraft(airport, tmp_path):
    atss.detect(airport[0], tmp_path / "found.json")
    document = json.loads((tmp_path / "found.json").read_text())
    document["annotations"][0]["score"], document["annotations"][1]["score"] = 0.1, 0.8
    labels = atss.generate(auto(airport[0], labels=save_json(tmp_path / "low.json", document)), tmp_path / "ds").labels
    assert (labels["found"], labels["doubtful"], labels["set_aside"][0]["count"]) == (10, 1, 1)


def test_init_writes_auto_and_a_mixed_fleet(airport, tmp_path):
    result = run("init", airport[0].parent, "-o", tmp_path / "job.yaml")
    manifest = yaml.safe_load((tmp_path / "job.yaml").read_text())
    assert manifest["scenes"][0]["labels"] == "auto" and "Next: atss bootstrap" in result.output
    assert {"airliner", "business", "light", "fighter"} <= {entry["type"] for entry in manifest["aircraft"]}


def test_none_is_refused_where_aircraft_are_plain_unless_overruled(airport, tmp_path):
    scene = airport[0]
    result = run("init", scene.parent, "--labels", "none", "-o", tmp_path / "job.yaml")
    assert result.exit_code == 1 and "--labels auto" in result.output and not (tmp_path / "job.yaml").exists()
    assert Path(re.search(r"Open (\S+) to see", result.output)[1]).is_file()
    for command in (atss.generate, atss.preview):
        with pytest.raises(atss.AtssError, match="`labels: auto`"):
            command(job(scene), tmp_path / "out.png")
    atss.generate(job(scene, scene={"check_empty": False}), tmp_path / "ds")
    assert atss.validate(tmp_path / "ds") == []
    record = json.loads((tmp_path / "ds/run.json").read_text())
    del record["scenes"][0]["said_empty"]  # as earlier releases wrote it
    save_json(tmp_path / "ds/run.json", record)
    assert any("aircraft are plainly seen" in problem for problem in atss.validate(tmp_path / "ds"))


def test_none_is_judged_rightly_on_real_imagery(shared, tmp_path):
    for folder in ("airbus/train", "nwpu/images"):
        with pytest.raises(atss.AtssError, match="plainly seen"):
            atss.init(shared / folder, tmp_path / "job.yaml", labels="none", gsd=0.5)
    atss.init(shared / "airbus/empty", tmp_path / "job.yaml", labels="none", gsd=0.5)


def test_bootstrap_leaves_everything_resumes_and_takes_corrections(airport, tmp_path, monkeypatch, first_is_doubtful):
    from atss.commands.train import rounds

    def train(*given, minutes, **options):  # the same on a machine of any speed
        atss.train_detector(*given, steps=2, **options)

    monkeypatch.setattr(rounds, "train_detector", train)
    out = tmp_path / "out"
    manifest = auto(airport[0], 8, output={"tile": 512})

    def interrupted(*given, **options):
        train(*given, **options)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rounds, "train_detector", interrupted)
        atss.bootstrap(manifest, out, minutes=0.1)
    report = atss.bootstrap(manifest, out, minutes=0.1)
    assert [one["found"] for one in report["rounds"]] == [11, 11] and report["settled"]
    assert report["worth_labelling"][0]["score"] == 0.8 and atss.validate(out / "dataset") == []
    assert atss.detect(airport[0], tmp_path / "again.json", model=out / "detector") == {"plane": 12}
    scores = re.findall(r"<figcaption>([\d.]+)", (out / "index.html").read_text().partition('id="found"')[2])
    assert len(scores) == 12 and scores == sorted(scores)
    assert atss.bootstrap(manifest, out, minutes=0.1) == report

    for name in ("found.json", "found.gpkg"):
        labels = atss.generate(auto(airport[0], labels=out / name), tmp_path / "ds", overwrite=True).labels
        assert (labels["kept"], labels["doubtful"]) == ({"train": {"plane": 11}}, 1)
    layer = geopandas.read_file(out / "found.gpkg")
    layer.loc[layer["class"] == "doubtful", "class"] = "plane"
    layer.drop(index=[0, 1]).to_file(tmp_path / "corrected.gpkg")
    labels = atss.generate(auto(airport[0], labels=tmp_path / "corrected.gpkg"), tmp_path / "ds", overwrite=True).labels
    assert (labels["kept"], labels["found"], labels["doubtful"]) == ({"train": {"plane": 10}}, 9, 0)


def test_the_proposed_fleet_follows_the_real_sizes_and_keeps_every_kind():
    usual, hub, club = (fleet_mix(sizes, 6) for sizes in ([], [38, 45, 64] * 4, [9, 11, 10] * 4))
    assert hub["airliner"] > usual["airliner"] and club["light"] > 0.5 > club["airliner"]
    assert hub.keys() == usual.keys() and min(hub.values()) >= 0.005 and sum(club.values()) == pytest.approx(1)
