"""Which image a label belongs to, and in which split."""

import unicodedata

import numpy as np
import pytest
import yaml
from helpers import UTM, boxes_of, coco, ground, real_labels, write_raster
from label_files import SIDE, geojson_file, put, voc_file, voc_object, yolo_row
from PIL import Image

import atss
from atss.labels.read import read_labels

BOX, OTHER = [32, 48, 64, 80], [160, 128, 48, 64]


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("test.png", "test.txt"),
        ("data.2021.png", "data.2021.txt"),
        (unicodedata.normalize("NFD", "café.png"), unicodedata.normalize("NFC", "café.txt")),
        ("B.png", "b.TXT"),
        ("b.png", "3f2a91c0-b.txt"),
    ],
)
def test_a_label_file_finds_its_image_whatever_it_is_called(tmp_path, picture, image, label):
    picture("images/a.png"), picture(f"images/{image}")
    put(tmp_path / "labels/a.txt", yolo_row(BOX)), put(tmp_path / "labels" / label, yolo_row(OTHER))
    assert boxes_of(real_labels(tmp_path, "images", "labels")) == {"a.png": [BOX], image: [OTHER]}


def test_a_stray_label_file_beside_an_unlabelled_scene_is_an_error(tmp_path, picture):
    picture("images/a.png"), picture("images/b.png")
    put(tmp_path / "labels/a.txt", yolo_row(BOX)), put(tmp_path / "labels/b copy.txt", yolo_row(BOX))
    with pytest.raises(atss.AtssError, match=r"b copy.txt: it matches no image, while .*b.png has no labels"):
        real_labels(tmp_path, "images", "labels")


def test_formats_may_be_mixed_in_a_folder(tmp_path, picture):
    picture("images/a.png"), picture("images/b.png")
    (
        put(tmp_path / "labels/a.txt", yolo_row(BOX)),
        put(tmp_path / "labels/b.xml", voc_file("b.png", [voc_object(OTHER)])),
    )
    assert boxes_of(real_labels(tmp_path, "images", "labels")) == {"a.png": [BOX], "b.png": [OTHER]}
    put(tmp_path / "labels/b.txt", yolo_row(BOX))
    with pytest.raises(atss.AtssError, match="two different sets of labels"):
        real_labels(tmp_path, "images", "labels")


def test_one_name_in_two_folders_goes_by_its_folder(tmp_path, picture):
    picture("images/cdg/001.png"), picture("images/lhr/001.png"), put(tmp_path / "labels/lhr/001.txt", yolo_row(BOX))
    assert boxes_of(real_labels(tmp_path, "images", "labels")) == {"cdg/001.png": [], "lhr/001.png": [BOX]}
    with pytest.raises(atss.AtssError, match="labels none of the scenes"):
        real_labels(tmp_path, "images/cdg", "labels")


def test_a_shared_layer_puts_nothing_on_a_neighbour_s_collar(tmp_path, picture):
    collared = ground(SIDE, SIDE, seed=9)
    collared[:, :128] = 0
    picture("images/a.tif", **UTM), write_raster(tmp_path / "images/b.tif", collared, nodata=0, **UTM)
    found = real_labels(tmp_path, "images", geojson_file(tmp_path, {"a.tif": [BOX]}))
    assert boxes_of(found) == {"a.tif": [BOX], "b.tif": []}


def test_a_voc_devkit_s_images_are_not_its_masks(tmp_path, picture):
    image = picture("JPEGImages/a.jpg")
    picture("SegmentationClass/a.png"), put(tmp_path / "Annotations/a.xml", voc_file("a.jpg", [voc_object(BOX)]))
    assert [one.path for one in read_labels(tmp_path / "Annotations")] == [image]


@pytest.mark.parametrize(
    ("config", "text", "name"),
    [
        ("data.yaml", "{train: images/train, val: images/train, nc: 2}", "1"),
        ("data.yaml", "{path: ., train: train.txt, val: train.txt, names: {0: glider, 1: jet}}", "jet"),
        ("data.yaml", "{path: /on/another/machine, train: images/train, names: [glider, jet]}", "jet"),
        ("planes.yaml", "{train: images/train, val: images/val, names: [glider, jet]}", "jet"),
        ("config/planes.yaml", "{train: ../images/train, val: ../images/val, names: [glider, jet]}", "jet"),
    ],
)
def test_data_yaml_is_read_as_ultralytics_reads_it(tmp_path, picture, config, text, name):
    picture("images/train/a.png"), put(tmp_path / "labels/train/a.txt", yolo_row(BOX, 1))
    put(tmp_path / "train.txt", "./images/train/a.png\n"), put(tmp_path / config, text)
    for scenes, labels in (("images/**/*.png", config), (config, None)):
        (label,) = real_labels(tmp_path, scenes, labels)["a.png"]
        assert (label["class"], label["bbox"], label["split"]) == (name, BOX, "train")


@pytest.fixture
def roboflow(tmp_path, picture):
    for split in ("train", "valid", "test"):
        picture(f"set/{split}/images/a.png"), put(tmp_path / f"set/{split}/labels/a.txt", yolo_row(BOX))
    config = "{train: ../train/images, val: ../valid/images, test: ../test/images, names: [plane]}"
    return put(tmp_path / "set/data.yaml", config).parent


def test_each_image_of_a_data_yaml_stays_in_its_split(tmp_path, roboflow):
    found = real_labels(tmp_path, "set/*/images/*.png", "set/data.yaml")
    assert {scene.partition("/")[0]: [(one["split"], one["bbox"]) for one in own] for scene, own in found.items()} == {
        "train": [("train", BOX)],
        "valid": [("val", BOX)],
        "test": [("test", BOX)],
    }


def test_init_keeps_roboflow_s_splits(tmp_path, roboflow):
    found = atss.init(roboflow, tmp_path / "job.yaml", gsd=0.5)
    assert all(f"Real labels in {split}: 1 'plane'" in found for split in ("train", "val", "test"))


def test_init_s_gsd_does_not_override_a_georeference(tmp_path, picture):
    picture("images/a.tif", **UTM), picture("images/b.png")
    atss.init(tmp_path / "images", tmp_path / "job.yaml", labels="none", gsd=0.8)
    scenes = yaml.safe_load((tmp_path / "job.yaml").read_text())["scenes"]
    atss.generate({"scenes": [scenes[0] | {"path": tmp_path / "images"}]}, tmp_path / "ds")
    resolutions = {image["scene"]: image["gsd"] for image in coco(tmp_path / "ds").imgs.values()}
    assert resolutions == pytest.approx({"a.tif": 0.5, "b.png": 0.8}, abs=0.001)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_lie_on_the_image_as_it_is_displayed(tmp_path, orientation):
    shown = ground(320, 240, level=60)
    shown[48:96, 32:96] = 240
    turn = Image.Transpose
    undo = [None, turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE, turn.ROTATE_90,
            turn.TRANSVERSE, turn.ROTATE_270][orientation - 1]  # fmt: skip
    stored, exif = Image.fromarray(shown), Image.Exif()
    exif[0x0112] = orientation
    (stored if undo is None else stored.transpose(undo)).save(tmp_path / "a.jpg", exif=exif, quality=95)
    (label,) = real_labels(tmp_path, "a.jpg", put(tmp_path / "a.txt", "0 0.2 0.3 0.2 0.2"))["a.jpg"]
    written = np.array(Image.open(tmp_path / "ds/images/train/000001_a.png"))
    assert label["bbox"] == [32, 48, 64, 48] and np.abs(written - shown.astype(int)).mean() < 2
