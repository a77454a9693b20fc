"""The CUDA path against the CPU's. ATSS_TEST_DEVICE=cpu runs the same comparisons without a GPU."""

import os

import numpy as np
import pytest
import torch
from helpers import job, write_raster

import atss
from atss.models import checkpoint, training
from atss.models.card import STARTER
from atss.models.gan.drawing import draw_on, noise_from
from atss.models.refiner.networks import changes
from atss.models.replay import Replayed

DEVICE = os.environ.get("ATSS_TEST_DEVICE", "cuda")
pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(DEVICE != "cpu" and not torch.cuda.is_available(), reason="needs a CUDA device"),
]


def last_losses(model):
    return {name: line[-1][1] for name, line in checkpoint.read_record(model / training.STATE)["losses"].items()}


@pytest.mark.parametrize(("fit", "levels"), [("fast", 3), ("fine", 10)])
def test_ge_draws_the_same_aircraft(rng, fit, levels):
    ground, noise = rng.integers(80, 140, (8, 64, 64, 3), np.uint8), noise_from([(seed,) for seed in range(8)])
    on_cpu, on_gpu = (draw_on(STARTER, ground, 0, noise, fit, device).astype(int) for device in ("cpu", DEVICE))
    assert np.abs(on_cpu - on_gpu).mean() < levels


def test_gan_training_learns_alike(pictures, tmp_path):
    """The two devices draw different random numbers, so only the losses can agree."""
    on_cpu, on_gpu = (
        last_losses(atss.train(pictures, tmp_path / name, steps=20, device=device))
        for name, device in (("a", "cpu"), ("b", DEVICE))
    )
    assert on_gpu["GAN: anchors"] == pytest.approx(on_cpu["GAN: anchors"], rel=0.3)


def test_the_refiner_trains_and_refines_alike(tmp_path, rng):
    atss.generate(job(write_raster(tmp_path / "a.png"), 20, output={"tiles": 5}), tmp_path / "ds")
    labels = tmp_path / "ds/annotations/instances_train.json"
    real = labels.with_name("real.json")
    real.write_text(labels.read_text().replace('"synthetic":true', '"synthetic":false'))
    model = atss.train_refiner(
        tmp_path / "ds", real, tmp_path / "refiner", images=tmp_path / "ds/images/train", steps=10, device=DEVICE
    )
    picture, mask = rng.integers(256, size=(50, 70, 3), dtype=np.uint8), rng.random((50, 70)) > 0.5
    on_cpu, on_gpu = (changes(model, [picture], [mask], device)[0] for device in ("cpu", DEVICE))
    assert on_cpu.any() and np.abs(on_cpu - on_gpu).max() < 2


@pytest.mark.parametrize("graphed", [True, False])
def test_a_graph_follows_its_inputs_and_draws_afresh(graphed):
    device = torch.device(DEVICE)
    total = torch.zeros((), device=device)
    step = Replayed(lambda more: {"total": total.add_(more).clone(), "drawn": torch.rand((), device=device)}, device)
    step.is_on &= graphed
    results = []
    for number in range(10):
        torch.manual_seed(number % 5)
        results.append(step(number))
    assert [one["total"].item() for one in results] == np.arange(10).cumsum().tolist()
    drawn = [one["drawn"].item() for one in results]
    assert drawn[:5] == drawn[5:] and len(set(drawn)) == 5


def test_the_detector_trains_and_finds_alike(tmp_path):
    atss.generate(job(write_raster(tmp_path / "a.png"), 20, output={"tiles": 5}), tmp_path / "ds")
    model = atss.train_detector(tmp_path / "ds", tmp_path / "model", steps=5, device=DEVICE)
    on_cpu, on_gpu = (
        atss.detect(tmp_path / "ds/images", tmp_path / "found.json", model=model, gsd=0.5, device=device)["A320"]
        for device in ("cpu", DEVICE)
    )
    assert on_cpu == pytest.approx(20, abs=1) and on_gpu == pytest.approx(on_cpu, abs=1)
