"""What earlier releases stored must still open. The files in stored/ are never regenerated."""

import json
from pathlib import Path

import pytest
from helpers import job, read_raster, save_json, write_raster

import atss
from atss.aircraft.chips import chip_store
from atss.models.card import GAN, read_card
from atss.models.detector.network import Network
from atss.models.detector.stored import Detector
from atss.models.gan.embedding import Embedder
from atss.models.gan.networks import Architecture
from atss.models.refiner.networks import Refiner
from atss.storage.files import digest

STORED = Path(__file__).parent / "stored"
VERSION_1, VERSION_2 = STORED / "1", STORED / "2"


def test_a_version_1_dataset_validates_exports_and_gives_its_manifest(tmp_path):
    assert atss.validate(VERSION_1 / "dataset") == []
    out = atss.export(VERSION_1 / "dataset", tmp_path / "out", format="dota")
    assert (out / "dota/train/000001_field.txt").read_text().endswith(" A320 0\n")
    manifest = atss.load_manifest(json.loads((VERSION_1 / "dataset/run.json").read_text())["manifest"])
    assert manifest.placements.rows[0].heading == 30 and manifest.scenes[0].labels.path is None


def test_a_version_1_chip_store_loads():
    (chip,) = chip_store.load(VERSION_1 / "chips.zarr").chips
    assert chip.category == "A320" and chip.length == pytest.approx(37.6, abs=1.5)


def test_version_1_weights_fit_the_networks():
    stored = json.loads((VERSION_1 / "weights.json").read_text())
    for name, model in (("gan", Embedder(Architecture(2))), ("refiner", Refiner())):
        assert {key: list(value.shape) for key, value in model.state_dict().items()} == stored[name]


@pytest.mark.parametrize("name", ["1/formats", "2/formats", "2/export"])
def test_datasets_and_exports_validate(name):
    assert atss.validate(STORED / name) == []


@pytest.mark.parametrize("version", [VERSION_1, VERSION_2])
def test_a_dataset_opens_in_torch_and_its_refiner_refines(version, tmp_path):
    _, target = atss.TileDataset(version / "formats")[0]
    assert len(target["boxes"]) == len(target["masks"]) > 0
    manifest = job(write_raster(tmp_path / "a.png"), 1)
    for name, keys in (("plain", {}), ("refined", {"refiner": version / "refiner"})):
        atss.generate(manifest | keys, tmp_path / name)
    plain, refined = (read_raster(next(tmp_path.glob(f"{name}/images/train/*"))) for name in ("plain", "refined"))
    assert 0 < (plain != refined).mean() < 0.1


def test_version_2_says_what_it_has_seen(tmp_path):
    assert [trace.name for trace in chip_store.load(VERSION_2 / "gan/chips.zarr").seen] == ["apron0.png"]
    # The weights are large, and their shapes are those of version 1.
    card = json.loads((VERSION_2 / "gan/model.json").read_text()) | {"weights_digest": digest(b"")}
    save_json(tmp_path / "model.json", card), (tmp_path / "model.safetensors").touch()
    assert [trace["name"] for trace in read_card(tmp_path, GAN)["seen"]] == ["apron0.png"]


@pytest.mark.parametrize("name", ["found.json", "found.gpkg"])
def test_found_labels_go_back_in(name, tmp_path):
    folder = VERSION_2 / "bootstrap"
    scenes = [{"path": folder / "airport.tif", "labels": folder / "out" / name}]
    labels = atss.generate({"scenes": scenes, "aircraft": [{"type": "light", "count": 1}]}, tmp_path / "ds").labels
    assert (labels["kept"], labels["found"]) == ({"train": {"aircraft": 2}}, 2)


def test_a_version_2_detector_has_a_card_that_opens_and_weights_that_fit(tmp_path):
    folder = VERSION_2 / "bootstrap/out"
    shapes = json.loads((folder / "weights.json").read_text())
    assert {key: list(value.shape) for key, value in Network(1).state_dict().items()} == shapes
    card = json.loads((folder / "model.json").read_text()) | {"weights_digest": digest(b"")}
    save_json(tmp_path / "model.json", card), (tmp_path / "model.safetensors").touch()
    detector = Detector.open(tmp_path)
    assert detector.classes == ("aircraft",) and [one["name"] for one in detector.card()["seen"]] == ["airport.tif"]
