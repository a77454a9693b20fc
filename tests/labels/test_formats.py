import re
from xml.etree import ElementTree

import geopandas
import numpy as np
import pytest
import shapely
import yaml
from helpers import UTM, annotations, contents, feature_collection, ground, job, save_json, write_raster

import atss
from atss.labels.masks import rasterise
from atss.labels.read import read_labels
from atss.scenes.raster import open_raster
from atss.scenes.window import Window

NASTY = '../<b>"a" & =b'


@pytest.fixture(scope="module", params=range(3))
def dataset(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    scene = write_raster(folder / "a.tif", ground(600, 420), **UTM)
    manifest = job(
        scene, 6, kind={"type": "narrowbody", "class": "jet liner"}, seed=request.param, output={"tile": 300}
    )
    manifest["aircraft"].append({"type": "fighter", "count": 5})
    atss.generate(manifest, folder / "ds")
    return folder / "ds"


def labels_by_image(path, images=None):
    return {image.path.stem: image.labels for image in read_labels(path, images)}


@pytest.mark.parametrize("kind", ["coco", "yolo", "yolo-obb", "yolo-seg", "yolo-pose", "dota", "voc"])
def test_every_format_round_trips(dataset, tmp_path, kind):
    out = atss.export(dataset, tmp_path / "out", format=kind)
    path = out / {"coco": "", "dota": "dota/train", "voc": "voc/train"}.get(kind, "data.yaml")
    before, after = labels_by_image(dataset), labels_by_image(path)
    assert before.keys() == after.keys() and sum(map(len, before.values())) >= 11
    for image in read_labels(dataset):
        whole = Window(0, 0, image.width, image.height)
        written = [label for label in image.labels if not (label.crowd and kind.startswith("yolo"))]
        for old, new in zip(written, after[image.path.stem], strict=True):
            assert new.category == (old.category.replace(" ", "-") if kind == "dota" else old.category)
            if kind in ("yolo-obb", "dota"):
                np.testing.assert_allclose(
                    new.obb, old.obb if kind == "dota" else old.obb.clip(0, whole[2:]), atol=0.01
                )
            else:
                assert new.bbox == pytest.approx(old.bbox, abs=0.01)
            if kind in ("coco", "yolo-seg"):
                assert np.array_equal(rasterise(new.polygons or [new.corners], whole), rasterise(old.polygons, whole))
            if kind in ("coco", "yolo-pose") and old.keypoints is not None:
                np.testing.assert_allclose(new.keypoints, old.keypoints, atol=0.01)


def test_geojson_round_trips_through_the_map(dataset, tmp_path):
    path = atss.export(dataset, tmp_path / "out", format="geojson") / "geojson/train.geojson"
    assert geopandas.read_file(path).is_valid.all()
    (scene,) = read_labels(path, [open_raster(dataset.parent / "a.tif")])
    expected = [one.moved(*image.details["window"][:2]) for image in read_labels(dataset) for one in image.labels]
    for old, new in zip(expected, scene.labels, strict=True):
        assert new.category == old.category and new.bbox == pytest.approx(old.bbox, abs=0.01)


def test_formats_in_the_manifest_match_those_exported_later(tmp_path):
    manifest = job(write_raster(tmp_path / "a.png"), output={"formats": ["yolo-pose", "dota", "voc"]})
    atss.generate(manifest, tmp_path / "ds")
    made = contents(tmp_path / "ds")
    for kind in manifest["output"]["formats"]:
        exported = contents(atss.export(tmp_path / "ds", tmp_path / kind, format=kind))
        assert len(exported) >= 3 and all(
            made[name] == content
            for name, content in exported.items()
            if name not in ("run.json", "atss-dataset.sha256")
        )
    config = yaml.safe_load(made["data.yaml"])
    assert "path" not in config and config["names"] == {0: "A320"} and config["flip_idx"] == [0, 3, 2, 1]


def test_names_stay_text_and_steer_no_path(tmp_path):
    scene = write_raster(tmp_path / "in" / "..<a> b.png")
    atss.generate(job(scene, kind={"class": NASTY}, output={"formats": ["voc", "yolo"]}), tmp_path / "deep/ds")
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["ds"]
    assert ElementTree.parse(tmp_path / "deep/ds/voc/train/000001_a_b.xml").findtext("object/name") == NASTY
    assert yaml.safe_load((tmp_path / "deep/ds/data.yaml").read_text())["names"] == {0: NASTY}


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "images/a.tif", **UTM)


def on_map(points):
    return shapely.Polygon([UTM["transform"] @ point for point in points])


BOX = [(40, 60), (140, 60), (140, 110), (40, 110)]


