"""What earlier releases stored must still open. The files in stored/ are never regenerated."""

import json
from pathlib import Path

import pytest

import atss
from atss.aircraft.chips import chip_store
from atss.models.gan.embedding import Embedder
from atss.models.gan.networks import Architecture
from atss.models.refiner.networks import Refiner

VERSION_1 = Path(__file__).parent / "stored/1"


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
