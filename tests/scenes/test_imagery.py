import json

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import xarray
from helpers import UTM, annotations, coco, ground, job, read_raster, tile, write_raster

import atss
from atss.pipeline.output.tile_files import read_rgb
from atss.scenes.look import measure_look
from atss.scenes.raster import open_raster


def varied():
    """Pavement with something black and something white on it, so that a stretch has its ends."""
    pixels = ground()
    pixels[:20, :40], pixels[:20, 40:80] = 0, 255
    return pixels


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"), [("uint16", 12, 300), ("int16", 20, -900), ("float32", 1 / 900, 0.02)]
)
def test_deep_scenes_give_the_layout_and_look_of_their_stretch(tmp_path, dtype, gain, offset):
    rgb = varied()
    infrared = rgb.mean(2, keepdims=True) * 0.8 + 30
    deep = (np.dstack([rgb[..., ::-1], infrared]) * gain + offset).astype(dtype)
    scene = write_raster(tmp_path / "deep.tif", deep, **UTM)
    sun = {"sun": {"azimuth": 100, "elevation": 50}}
    names = {"bands": ["blue", "green", "red", "nir"]}
    atss.generate(job(scene, 5, sun | names, output={"image": "tif"}, shadows=False), tmp_path / "deep")
    atss.generate(job(write_raster(tmp_path / "8/deep.tif", rgb, **UTM), 5, sun, shadows=False), tmp_path / "shallow")
    assert annotations(tmp_path / "deep") == annotations(tmp_path / "shallow")
    dataset = coco(tmp_path / "deep")
    path = tmp_path / "deep/images/train" / dataset.imgs[1]["file_name"]
    mask = np.max([dataset.annToMask(entry) for entry in dataset.anns.values()], axis=0) > 0
    shallow = tile(tmp_path / "shallow", coco(tmp_path / "shallow").imgs[1])
    assert np.abs(read_rgb(path).astype(int) - shallow)[mask].mean() < 2
    native = read_raster(path)
    assert native.dtype == dtype and (native[mask].mean(0) > deep[mask].mean(0) + 20 * gain).all()
    assert (native == deep).all(2).mean() > 0.9


def test_three_kinds_of_nodata_give_the_same_dataset(tmp_path):
    valid = np.ones((400, 400), bool)
    valid[:, 130:250] = False
    pixels = ground() * valid[..., None]
    rgba = np.dstack([pixels, 255 * valid]).astype(np.uint8)
    scenes = [
        write_raster(tmp_path / "value/a.tif", pixels, nodata=0, **UTM),
        write_raster(tmp_path / "alpha/a.tif", rgba, photometric="RGB", alpha="YES", **UTM),
        write_raster(tmp_path / "mask/a.tif", pixels, mask=valid, **UTM),
    ]
    results = []
    for scene in scenes:
        atss.generate(job(scene, 4, kind={"type": "CRJ200"}), scene.parent / "out")
        dataset = coco(scene.parent / "out")
        results.append((dataset.anns, tile(scene.parent / "out", dataset.imgs[1])))
        assert all(a["visible"] == 1 and valid[dataset.annToMask(a) > 0].all() for a in dataset.anns.values())
    for found, pixels in results:
        assert len(found) == 4 and found == results[0][0] and not pixels[~valid].any()
        assert np.abs(pixels.astype(int) - results[0][1]).max() <= 1  # where 0 is nodata, paint stops at 1


def test_a_scene_of_nodata_is_reported_and_the_others_go_on(tmp_path):
    write_raster(tmp_path / "in/blank.tif", 0 * ground(), nodata=0, **UTM)
    write_raster(tmp_path / "in/good.tif", **UTM)
    summary = atss.generate(job(tmp_path / "in/*.tif"), tmp_path / "out")
    assert (summary.unusable_scenes, summary.images, summary.aircraft) == (["blank.tif"], {"train": 1}, {"A320": 4})


def test_infrared_tagged_as_alpha_is_a_band_and_stays_one(tmp_path, rng):
    pixels = np.dstack([ground(), rng.integers(0, 200, (400, 400), np.uint8)])
    scene = write_raster(tmp_path / "naip.tif", pixels, photometric="RGB", alpha="YES", **UTM)
    atss.generate(job(scene, output={"image": "tif"}), tmp_path / "out")
    with rasterio.open(next((tmp_path / "out/images/train").iterdir())) as file:
        assert file.count == 4 and file.dataset_mask().all() and file.colorinterp[3].name != "alpha"


