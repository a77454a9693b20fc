import cv2
import numpy as np
import pytest
from helpers import job, write_raster

import atss
from atss.finding.pools import Pool
from atss.labels.label import Label, LabelledImage
from atss.labels.read import read_labels
from atss.models.detector import cells, views
from atss.models.detector.stored import Detector


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teaching")
    manifest = job(write_raster(folder / "a.png"), 8, {"sun": {"azimuth": 90, "elevation": 45}}, box_margin=1.1)
    atss.generate(manifest | {"output": {"tiles": 8}, "parking": {"equipment": 0}}, folder / "ds")
    return folder / "ds"


def test_a_views_targets_are_true_to_its_pixels_under_any_turn(dataset, rng):
    pool, checked = Pool(read_labels(dataset), 1.0, ["A320"], sun=True), 0
    for number in range(120):
        view = views.random_view(pool[number % len(pool)], rng)
        x, y, width, height = cv2.boundingRect((view.mask > 60).view(np.uint8))
        is_whole = min(x, y, views.SIDE - x - width, views.SIDE - y - height) > 8 and view.rgb.min() > 0
        if len(pool[number % len(pool)].labels) != 1 or not is_whole or width < 30:
            continue
        core = view.presence > 0
        (box, *_), (points, *_) = cells.decode(views.CELLS[core], view.geometry[core])
        assert box[2:] - box[:2] == pytest.approx((1.1 * width, 1.1 * height), abs=4)
        forward, across = points[0] - points[2], points[3] - points[1]
        assert forward[0] * across[1] - forward[1] * across[0] > 0  # the right wing is on the right, in a mirror too
        shadow = np.argwhere((view.rgb.mean(2) < 80) & (view.mask == 0)).mean(0) - np.argwhere(view.mask > 127).mean(0)
        assert shadow[::-1] @ view.sun[:2] < 0
        checked += 1
    assert checked > 10


@pytest.mark.parametrize("kind", ["labelled", "found", "ignored"])
def test_only_trusted_boxes_teach_geometry_and_an_ignored_region_teaches_nothing(tmp_path, rng, kind):
    label = Label("a", (150, 150, 100, 100), score=0.9 if kind == "found" else None, crowd=kind == "ignored")
    pixels = np.full((400, 400, 3), 100, np.uint8)
    pixels[150:250, 150:250] = 200
    (piece,) = Pool([LabelledImage(write_raster(tmp_path / "a.png", pixels), 400, 400, [label], 0.5)], 1.0, ["a"])
    drawn = [views.random_view(piece, rng) for _ in range(40)]
    assert any(view.geometry_weight.any() for view in drawn) == (kind == "labelled")
    assert any((view.presence > 0).any() for view in drawn) == (kind != "ignored")
    for view in drawn:
        is_inside = view.rgb[..., 0] == 200
        assert kind != "ignored" or not (is_inside[4::8, 4::8].ravel() & (view.presence < 0)).any()
        if kind == "labelled" and view.geometry_weight.any():  # a box is never turned, which would loosen it
            core = view.presence > 0
            (box, *_), _ = cells.decode(views.CELLS[core], view.geometry[core])
            assert (box[2:] - box[:2]).prod() < 1.25 * (view.rgb[..., 0] > 150).sum()


def test_training_resumes_to_the_same_weights_and_writes_its_card(dataset, tmp_path, monkeypatch):
    from atss.models import training
    from atss.models.detector.trainer import DetectorTrainer

    whole = Detector.open(atss.train_detector([dataset], tmp_path / "whole", steps=3, device="cpu"))
    assert (whole.classes, whole.gsd, whole.box_margin) == (("A320",), 1.0, 1.1)
    assert [trace["name"] for trace in whole.card()["seen"]] == ["a.png"]
    step = DetectorTrainer.step

    def interrupted(trainer, number, progress):
        if number == 2:
            raise KeyboardInterrupt
        return step(trainer, number, progress)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "SAVE_SECONDS", 0)
        patch.setattr(DetectorTrainer, "step", interrupted)
        atss.train_detector(dataset, tmp_path / "resumed", steps=3, device="cpu")
    resumed = Detector.open(atss.train_detector(dataset, tmp_path / "resumed", steps=3, device="cpu"))
    assert resumed.weights_digest == whole.weights_digest

    scenes = [{"path": dataset.parent / "a.png", "gsd": 0.5, "labels": "none", "split": "val"}]
    scenes.append(
        {"path": write_raster(tmp_path / "b.png", np.full((99, 99, 3), 90, np.uint8)), "gsd": 1, "labels": "auto"}
    )
    with pytest.raises(atss.AtssError, match=r"the held-out a\.png"):
        atss.generate({"scenes": scenes, "detector": whole.folder}, tmp_path / "ds")


def test_data_with_no_aircraft_is_refused(tmp_path):
    atss.generate(job(write_raster(tmp_path / "a.png"), 0), tmp_path / "ds")
    with pytest.raises(atss.AtssError, match="no aircraft to train on"):
        atss.train_detector(tmp_path / "ds", tmp_path / "model")


@pytest.mark.download
def test_one_command_rebuilds_the_starter(tmp_path):
    card = Detector.open(atss.train_starter_detector(tmp_path, scenes=2, steps=1, device="cpu")).card()
    shipped = Detector.open(None).card()
    assert card["training"]["aircraft"]["synthetic"] > 10
    assert all(card[key] == shipped[key] for key in ("classes", "gsd", "box_margin", "knows_shapes", "seen"))
