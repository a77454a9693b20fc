import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import annotations, contents, drawn_chip, job, run, write_raster

import atss
from atss.aircraft.chips import chip_store
from atss.aircraft.chips.cut import Chip, ChipSet
from atss.models import checkpoint, training
from atss.models.gan.drawing import draw, noise_from
from atss.models.gan.embedding import Embedder
from atss.models.gan.trainer import GanTrainer
from atss.models.refiner.trainer import HISTORY, History
from atss.scenes.look import FULL_RANGE


def test_a_model_is_safetensors_and_json_with_its_pictures(gan):
    card = json.loads((gan / "model.json").read_text())
    assert (card["format"], card["format_version"], card["classes"]) == ("atss-gan", 2, ["jet", "prop"])
    assert card["training"]["GAN"]["steps"] + card["training"]["encoder"]["steps"] == 10
    assert np.median(card["sizes"]["jet"], axis=0) == pytest.approx((0.7 * 128 * 0.4, 35.8 / 37.6), rel=0.06)
    assert all((gan / name).stat().st_size > 1000 for name in ("samples.png", "losses.png", "chips.png"))


def test_interrupted_training_ends_with_the_same_weights(gan, tmp_path, monkeypatch):
    store = gan / "chips.zarr"
    whole = atss.train(store, tmp_path / "whole", steps=4, device="cpu")
    step = GanTrainer.gan_step

    def interrupted(self, number, progress):
        if number == 1:
            raise KeyboardInterrupt
        return step(self, number, progress)

    with monkeypatch.context() as patch:
        patch.setattr(training, "SAVE_SECONDS", 0)
        patch.setattr(GanTrainer, "gan_step", interrupted)
        with pytest.raises(KeyboardInterrupt):
            atss.train(store, tmp_path / "broken", steps=4, device="cpu")
    assert not (tmp_path / "broken" / "model.json").exists()
    resumed = atss.train(store, tmp_path / "broken", steps=4, device="cpu")
    assert (resumed / "model.safetensors").read_bytes() == (whole / "model.safetensors").read_bytes()


def test_a_folder_with_anything_else_is_left_alone(gan, pictures, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    assert "holds other files" in run("train", "--data", pictures, "-o", tmp_path).stderr
    assert "other data or settings" in run("train", "--data", pictures, "-o", gan, "--seed", 5).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_the_paper_preset_trains_on_plain_chips_and_cannot_label(pictures, tmp_path):
    model = atss.train(pictures, tmp_path / "model", preset="paper", steps=2, device="cpu")
    assert json.loads((model / "model.json").read_text())["channels"] == 3
    assert not chip_store.load(model / "chips.zarr").nose_up
    with pytest.raises(atss.AtssError, match="draws no mask"):
        atss.generate(job(write_raster(tmp_path / "a.png"), kind={"type": "jet", "model": model}), tmp_path / "out")


@pytest.mark.parametrize("fit", ["fast", "fine"])
def test_gan_aircraft_have_the_size_asked_for(gan, tmp_path, fit):
    kind = {"type": "jet", "model": gan, "length": 30, "fit": fit, "blend": "poisson"}
    summary = atss.generate(job(write_raster(tmp_path / "a.png"), 5, kind=kind), tmp_path / "out", device="cpu")
    assert summary.aircraft == {"jet": 5} and atss.validate(tmp_path / "out") == []
    for entry in annotations(tmp_path / "out"):
        nose, _, tail, _ = np.reshape(entry["keypoints"], (4, 3))[:, :2]
        assert np.linalg.norm(nose - tail) == pytest.approx(60, abs=0.1)


def test_one_and_two_workers_write_the_same_gan_bytes(gan, tmp_path):
    manifest = job(write_raster(tmp_path / "a.png"), 150, kind={"type": "prop", "model": gan}, output={"tiles": 40})
    for workers in (1, 2):
        atss.generate(manifest, tmp_path / str(workers), workers=workers, device="cpu")
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.safetensors").write_bytes(b"half"), "model.safetensors: missing or corrupt"),
        (lambda folder: (folder / "model.json").unlink(), "no finished model"),
        (lambda f: (f / "model.json").write_text('{"format": "atss-gan", "format_version": 99}'), "needs a newer ATSS"),
    ],
)
def test_a_damaged_model_is_named_before_any_work(gan, tmp_path, damage, message):
    damage(shutil.copytree(gan, tmp_path / "model"))
    manifest = job(write_raster(tmp_path / "a.png"), kind={"type": "jet", "model": tmp_path / "model"})
    with pytest.raises(atss.AtssError, match=rf"aircraft\[0\].*{message}"):
        atss.generate(manifest, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_history_returns_old_crops_and_keeps_new_ones():
    history = History()
    assert history.mix(torch.ones(4, 3, 64, 64)).min() == 1
    assert history.mix(torch.full((4, 3, 64, 64), 2.0))[:, 0, 0, 0].tolist() == [1, 1, 2, 2]
    history.count.fill_(HISTORY)
    history.mix(torch.full((4, 3, 64, 64), 3.0))
    assert (history.crops[:, 0, 0, 0] == 3).sum() == 2 and history.count == HISTORY


def test_models_import_without_the_geospatial_stack():
    code = "import sys, atss.models.gan.trainer, atss.models.refiner.trainer; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "torch" in loaded and not {"rasterio", "geopandas", "dask"} & set(loaded)


def test_the_shipped_loss_learns_each_class_from_scratch(tmp_path, monkeypatch):
    monkeypatch.setattr("atss.models.gan.trainer.BATCH", 8)
    drawn = [(kind, drawn_chip(kind, seed=seed, side=64)) for kind in ("A320", "B-2") for seed in range(64)]
    chips = ChipSet([Chip(kind, rgba, 30, 30, 1, FULL_RANGE) for kind, rgba in drawn])
    chip_store.save(chips, tmp_path / "chips.zarr")
    model = atss.train(tmp_path / "chips.zarr", tmp_path / "model", start="none", steps=150, device="cpu")
    masks = chip_store.stacked(chips, 32)[..., 3] > 127
    for index, name in enumerate(chips.classes):
        drawn = draw(model, noise_from([(seed,) for seed in range(8)]), index, "cpu")[..., 3] > 127
        overlaps = (drawn[:, None] & masks).sum((2, 3)) / (drawn[:, None] | masks).sum((2, 3))
        own = np.array([chip.category == name for chip in chips.chips])
        assert overlaps[:, own].mean() > max(0.6, overlaps[:, ~own].mean())


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="reads Linux's list of mapped files")
def test_a_resumed_checkpoint_is_not_kept_mapped(tmp_path):
    layer = torch.nn.Linear(64, 64)
    parts = {"layer": layer, "optimiser": torch.optim.Adam(layer.parameters())}
    training.descend(parts["optimiser"], layer(torch.ones(64)).sum(), 0.1)
    checkpoint.save_state(tmp_path / "state", parts, {})
    checkpoint.load_state(tmp_path / "state", parts)
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()


