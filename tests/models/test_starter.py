"""The starter model, fine-tuning from it, and the first paper's figures as commands."""

import json
import socket

import numpy as np
import pytest
import torch
from helpers import annotations, drawn_chip, ground, job, read_raster, run, write_raster

import atss
from atss.aircraft.chips import chip_store
from atss.aircraft.chips.real_aircraft import read_real_aircraft
from atss.commands.sheets.sample import CELL
from atss.commands.train import starter
from atss.models.card import STARTER
from atss.models.gan.anchors import Anchors
from atss.models.gan.drawing import draw, draw_on, noise_from
from atss.models.gan.embedding import FREE
from atss.storage.files import fingerprint

NOISE = noise_from([(seed,) for seed in range(8)])


def card(folder):
    return json.loads((folder / "model.json").read_text())


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def test_the_starter_is_small_and_has_every_family():
    assert sum(path.stat().st_size for path in STARTER.iterdir()) < 10e6
    assert card(STARTER)["classes"] == sorted(starter.FAMILIES)


def test_source_gan_needs_no_model_and_no_network(tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
    aircraft = [{"type": name, "source": "gan", "count": 3} for name in starter.FAMILIES]
    manifest = job(write_raster(tmp_path / "a.png", ground(900, 900)), aircraft=aircraft)
    assert atss.generate(manifest, tmp_path / "out").aircraft == dict.fromkeys(starter.FAMILIES, 3)
    assert atss.validate(tmp_path / "out") == []
    for entry in annotations(tmp_path / "out"):
        learnt = [length for length, _ in card(STARTER)["sizes"][entry["type"]]]
        assert 0.93 * min(learnt) < entry["length"] < 1.07 * max(learnt)
    with pytest.raises(atss.AtssError, match="the starter model has no class 'airlinr'\\. Did you mean 'airliner'"):
        atss.generate(job(tmp_path / "a.png", kind={"type": "airlinr", "source": "gan"}), tmp_path / "other")


def test_the_starter_can_be_rebuilt_and_sees_only_drawn_ground(tmp_path, monkeypatch):
    for name, value in (("SCENES", 1), ("EACH", 3), ("SIZE", 32)):
        monkeypatch.setattr(starter, name, value)
    assert run("train", "starter", "-o", tmp_path, "--steps", 2).exit_code == 0
    assert card(tmp_path / "model")["classes"] == card(STARTER)["classes"]
    starter._draw_scenes(tmp_path / "drawn")
    assert [scene["content"] for scene in card(tmp_path / "model")["seen"]] == [fingerprint(tmp_path / "drawn/0.png")]


def test_fine_tuning_starts_each_class_from_the_one_shaped_like_it(pictures, tmp_path):
    model = atss.train(pictures, tmp_path / "model", steps=2, device="cpu")
    assert card(model)["size"] == card(STARTER)["size"]
    chips = chip_store.load(model / "chips.zarr")
    masks = dict(zip((chip.category for chip in chips.chips), chip_store.stacked(chips, 64)[..., 3] > 127, strict=True))
    for index, (own, other) in enumerate((("jet", "prop"), ("prop", "jet"))):
        drawn = draw(model, NOISE, index, "cpu")[..., 3].mean(0) > 127
        assert overlap(drawn, masks[own]) > max(0.5, overlap(drawn, masks[other]))
    assert "both --from and --out" in run("train", "--data", pictures, "--from", model, "-o", model).stderr


def test_anchors_are_spread_like_noise_and_tell_chips_apart():
    chips = torch.from_numpy(np.stack([drawn_chip("A320", 3 * seed, seed, side=32) for seed in range(80)]))
    anchors, chosen = Anchors(chips, (torch.arange(80) >= 70).long()), torch.arange(70).repeat(20)
    z = anchors.pick(chosen, chips[chosen].permute(0, 3, 1, 2))[1]
    assert z.mean(0).abs().max() < 0.15 and (z.std(0) - 1).abs().max() < 0.25
    assert torch.pdist(anchors.codes[:70, FREE:]).min() > 1
    assert not anchors.weights[70:80].any() and not anchors.codes[70:80].any()  # too few, so they would be copied


def test_a_sheet_has_a_row_for_each_class_and_interpolation_is_smooth(tmp_path):
    def steps(*options):
        assert (
            run("sample", "--class", "airliner", "--class", "delta", "-o", tmp_path / "a.png", *options).exit_code == 0
        )
        cells = read_raster(tmp_path / "a.png").reshape(4, CELL + 2, 12, CELL + 2, 3).astype(int)
        return np.abs(np.diff(cells[:, 20:], axis=2)).mean()

    assert steps("--interpolate") < steps() / 3
    assert "has no class 'glider'" in run("sample", "--class", "glider", "-o", tmp_path / "a.png").stderr


def test_embedding_follows_the_ground(tmp_path):
    for level in (50, 200):
        write_raster(tmp_path / f"patches/{level:03}.png", ground(90, 70, level))
    sheet = atss.embed(tmp_path / "a.png", ground=tmp_path / "patches", classes=["airliner"])
    levels = read_raster(sheet).reshape(2, CELL + 2, 2, CELL + 2, 3).mean((1, 3, 4))
    assert levels[:, 1] == pytest.approx(levels[:, 0], abs=30)
    assert "either --ground or --aircraft" in run("embed", "-o", tmp_path / "a.png").stderr


def test_embedding_a_real_aircraft_finds_one_like_it(pictures, tmp_path):
    chips, unfitted = np.split(draw(STARTER, NOISE[:6], 0, "cpu").astype(int), 2)
    fitted = draw_on(STARTER, chips.astype(np.uint8), 0, NOISE[3:6], "fine", "cpu", bare=False)
    assert np.abs(fitted - chips).mean() < np.abs(unfitted - chips).mean() / 2
    result = run("embed", "--aircraft", pictures, "--count", 2, "--fit", "fast", "-o", tmp_path / "a.png")
    assert result.exit_code == 0 and read_raster(tmp_path / "a.png").shape[:2] == (2 * (CELL + 2), 8 * (CELL + 2))


def test_two_levels_of_class_folders_load_as_in_opt_aircraft(tmp_path):
    folders = ["Swept-back wing aircraft/I", "Propeller aircraft/I", "Propeller aircraft/螺旋桨 II", "Helicopter"]
    for folder in [*folders, "train/Helicopter"]:
        write_raster(tmp_path / folder / "1.png", ground(96, 96))
        (tmp_path / folder / "Thumbs.db").write_bytes(b"\0")
    classes = ["Helicopter", "Propeller aircraft I", "Swept-back wing aircraft I", "螺旋桨 II"]
    assert read_real_aircraft(tmp_path).chips(nose_up=False).classes == classes
