"""Nothing that is held out reaches training: not as a copy, as ground, as an example or through a model."""

import json
import shutil

import pytest
import rasterio
from helpers import UTM, coco, ground, job, read_raster, run, save_json, write_raster

import atss
from atss.aircraft.chips import chip_store
from atss.aircraft.chips.real_aircraft import read_real_aircraft
from atss.scenes.raster import images_in, open_raster
from atss.scenes.traces import matches, trace_of


def splits_of(scenes, tmp_path, seed):
    manifest = job(scenes, 0, splits={"val": 0.4}, seed=seed)
    atss.generate(manifest, tmp_path / f"out{seed}")
    return {one["name"]: one["split"] for one in json.loads((tmp_path / f"out{seed}/run.json").read_text())["scenes"]}


def shifted(metres):
    return UTM | {"transform": rasterio.Affine.translation(metres, 0) @ UTM["transform"]}


def test_copies_and_scenes_that_overlap_share_a_split(tmp_path):
    scenes = tmp_path / "scenes"
    for seed in range(3):
        write_raster(scenes / f"{seed}.png", ground(seed=seed))
    shutil.copy(scenes / "0.png", scenes / "copy.png")
    write_raster(scenes / "resaved.jpg", read_raster(scenes / "1.png"), quality=85)
    for seed, (name, metres) in enumerate((("west", 0), ("under", 150), ("east", 300), ("beside", 500)), 5):
        write_raster(scenes / f"{name}.tif", ground(seed=seed), **shifted(metres))
    found = [splits_of(scenes, tmp_path, seed) for seed in range(6)]
    for one in found:
        assert one["0.png"] == one["copy.png"] and one["1.png"] == one["resaved.jpg"]
        assert one["west.tif"] == one["under.tif"] == one["east.tif"]
    assert any(one["east.tif"] != one["beside.tif"] for one in found)  # they only touch


def test_stated_splits_that_share_ground_are_refused(tmp_path):
    manifest = job(write_raster(tmp_path / "a.tif", **UTM), scene={"split": "train"})
    other = write_raster(tmp_path / "b.tif", ground(seed=1), **shifted(100))
    manifest["scenes"].append({"path": other, "labels": "none", "split": "val"})
    with pytest.raises(atss.AtssError, match=r"b\.tif is in val, but it shows the same ground as a\.tif"):
        atss.generate(manifest, tmp_path / "out")


def test_footprints_meet_across_the_antimeridian(tmp_path):
    def at(name, longitude, seed):
        transform = rasterio.Affine(1e-5, 0, longitude, 0, -1e-5, -17)
        return trace_of(open_raster(write_raster(tmp_path / name, ground(seed=seed), crs=4326, transform=transform)))

    others = [at("b.tif", -179.999, 1), at("c.tif", 0, 2)]
    assert [match.second for match in matches([at("a.tif", 179.998, 0)], others)] == [0]


def test_real_scenes_are_known_when_resaved_and_never_mistaken(shared, tmp_path):
    rasters = [open_raster(path) for path in images_in(shared / "nwpu/images")]
    traces = list(map(trace_of, rasters))
    pairs = {
        (traces[one.first].name, traces[one.second].name) for one in matches(traces, traces) if one.first < one.second
    }
    assert pairs == {("073.jpg", "286.jpg")}  # one runway, with and without two ships
    for index, raster in enumerate(rasters[:20]):
        smaller = raster.read_rgb(raster.extent)[::2, ::2]
        copy = trace_of(open_raster(write_raster(tmp_path / f"{index}.jpg", smaller, quality=70)))
        assert [match.second for match in matches([copy], traces)] == [index]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The tutorial's case: PNG scenes, their COCO file, and a dataset that holds some of them out."""
    folder = tmp_path_factory.mktemp("project")
    for seed in range(4):
        write_raster(folder / f"bare/{seed}.png", ground(300, 300, seed=seed))
    atss.generate(job(folder / "bare", 16, kind={"type": "CRJ200"}), folder / "made")
    shutil.move(folder / "made/images/train", folder / "images")
    document = coco(folder / "made").dataset
    document["images"] = [{key: one[key] for key in ("id", "file_name", "gsd")} for one in document["images"]]
    document["annotations"] = [one | {"synthetic": False} for one in document["annotations"]]
    shutil.rmtree(folder / "made")
    manifest = {"scenes": [{"path": save_json(folder / "real.json", document)}], "splits": {"val": 0.25}}
    manifest["aircraft"] = [{"type": "CRJ200", "count": 6}]
    atss.generate(manifest, folder / "ds")
    return folder, manifest, folder / "ds/annotations/instances_val.json"


def test_chips_and_models_cut_from_held_out_scenes_are_refused(project, tmp_path):
    folder, manifest, val = project
    chip_store.save(read_real_aircraft(folder / "real.json").chips(), tmp_path / "chips.zarr")
    model = atss.train(tmp_path / "chips.zarr", tmp_path / "gan", steps=1)
    refiner = atss.train_refiner(folder / "ds", folder / "real.json", tmp_path / "refiner", steps=1)
    uses = [
        {"examples": tmp_path / "chips.zarr"},
        {"aircraft": [{"type": "CRJ200", "count": 2, "model": model}]},
        {"refiner": refiner},
    ]
    for number, use in enumerate(uses):
        with pytest.raises(atss.AtssError, match=r"the held-out 0000\d+_\d\.png .* was used in training"):
            atss.generate(manifest | use, tmp_path / "out")
        # On other ground it is fine, until that dataset meets the same validation scenes.
        other = job(write_raster(tmp_path / "a.png", ground(seed=50)), 2, kind={"type": "CRJ200"}) | use
        atss.generate(other, tmp_path / f"other{number}")
        with pytest.raises(atss.AtssError, match="by --synthetic"):
            atss.evaluate(tmp_path / f"other{number}", folder / "real.json", val, tmp_path / "eval", leave_out=val)


def test_a_model_trained_with_leave_out_is_accepted(project, tmp_path):
    folder, manifest, val = project
    result = run("train", "--data", folder / "real.json", "--leave-out", val, "--steps", 1, "-o", tmp_path / "gan")
    assert "1 of the images" in result.stderr
    refiner = atss.train_refiner(folder / "ds", folder / "real.json", tmp_path / "refiner", steps=1, leave_out=val)
    uses = {"aircraft": [{"type": "CRJ200", "count": 2, "model": tmp_path / "gan"}], "refiner": refiner}
    assert atss.generate(manifest | uses, tmp_path / "out").images == {"train": 3, "val": 1}


@pytest.mark.download
def test_evaluate_finds_validation_scenes_in_the_original_labels(project, tmp_path):
    folder, _, val = project
    arguments = (folder / "ds", folder / "real.json", val, tmp_path / "eval")
    with pytest.raises(atss.AtssError, match=r"used in training, by --real\. Add --leave-out"):
        atss.evaluate(*arguments)
    assert atss.evaluate(*arguments, leave_out=val, steps=1, seeds=1)["training"]["real"]["images"] == 3


def test_tiles_of_one_scene_share_a_split_when_used_as_scenes(tmp_path):
    for seed in range(2):
        write_raster(tmp_path / f"scenes/{seed}.png", ground(seed=seed))
    atss.generate(job(tmp_path / "scenes", 0, output={"tile": 200}), tmp_path / "tiles")
    manifest = {"scenes": [{"path": tmp_path / "tiles/annotations/instances_train.json"}], "splits": {"val": 0.3}}
    assert atss.generate(manifest, tmp_path / "out").images == {"train": 4, "val": 4}
