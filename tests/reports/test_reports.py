import json
import os
import re
import shutil
import subprocess

import cv2
import numpy as np
import pytest
import timm
import torch
import yaml
from helpers import UTM, annotations, coco, ground, job, run, save_json, tile, write_raster

import atss
from atss.finding import pools
from atss.labels.label import Label, LabelledImage
from atss.labels.read import read_labels
from atss.models.framing import REFINER_REACH
from atss.models.refiner.networks import changes
from atss.reports import features, scoring
from atss.workers import Workers

NASTY = "<img src=x onerror=document.title='hacked'>"


def as_real(dataset):
    """A dataset's labels, as if someone had drawn them on real imagery."""
    document = json.loads((dataset / "annotations/instances_train.json").read_text())
    for entry in document["annotations"]:
        entry["synthetic"] = False
    for image in document["images"]:
        image["file_name"] = f"images/train/{image['file_name']}"
    return save_json(dataset / "real.json", document)


def make(folder, name, seed, **kind):
    for number in range(8):
        write_raster(folder / f"{name}-ground/{name}{number}.png", ground(seed=8 * seed + number))
    manifest = job(folder / f"{name}-ground", 56, kind={"type": "regional", "class": NASTY} | kind, seed=seed)
    atss.generate(manifest, folder / name)
    return manifest


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Synthetic aircraft that are too dark, "real" ones, and a small network to see them with."""
    folder = tmp_path_factory.mktemp("reports")
    manifest = make(folder, "synthetic", 0, exposure=0.35)
    for seed, name in enumerate(("real", "val"), 1):
        make(folder, name, seed)
        as_real(folder / name)
    torch.manual_seed(0)
    timm.models._hub.save_for_hf(timm.create_model("test_convnext"), folder / "network", safe_serialization=True)
    return folder, manifest


@pytest.fixture(scope="module")
def refiner(world):
    folder, _ = world
    return atss.train_refiner(
        folder / "synthetic", folder / "real/real.json", folder / "refiner", steps=60, identity=0.3, device="cpu"
    )


def test_refining_moves_aircraft_towards_real_ones_and_keeps_labels_and_far_ground(world, refiner, tmp_path):
    folder, manifest = world
    atss.generate(manifest | {"refiner": refiner}, tmp_path / "refined", device="cpu")
    assert annotations(tmp_path / "refined") == annotations(folder / "synthetic")
    dataset = coco(tmp_path / "refined")
    change = tile(tmp_path / "refined", dataset.imgs[1]).astype(int) - tile(folder / "synthetic", dataset.imgs[1])
    mask = np.max([dataset.annToMask(entry) for entry in dataset.imgToAnns[1]], axis=0)
    distance = cv2.distanceTransform(1 - mask, cv2.DIST_L2, 5)
    assert change[mask > 0].mean() > 3  # the real ones are brighter
    assert (
        not change[distance >= REFINER_REACH].any()
        and np.abs(change[(distance > REFINER_REACH - 1) & (distance < REFINER_REACH)]).mean() < 2
    )


@pytest.fixture(scope="module")
def report(world, refiner):
    folder, _ = world
    options = {"refiner": refiner, "features": str(folder / "network"), "device": "cpu"}
    return atss.domain_gap_report(folder / "synthetic", folder / "real/real.json", folder / "gap", **options), options


def test_the_report_finds_a_gap_and_says_where_crops_are_too_few(world, report):
    record = json.loads((world[0] / "gap/report.json").read_text())
    for pair in ("synthetic_real", "refined_real", "synthetic_refined", "real_real"):
        assert record["mmd"][pair]["low"] < record["mmd"][pair]["value"] < record["mmd"][pair]["high"]
    assert record["mmd"]["real_real"]["low"] < 0 < record["mmd"]["synthetic_real"]["low"]
    assert "can be told from" in record["verdict"] and "too few crops" in record["fid"]["synthetic_real"]["note"]
    assert record["traits"]["brightness"]["synthetic"] < record["traits"]["brightness"]["real"] - 15


def test_a_second_report_reuses_the_features(world, report, monkeypatch):
    folder, _ = world
    monkeypatch.setattr(features.Extractor, "_extract", None)
    again = atss.domain_gap_report(folder / "synthetic", folder / "real/real.json", folder / "gap", **report[1])
    assert again["mmd"] == report[0]["mmd"]


def test_the_page_works_in_a_browser_and_names_stay_text(world, report, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    page = (world[0] / "gap/index.html").read_text()
    assert not re.search(r'(src|href)="(?!data:)', page)
    point_at_a_dot = """<script>addEventListener("load", () => {
        document.querySelector("circle").dispatchEvent(new MouseEvent("mousemove", {bubbles: true}));
        const broken = [...document.querySelectorAll(".gallery img")].filter(image => !image.naturalWidth);
        document.body.dataset.seen = [hover.hidden, hover.firstChild.src.slice(0, 10), broken.length];
    })</script>"""
    (tmp_path / "page.html").write_text(page + point_at_a_dot)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
             "--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]  # fmt: skip
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, "--dump-dom", (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert 'data-seen="false,data:image,0"' in dom and "<title>How real" in dom
    assert "<figcaption>real: &lt;img src=x" in dom and dom.count(' mean"') == 3


def test_vgg19_is_read_at_fc6(monkeypatch):
    asked = []

    def small_vgg(name, **options):
        asked.append((name, options["pretrained"]))
        model = timm.models.VGG([4, "M", "M", "M", "M", "M"], num_classes=0)
        model.pretrained_cfg = timm.get_pretrained_cfg(name).to_dict()
        model.pre_logits.fc1.register_forward_hook(lambda *call: asked.append(call[2]))
        return model

    monkeypatch.setattr(timm, "create_model", small_vgg)
    found = features.Extractor("vgg19", "cpu")(np.full((2, 112, 112, 3), 90, np.uint8))
    assert asked[0] == ("vgg19.tv_in1k", True) and found.shape == (2, 4096)
    np.testing.assert_allclose(found, asked[1].relu().flatten(1), atol=1e-6)


def test_a_failed_download_is_an_error_and_never_random_weights(world, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(timm, "create_model", offline)
    result = run("domain-gap", "report", "--synthetic", world[0] / "synthetic", "--real", world[0] / "real/real.json",
                 "--features", "inception", "-o", tmp_path / "gap")  # fmt: skip
    assert (
        result.exit_code == 1
        and "could not be loaded or downloaded" in result.stderr
        and not (tmp_path / "gap").exists()
    )


@pytest.mark.download
def test_two_halves_of_a_real_set_show_no_gap_under_dinov2(shared, tmp_path):
    real = shared / "airbus/few100.json"
    floor = atss.domain_gap_report(real, real, tmp_path / "gap", device="cpu")["mmd"]["real_real"]
    assert floor["low"] < 0 < floor["high"]


def test_scores_are_per_class(tmp_path):
    images = [LabelledImage(tmp_path, 99, 99, [Label("a", (0, 0, 10, 10)), Label("b", (50, 50, 10, 10))])]
    found = scoring.score(images, [[(0, 0, 10, 10, 0.9, 0), (50, 50, 10, 7.2, 0.8, 1)]], ["a", "b", "absent"])
    assert found == {"AP": pytest.approx(75), "AP50": pytest.approx(100), "classes": pytest.approx({"a": 100, "b": 50})}
    assert scoring.score(images, [[]], ["a", "b"])["AP"] == 0


@pytest.mark.download
def test_evaluate_trains_three_ways_and_resumes(world, tmp_path, monkeypatch):
    folder, _ = world
    monkeypatch.setattr("atss.models.detector.trainer.BATCH", {"cpu": 4})
    arguments = (folder / "synthetic", folder / "real/real.json", folder / "val/real.json", tmp_path / "eval")
    record = atss.evaluate(*arguments, steps=50, seeds=1, device="cpu")
    assert record["arms"]["real"]["AP50"]["mean"] > max(30, record["arms"]["synthetic"]["AP50"]["mean"])
    assert record["arms"]["both"]["classes"][NASTY]["runs"] and NASTY not in (tmp_path / "eval/index.html").read_text()
    monkeypatch.setattr("atss.finding.teaching.Course.teach", None)
    assert atss.evaluate(*arguments, steps=50, seeds=1, device="cpu") == record


def labels_on(image):
    document = {
        "images": [{"id": 1, "file_name": image.name, "gsd": 0.5}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [5, 5, 50, 50]}],
        "categories": [{"id": 1, "name": NASTY}],
    }
    return save_json(image.with_suffix(".json"), document)


def test_evaluate_refuses_scenes_that_training_has_seen(world, tmp_path):
    folder, _ = world
    renamed_ground = shutil.copy(folder / "synthetic-ground/synthetic3.png", tmp_path / "fresh.png")
    for val in (folder / "real/real.json", labels_on(renamed_ground)):
        with pytest.raises(atss.AtssError, match="was used in training"):
            atss.evaluate(folder / "synthetic", folder / "real/real.json", val, tmp_path / "eval")
    spring, autumn = (labels_on(write_raster(tmp_path / f"{n}.tif", ground(seed=90 + n), **UTM)) for n in range(2))
    with pytest.raises(atss.AtssError, match="shows the same ground"):
        atss.evaluate(folder / "synthetic", spring, autumn, tmp_path / "eval")


def test_a_gap_comes_with_a_probe_and_steps_whose_yaml_narrows_it(world, report, tmp_path):
    (folder, manifest), (record, options) = world, report
    assert record["finding"] == "distinguishable" and record["probe"]["synthetic_real"]["low"] > 0.6
    assert "times in 100" in record["verdict"] and "flatters it" in record["verdict"]
    for step in record["next_steps"]:
        assert atss.load_manifest(manifest | yaml.safe_load(step["yaml"])).aircraft
    brighter = next(step for step in record["next_steps"][:2] if step["title"] == "Make them brighter")
    atss.generate(manifest | yaml.safe_load(brighter["yaml"]), tmp_path / "ds")
    after = atss.domain_gap_report(
        tmp_path / "ds", folder / "real/real.json", tmp_path / "gap", features=options["features"]
    )
    assert after["traits"]["brightness"]["synthetic"] > record["traits"]["brightness"]["synthetic"] + 8
    assert (folder / "gap/index.html").read_text().rstrip().endswith("</ol>\n</html>")


def test_a_refiner_is_refused_at_another_resolution_and_sent_to_the_gpu(world, refiner, tmp_path, monkeypatch):
    manifest = job(write_raster(tmp_path / "a.png"), refiner=refiner)
    with pytest.raises(atss.AtssError, match=r"refiner: it was trained at 0\.5 m per pixel, and a\.png is at 1\.2"):
        atss.generate(job(tmp_path / "a.png", scene={"gsd": 1.2}, refiner=refiner), tmp_path / "out")
    asked, run_tasks = {}, Workers.run

    def noted(self, title, tasks, total, gpu=False):
        asked[title] = gpu
        return run_tasks(self, title, tasks, total, gpu)

    monkeypatch.setattr(Workers, "run", noted)
    atss.generate(manifest, tmp_path / "out")
    assert [title for title, gpu in asked.items() if gpu] == ["Composing"]


def test_evaluate_draws_on_every_tile_however_few_fit_in_memory(world, monkeypatch):
    monkeypatch.setattr(pools, "MEMORY_SHARE", 0)
    pool = pools.Pool(read_labels(world[0] / "synthetic"), 0.5, [NASTY])
    pool.load()
    assert sum(len(piece.labels) for piece in pool) == 56


def test_evaluate_takes_no_synthetic_aircraft_for_real_ones(world, tmp_path):
    folder, _ = world
    with pytest.raises(atss.AtssError, match=r"--val: .* has synthetic aircraft"):
        atss.evaluate(folder / "synthetic", folder / "real/real.json", folder / "val", tmp_path / "eval")


def test_one_process_refines_for_all_local_workers_and_its_error_ends_the_run(world, refiner, tmp_path, monkeypatch):
    manifest, seen = world[1] | {"refiner": refiner}, []
    atss.generate(manifest, tmp_path / "alone", workers=1, device="cpu")

    def noted(model, pictures, *others):
        seen.extend(pictures)
        return changes(model, pictures, *others)

    def failing(*_):
        raise atss.AtssError("the GPU is full")

    monkeypatch.setattr("atss.workers.is_gpu", lambda _: True)
    monkeypatch.setattr("atss.models.refiner.networks.changes", noted)
    atss.generate(manifest, tmp_path / "owned", workers=2, device="cpu")
    alone, owned = (tile(tmp_path / name, coco(tmp_path / name).imgs[1]).astype(int) for name in ("alone", "owned"))
    assert len(seen) >= 56 and np.abs(alone - owned).max() <= 2
    monkeypatch.setattr("atss.models.refiner.networks.changes", failing)
    with pytest.raises(atss.AtssError, match="the GPU is full"):
        atss.generate(manifest, tmp_path / "failed", workers=2, device="cpu")