def write_labels(kind, folder):
    if kind in (".gpkg", ".shp", ".geojson"):
        frame = geopandas.GeoDataFrame({"Class": ["jet"]}, geometry=[on_map(BOX)], crs=UTM["crs"])
        frame.to_crs(3857 if kind == ".shp" else 4326).to_file(folder / f"labels{kind}")
        return folder / f"labels{kind}"
    name, text = {
        "yolo": ("a.txt", "\ufeff0 0.225 0.2125 0.25 0.125\r\n\r\n"),
        "dota": ("a.txt", "imagesource:GoogleEarth\ngsd:0.5\n40 60 140 60 140 110 40 110 jet 0\n"),
        "voc": ("a.xml", "<annotation><filename>old.jpg</filename><object><name>jet</name><bndbox><xmin>41</xmin>"
                "<ymin>61</ymin><xmax>140</xmax><ymax>110.0</ymax></bndbox></object></annotation>"),
    }[kind]  # fmt: skip
    (folder / "labels").mkdir()
    (folder / "labels" / name).write_text(text, newline="")
    (folder / "labels/classes.txt").write_text("jet\n")
    return folder / "labels"


@pytest.mark.parametrize("kind", ["yolo", "dota", "voc", ".geojson", ".gpkg", ".shp"])
def test_every_reader_serves_scenes_and_examples_alike(scene, tmp_path, kind):
    path = write_labels(kind, tmp_path)
    (image,) = read_labels(path)
    assert image.path == scene and image.labels[0].category == "jet"
    assert image.labels[0].bbox == pytest.approx((40, 60, 100, 50), abs=0.01)
    atss.generate(job(scene, 1, {"labels": path}), tmp_path / "out")
    assert annotations(tmp_path / "out")[0]["bbox"] == [40, 60, 100, 50]


@pytest.mark.parametrize("reverse", [False, True])
def test_rareplanes_diamonds_keep_left_and_right(scene, tmp_path, reverse):
    nose, left, tail, right = (100, 50), (60, 95), (100, 130), (140, 95)
    ring = on_map([nose, right, tail, left] if reverse else [nose, left, tail, right])
    columns = {"role": ["Large Civil Transport"], "wingspan": [40.0], "wing_type": ["swept"]}
    geopandas.GeoDataFrame(columns, geometry=[ring], crs=UTM["crs"]).to_crs(4326).to_file(tmp_path / "a.geojson")
    (label,) = read_labels(tmp_path / "a.geojson")[0].labels
    assert label.category == "Large Civil Transport" and not label.polygons
    np.testing.assert_allclose(label.keypoints[:, :2], [nose, left, tail, right], atol=0.01)


def test_ambiguous_vector_files_are_refused_with_the_cause(scene, tmp_path):
    projected = feature_collection(("Polygon", [list(on_map(BOX).exterior.coords)], {}))
    path = save_json(tmp_path / "utm.geojson", projected)
    with pytest.raises(atss.AtssError, match=r"utm.geojson: its coordinates reach .* give `crs`"):
        atss.generate(job(scene, 1, {"labels": path}), tmp_path / "out")
    atss.generate(job(scene, 1, {"labels": {"path": path, "crs": UTM["crs"]}}), tmp_path / "out")
    with pytest.raises(atss.AtssError, match="none of its labels lies on a scene"):
        read_labels(path, [open_raster(scene)], crs="EPSG:32632")
    for layer in ("aprons", "aircraft"):
        geopandas.GeoSeries([on_map(BOX)], crs=UTM["crs"]).to_file(tmp_path / "two.gpkg", layer=layer)
    with pytest.raises(atss.AtssError, match="has the layers aprons, aircraft"):
        read_labels(tmp_path / "two.gpkg")
    assert len(read_labels(tmp_path / "two.gpkg", layer="aircraft")[0].labels) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 90 85 100 50", "not pixels"),
        ("0 0.5 0.5 0.1", "no box"),
        ("3 0.5 0.5 0.1 0.1", "class 3"),
        ("0 .5 .5 nan .1", "finite"),
    ],
)
def test_a_bad_line_is_named(scene, tmp_path, caplog, line, message):
    (write_labels("yolo", tmp_path) / "a.txt").write_text(f"0 0.5 0.5 0.1 0.1\n{line}\n")
    assert len(read_labels(tmp_path / "labels")[0].labels) == 1
    assert re.search(f"a.txt: line 2: .*{message}", caplog.text)


def test_a_malformed_feature_is_never_dropped_in_silence(scene, tmp_path):
    ring = [["3.001", "45.152"], ["3.002", "45.152"], ["3.002", "45.153"], ["3.001", "45.152"]]
    with pytest.raises(atss.AtssError, match="none of its features has a valid shape"):
        read_labels(save_json(tmp_path / "a.geojson", feature_collection(("Polygon", [ring], {}))))


def test_coco_masks_as_run_lengths(scene, tmp_path):
    document = {
        "images": [{"id": "x", "file_name": "C:\\data\\a.tif"}],
        "annotations": [
            {"image_id": "x", "category_id": 1, "segmentation": {"size": [400, 400], "counts": [805, 3, 159192]}}
        ],
        "categories": [{"id": 1, "name": "jet"}],
    }
    (image,) = read_labels(save_json(tmp_path / "real.json", document))
    assert image.path == scene and image.labels[0].bbox == (2, 5, 1, 3)
