"""Imagery as it is delivered: collars, palettes, thumbnails and vendors' metadata."""

import numpy as np
import pytest
import rasterio
from helpers import UTM, annotations, coco, ground, job, save_json, tile, write_raster
from PIL import Image
from rasterio.rpc import RPC

import atss
from atss.scenes.raster import open_raster

LEFT = np.broadcast_to(np.arange(400) < 200, (400, 400))


def first_tile(dataset):
    return tile(dataset, coco(dataset).imgs[1])


def written(dataset):
    return rasterio.open(next(dataset.glob("images/train/*.tif")))


@pytest.mark.parametrize(("fill", "keys"), [(255, {}), (0, {}), (128, {"nodata": 128})])
def test_no_aircraft_stands_on_a_collar_without_a_tag(tmp_path, fill, keys):
    pixels = ground(level=90)
    pixels[~LEFT] = fill
    manifest = job(write_raster(tmp_path / "a.tif", pixels, **UTM), 20, keys, {"type": "CRJ200"}, output={"tiles": 5})
    assert not atss.generate(manifest, tmp_path / "ds").shortfalls
    assert max(one["bbox"][0] + one["bbox"][2] for one in annotations(tmp_path / "ds")) <= 200


def test_white_paint_and_ragged_glare_are_no_collar(tmp_path, rng):
    pixels = ground()
    pixels[150:200, 150:200] = 255
    pixels[np.arange(400) < rng.integers(20, 90, 40).repeat(10)[:, None]] = 255
    raster = open_raster(write_raster(tmp_path / "a.tif", pixels, **UTM))
    assert raster.read(raster.extent)[1].all()


def test_a_fill_of_minus_9999_is_nodata_with_or_without_its_tag(tmp_path):
    pixels = ground().astype(np.int16) * 12
    pixels[:, 330:] = -9999
    for name, tag in (("bare", {}), ("tagged", {"nodata": -9999})):
        atss.generate(job(write_raster(tmp_path / name / "a.tif", pixels, **UTM, **tag), 1), tmp_path / name / "ds")
    assert np.array_equal(first_tile(tmp_path / "bare/ds"), first_tile(tmp_path / "tagged/ds"))
    assert first_tile(tmp_path / "bare/ds")[:, :330].std() > 10


def half_nodata(kind, folder):
    levels = np.where(LEFT, 0, ground()[..., 0]).astype(np.uint8)
    if kind == "float":  # the tag is rounded, as many tools write it
        pixels = np.where(LEFT, np.finfo(np.float32).min, levels / 255).astype(np.float32)
        return write_raster(folder / "a.tif", pixels, nodata=-3.402823e38, **UTM)
    if kind == "transparent palette":
        picture = Image.fromarray(levels).convert("P")
        picture.putpalette([value for level in range(256) for value in (level or 90,) * 3])
        picture.save(folder / "a.png", transparency=0)
        return folder / "a.png"
    with rasterio.open(write_raster(folder / "a.tif", levels, nodata=0, photometric="palette", **UTM), "r+") as file:
        file.write_colormap(1, {level: (level or 90,) * 3 for level in range(256)})
    return folder / "a.tif"


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("kind", ["float", "transparent palette", "palette with nodata"])
def test_the_valid_mask_is_gdal_s_and_is_written_again(tmp_path, kind):
    atss.generate(job(half_nodata(kind, tmp_path), 2, output={"image": "tif"}), tmp_path / "ds")
    with written(tmp_path / "ds") as file:
        assert np.array_equal(file.dataset_mask() == 0, LEFT)
    assert min(one["bbox"][0] for one in annotations(tmp_path / "ds")) >= 200


def test_min_is_white_is_no_negative(tmp_path):
    scene = write_raster(tmp_path / "a.tif", ground(level=100)[..., 0], photometric="miniswhite", **UTM)
    atss.generate(job(scene, 0), tmp_path / "ds")
    assert first_tile(tmp_path / "ds").mean() == pytest.approx(155, abs=2)


def test_scale_and_offset_are_written_again(tmp_path):
    with rasterio.open(write_raster(tmp_path / "a.tif", ground().astype(np.uint16) * 30, **UTM), "r+") as file:
        file.scales, file.offsets = [2e-4] * 3, [-0.25] * 3
    atss.generate(job(tmp_path / "a.tif", 1, output={"image": "tif"}), tmp_path / "ds")
    with written(tmp_path / "ds") as file:
        assert (file.scales, file.offsets) == ((2e-4,) * 3, (-0.25,) * 3)


def test_a_deep_scene_that_is_nearly_all_nodata_gets_its_own_stretch(tmp_path):
    pixels = np.zeros((4000, 4000), np.uint16)
    pixels[200:500, 200:500] = ground(300, 300)[..., 0].astype(np.uint16) * 20
    raster = open_raster(write_raster(tmp_path / "a.tif", pixels, nodata=0, compress="deflate", tiled=True, **UTM))
    assert 60 < raster.read_rgb(raster.extent)[200:500, 200:500].mean() < 200


def test_rpcs_are_no_obstacle_once_gsd_is_given(tmp_path):
    unit = [1.0] + [0.0] * 19
    rpcs = RPC(0, 100, 45, 0.01, unit, unit, 200, 200, 3, 0.01, unit, unit, 200, 200)
    for name, profile in (("plain", {}), ("raw", {"rpcs": rpcs})):
        scene = write_raster(tmp_path / name / "a.tif", **profile)
        atss.generate(job(scene, 2, {"gsd": 0.5}), tmp_path / name / "ds")
    assert np.array_equal(first_tile(tmp_path / "plain/ds"), first_tile(tmp_path / "raw/ds"))