def test_bad_data_costs_no_model_even_with_overwrite(gan, tmp_path):
    model = shutil.copytree(gan, tmp_path / "model")
    write_raster(tmp_path / "data/a.png", np.zeros((40, 40, 4), np.uint8) + np.eye(40, dtype=np.uint8)[..., None] * 255)
    with pytest.raises(atss.AtssError, match="no aircraft to train on"):
        atss.train(tmp_path / "data", model, overwrite=True)
    assert contents(model) == contents(gan)


@pytest.mark.parametrize("key", ["classes", "sizes", "seen", "format_version"])
def test_a_card_without_a_key_is_named(gan, tmp_path, key):
    card = shutil.copytree(gan, tmp_path / "model") / "model.json"
    card.write_text(json.dumps({name: value for name, value in json.loads(card.read_text()).items() if name != key}))
    with pytest.raises(atss.AtssError, match=f"model.json: damaged: .*{key}"):
        atss.sample(tmp_path / "a.png", model=card.parent)


def test_an_undertrained_model_says_so_when_trained_and_when_used(gan, pictures, tmp_path, caplog):
    scene = write_raster(tmp_path / "a.png")
    atss.generate(job(scene, kind={"type": "jet", "model": gan}), tmp_path / "tuned", dry_run=True)
    assert "undertrained" not in caplog.text
    model = atss.train(pictures, tmp_path / "raw", gsd=0.4, start="none", steps=10)
    assert "raw is undertrained" in caplog.text
    caplog.clear()
    with suppress(atss.AtssError):  # its masks may be too poor to use at all
        atss.generate(job(scene, kind={"type": "jet", "model": model}), tmp_path / "out", dry_run=True)
    assert "raw is undertrained" in caplog.text and "for jet" in caplog.text and "prop" not in caplog.text


def test_one_process_draws_for_a_gpu_in_large_batches_and_halves_those_that_do_not_fit(gan, tmp_path, monkeypatch):
    manifest = job(write_raster(tmp_path / "a.png"), 300, kind={"type": "prop", "model": gan}, output={"tiles": 80})
    atss.generate(manifest, tmp_path / "plain", workers=1, device="cpu")
    fit, tried = Embedder.fit, []

    def short_of_memory(self, z, *others):
        tried.append(len(z))
        if len(z) > 100:
            raise torch.OutOfMemoryError
        return fit(self, z, *others)

    monkeypatch.setattr(Embedder, "fit", short_of_memory)
    monkeypatch.setattr("atss.models.gan.drawing.CPU_BATCH", 10**6)  # the CPU stands in for the GPU
    for module in ("atss.workers", "atss.pipeline.run.stages"):
        monkeypatch.setattr(f"{module}.is_gpu", lambda _: True)
    atss.generate(manifest, tmp_path / "owned", workers=2, device="cpu")
    assert tried[:3] == [300, 150, 75]
    plain, owned = ([one["bbox"] for one in annotations(tmp_path / name)] for name in ("plain", "owned"))
    assert np.median(np.abs(np.subtract(plain, owned))) < 0.5
