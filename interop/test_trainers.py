"""Other people's tools on ATSS's exports, unedited. `make interop` runs this in an environment of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest


def atss(*arguments):
    subprocess.run([os.environ["ATSS"], *map(str, arguments)], check=True)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    atss("demo", folder)
    return folder / "dataset"


@pytest.fixture(scope="session")
def document(dataset):
    return json.loads((dataset / "annotations/instances_train.json").read_text())


@pytest.fixture(scope="session")
def yolo(tmp_path_factory):
    """With no analytics and no downloads."""
    os.environ.update(
        YOLO_CONFIG_DIR=str(tmp_path_factory.mktemp("settings")), YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false"
    )
    import matplotlib
    import ultralytics

    ultralytics.settings.update(sync=False)
    font = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf"
    shutil.copy(font, ultralytics.utils.USER_CONFIG_DIR / "Arial.ttf")  # it would fetch this one
    return ultralytics.YOLO


@pytest.mark.parametrize("task", ["", "-obb", "-seg", "-pose"])
def test_ultralytics_trains_an_epoch(dataset, document, yolo, tmp_path, task):
    atss("export", dataset, "--format", f"yolo{task}", "-o", tmp_path / "export")
    model = yolo(f"yolo11n{task}.yaml")
    options = {"epochs": 1, "imgsz": 256, "batch": 3, "workers": 0, "device": "cpu", "amp": False, "plots": False}
    model.train(data=str(tmp_path / "export/data.yaml"), project=str(tmp_path / "runs"), pretrained=False, **options)
    seen = model.trainer.train_loader.dataset.labels
    aircraft = [one for one in document["annotations"] if not one["iscrowd"]]
    assert len(seen) == len(document["images"]) and sum(len(one["cls"]) for one in seen) == len(aircraft)
    assert model.trainer.last.is_file()


def test_sahi_loads_coco(dataset, document):
    from sahi.utils.coco import Coco

    loaded = Coco.from_coco_dict_or_path(str(dataset / "annotations/instances_train.json"))
    assert loaded.stats["num_annotations"] == len(document["annotations"])


def test_supervision_loads_coco_and_voc(dataset, document, tmp_path):
    from supervision import DetectionDataset

    atss("export", dataset, "--format", "voc", "-o", tmp_path)
    coco = DetectionDataset.from_coco(str(dataset / "images/train"), str(dataset / "annotations/instances_train.json"))
    voc = DetectionDataset.from_pascal_voc(str(tmp_path / "images/train"), str(tmp_path / "voc/train"))
    boxes = [sorted(box for _, _, found in one for box in found.xyxy[:, :2].tolist()) for one in (coco, voc)]
    assert boxes[0] == boxes[1] == sorted(entry["bbox"][:2] for entry in document["annotations"])