def halves(folder, names):
    """One scene of 512 by 256 pixels, in two files."""
    pixels = ground(512, 256).astype(np.uint16) * 8
    for column, name in enumerate(names):
        place = UTM | {"transform": UTM["transform"] @ rasterio.Affine.translation(256 * column, 0)}
        write_raster(folder / name, pixels[:, 256 * column :][:, :256], driver="GTiff", **place)
    return pixels


def maxar(folder):
    names = ["X_R1C1-P001.TIF", "X_R1C2-P001.TIF"]
    tiles = "".join(
        f'BEGIN_GROUP = TILE_{n + 1}\n\tfilename = "{name}";\n\tULColOffset = {256 * n};\n\tULRowOffset = 0;\n'
        f"\tLRColOffset = {256 * n + 255};\n\tLRRowOffset = 255;\nEND_GROUP = TILE_{n + 1}\n"
        for n, name in enumerate(names)
    )
    pixels = halves(folder, names)
    (folder / "X-P001.TIL").write_text(f"numTiles = 2;\n{tiles}END;\n")
    (folder / "X-P001.IMD").write_text(
        'version = "28.4";\nnumRows = 256;\nnumColumns = 512;\nbitsPerPixel = 16;\n'
        "BEGIN_GROUP = IMAGE_1\n\tmeanSunAz = 141.0;\n\tmeanSunEl = 57.0;\nEND_GROUP = IMAGE_1\n"
        "BEGIN_GROUP = MAP_PROJECTED_PRODUCT\n\tULX = 500000.25;\n\tULY = 4999999.75;\n"
        "END_GROUP = MAP_PROJECTED_PRODUCT\nEND;\n"
    )
    write_raster(folder / "X-P001-BROWSE.JPG", ground(64, 32), driver="JPEG")
    return folder / "X-P001.TIL", pixels


def pleiades(folder):
    names = ["IMG_PHR1A_R1C1.TIF", "IMG_PHR1A_R1C2.TIF"]
    files = "".join(
        f'<Data_File tile_R="1" tile_C="{n + 1}"><DATA_FILE_PATH href="{name}"/></Data_File>'
        for n, name in enumerate(names)
    )
    pixels = halves(folder, names)
    (folder / "DIM_PHR1A.XML").write_text(
        '<?xml version="1.0"?><Dimap_Document><Metadata_Identification>'
        '<METADATA_FORMAT version="2.0">DIMAP</METADATA_FORMAT></Metadata_Identification>'
        f"<Raster_Data><Data_Access><Data_Files>{files}</Data_Files></Data_Access>"
        "<Raster_Dimensions><NROWS>256</NROWS><NCOLS>512</NCOLS><NBANDS>3</NBANDS><Tile_Set><Regular_Tiling>"
        '<NTILES_SIZE nrows="256" ncols="256"/><OVERLAP_ROW>0</OVERLAP_ROW><OVERLAP_COL>0</OVERLAP_COL>'
        "</Regular_Tiling></Tile_Set></Raster_Dimensions></Raster_Data>"
        "<Geometric_Data><Use_Area><Located_Geometric_Values><Solar_Incidences><SUN_AZIMUTH>141</SUN_AZIMUTH>"
        "<SUN_ELEVATION>57</SUN_ELEVATION></Solar_Incidences></Located_Geometric_Values></Use_Area></Geometric_Data>"
        "</Dimap_Document>"
    )
    write_raster(folder / "PREVIEW_PHR1A.JPG", ground(64, 32), driver="JPEG")
    return folder / "DIM_PHR1A.XML", pixels


def stac(folder):
    pixels = ground(512, 256).astype(np.uint16) * 8
    write_raster(folder / "a.tif", pixels, **UTM), write_raster(folder / "small.png", ground(64, 32))
    assets = {"visual": {"href": "./a.tif"}, "small": {"href": "small.png", "roles": ["thumbnail"]}}
    facts = {"view:sun_azimuth": 141, "view:sun_elevation": 57}
    item = {"type": "Feature", "stac_version": "1.0.0", "properties": facts, "assets": assets}
    return save_json(folder / "item.json", item), pixels


@pytest.mark.parametrize("deliver", [maxar, pleiades, stac])
def test_a_delivery_is_one_scene_with_its_own_sun(tmp_path, deliver):
    index, pixels = deliver(tmp_path / "order")
    for path in (index, index.parent):
        manifest = {"scenes": [{"path": path, "labels": "none"}], "output": {"image": "tif"}}
        atss.generate(manifest, tmp_path / "ds", overwrite=True)
        (image,) = coco(tmp_path / "ds").imgs.values()
        assert image["sun"] == [141, 57] and image["gsd"] == pytest.approx(0.5, abs=0.001)
        assert np.array_equal(first_tile(tmp_path / "ds"), pixels)


def test_a_thumbnail_is_no_scene(tmp_path):
    write_raster(tmp_path / "order/A.tif", **UTM), write_raster(tmp_path / "order/A-BROWSE.jpg", ground(100, 100))
    atss.generate(job(tmp_path / "order", 1), tmp_path / "ds")
    assert [image["scene"] for image in coco(tmp_path / "ds").imgs.values()] == ["A.tif"]