@pytest.mark.parametrize("kind", ["COG", "VRT", "JP2OpenJPEG", "world file"])
def test_other_containers_give_the_same_labels(tmp_path, kind):
    plain = write_raster(tmp_path / "plain/a.tif", **UTM)
    other = tmp_path / {"COG": "a.tif", "VRT": "a.vrt", "JP2OpenJPEG": "a.jp2", "world file": "a.png"}[kind]
    if kind == "world file":
        write_raster(other)
        other.with_suffix(".pgw").write_text("0.5\n0\n0\n-0.5\n500000.25\n4999999.75\n")
        with pytest.raises(atss.AtssError, match="`crs` if it has a world file"):
            atss.generate(job(other, scene={"gsd": None}), tmp_path / "out")
        other.with_suffix(".prj").write_text(rasterio.CRS.from_string(UTM["crs"]).to_wkt())
    else:
        rasterio.shutil.copy(
            plain, other, driver=kind, **({"reversible": True, "quality": 100} if "JP2" in kind else {})
        )
    atss.generate(job(plain), tmp_path / "expected")
    atss.generate(job(other, scene={"gsd": None}), tmp_path / "out")
    assert annotations(tmp_path / "out") == annotations(tmp_path / "expected")


def test_zarr_tiles_open_in_xarray_and_export_as_png(tmp_path):
    scene = write_raster(tmp_path / "a.tif", varied().astype(np.uint16) * 9, **UTM)
    atss.generate(job(scene, output={"image": "zarr"}), tmp_path / "zarr")
    atss.generate(job(scene), tmp_path / "png")
    opened = xarray.open_zarr(next((tmp_path / "zarr/images/train").iterdir()))
    assert opened.image.dims == ("band", "y", "x") and opened.image.dtype == np.uint16 and opened.x[0] == 500_000.25
    atss.export(tmp_path / "zarr", tmp_path / "yolo", format="yolo")
    exported, direct = (next((tmp_path / name / "images/train").iterdir()) for name in ("yolo", "png"))
    assert exported.read_bytes() == direct.read_bytes() and atss.validate(tmp_path / "zarr") == []


def test_a_palette_is_expanded(tmp_path):
    from PIL import Image

    picture = Image.fromarray(varied()).quantize(64)
    picture.save(tmp_path / "a.png")
    raster = open_raster(tmp_path / "a.png")
    assert np.array_equal(raster.read_rgb(raster.extent), picture.convert("RGB"))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_a_truncated_scene_is_named_before_anything_is_written(tmp_path, suffix):
    scene = write_raster(tmp_path / f"cut{suffix}")
    scene.write_bytes(scene.read_bytes()[: scene.stat().st_size // 2])
    with pytest.raises(atss.AtssError, match=rf"scenes.*cut\{suffix}: corrupt, truncated"):
        atss.generate(job(scene, scene={"gsd": 0.5}), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("sigma", [0.7, 1.1])
def test_blur_and_noise_are_measured(rng, sigma):
    blocks = np.kron(rng.integers(40, 220, (10, 10)), np.ones((160, 160))).astype(np.float32)
    seen = cv2.GaussianBlur(np.roll(blocks, (1, 2), (0, 1)), (0, 0), 4 * sigma)[::4, ::4] + rng.normal(0, 2, (400, 400))
    look = measure_look(np.dstack([seen.round().astype(np.uint8)] * 3), np.ones((400, 400), bool))
    assert look.blur == pytest.approx(sigma, abs=0.2) and look.noise == pytest.approx(2, abs=0.5)


REFUSED = {"all-nodata": "no usable ground", "control-points-only": "control points", "sar-complex": "radar"}
WORKING = ["bgra-uint16", "multispectral-float64", "naip-4band", "naip-nir-tagged-alpha", "ortho-nodata", "pan-uint16",
           "web-mercator"]  # fmt: skip


@pytest.mark.parametrize("name", [*REFUSED, *WORKING])
def test_real_awkward_rasters(shared, tmp_path, name):
    scene = shared / "geotiffs" / f"{name}.tif"
    manifest = job(scene, 1, kind={"type": "Cessna-172" if name == "ortho-nodata" else "A320"}, output={"image": "tif"})
    if name in REFUSED:
        with pytest.raises(atss.AtssError, match=REFUSED[name]):
            atss.generate(manifest, tmp_path / "out")
        return
    assert not atss.generate(manifest, tmp_path / "out").shortfalls and atss.validate(tmp_path / "out") == []
    bands = json.loads((tmp_path / "out/run.json").read_text())["scenes"][0]["bands"]
    assert len(bands) == {"pan": 1, "bgr": 3, "ort": 3, "web": 3}.get(name[:3], 4)
