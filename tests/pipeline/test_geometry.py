"""Position, heading and size against known values, whatever the projection."""

from datetime import UTC, datetime

import numpy as np
import pytest
from helpers import UTM, annotations, coco, ground, job, tile, write_raster
from pycocotools import mask as rle
from pyproj import Geod, Transformer
from rasterio import Affine

import atss
from atss.labels.masks import rasterise, trace
from atss.scenes.sun import Sun
from atss.scenes.window import Window

GEOD = Geod(ellps="WGS84")
# A CRS, a place, and pixel steps in the CRS's units.
GRIDS = {
    "utm": ("EPSG:32631", 3.0, 45.0, Affine.scale(0.5, -0.5)),
    "degrees": ("EPSG:4326", 10.0, 60.0, Affine.scale(6e-6, -6e-6)),
    "web mercator": ("EPSG:3857", 10.0, 60.0, Affine.scale(1, -1)),
    "rotated": ("EPSG:32631", 3.0, 45.0, Affine.rotation(33) @ Affine.scale(0.5, -0.5)),
    "south up": ("EPSG:32631", 3.0, 45.0, Affine.scale(0.5, 0.5)),
    "feet": ("EPSG:2263", -73.8, 40.65, Affine.scale(1.6, -1.6)),
    "grid north far from true": ("EPSG:3413", -20.0, 75.0, Affine.scale(0.5, -0.5)),
}


def place_on(tmp_path, crs, lon, lat, steps, heading):
    """An A320 40 m long at pixel (200, 180), and a function from pixels to longitude and latitude."""
    east, north = Transformer.from_crs(4326, crs, always_xy=True).transform(lon, lat)
    transform = Affine.translation(east, north) @ steps @ Affine.translation(-200, -180)
    scene = write_raster(tmp_path / "a.tif", crs=crs, transform=transform)
    placement = {"type": "A320", "lon": lon, "lat": lat, "heading": heading, "length": 40}
    atss.generate(job(scene, 0, placements=[placement]), tmp_path / "out", overwrite=True)
    back = Transformer.from_crs(crs, 4326, always_xy=True)
    return lambda x, y: back.transform(*(transform @ (x, y)))


@pytest.mark.parametrize("grid", GRIDS)
def test_position_heading_and_size_on_the_ground(tmp_path, grid):
    to_lonlat = place_on(tmp_path, *GRIDS[grid], heading=70)
    (entry,) = annotations(tmp_path / "out")
    nose, left, tail, right = np.reshape(entry["keypoints"], (4, 3))[:, :2]
    assert (nose + tail) / 2 == pytest.approx((200, 180), abs=0.02)
    assert entry["heading"] == 70
    assert GEOD.inv(*to_lonlat(*tail), *to_lonlat(*nose))[::2] == pytest.approx((70, 40), abs=0.05)
    assert GEOD.inv(*to_lonlat(*left), *to_lonlat(*right))[::2] == pytest.approx((160, 40 * 35.8 / 37.6), abs=0.05)
    # And the pixels themselves, not only the numbers written about them.
    rows, columns = np.nonzero(coco(tmp_path / "out").annToMask(entry))
    lons, lats = to_lonlat(columns + 0.5, rows + 0.5)
    bearing, _, metres = GEOD.inv(np.full(len(lons), GRIDS[grid][1]), np.full(len(lons), GRIDS[grid][2]), lons, lats)
    ahead = metres * np.cos(np.radians(bearing - 70))
    assert (ahead.min(), ahead.max()) == pytest.approx((-20, 20), abs=0.8)


@pytest.mark.parametrize("seed", range(8))
def test_boxes_masks_and_keypoints_agree_under_any_affine_transform(tmp_path, seed):
    rng = np.random.default_rng(seed)
    scale = Affine.scale(*rng.uniform(0.35, 0.8, 2) * rng.choice([-1, 1], 2))
    steps = Affine.rotation(rng.uniform(0, 360)) @ Affine.shear(rng.uniform(-15, 15)) @ scale
    place_on(tmp_path, "EPSG:32631", 3.0, 45.0, steps, rng.uniform(0, 360))
    dataset = coco(tmp_path / "out")
    (entry,) = dataset.anns.values()
    mask = dataset.annToMask(entry)
    assert entry["bbox"] == rle.toBbox(rle.encode(mask)).tolist() and entry["area"] == mask.sum()
    pixels = np.argwhere(mask)[:, ::-1] + 0.5
    points, corners = np.reshape(entry["keypoints"], (4, 3))[:, :2], np.reshape(entry["obb"], (4, 2))
    assert all(np.linalg.norm(pixels - point, axis=1).min() < 2.2 for point in points)
    inside = np.linalg.solve(np.c_[corners[1] - corners[0], corners[3] - corners[0]], (pixels - corners[0]).T)
    assert inside.min(1) == pytest.approx(0, abs=0.03) and inside.max(1) == pytest.approx(1, abs=0.03)
    assert np.linalg.norm((corners[0] + corners[1]) / 2 - points[0]) < 2.5
    changed = np.abs(tile(tmp_path / "out", dataset.imgs[1]).astype(int) - ground()).max(2) > 8
    assert changed[mask > 0].mean() > 0.85


def test_without_a_georeference_heading_is_from_the_top(tmp_path):
    placement = {"type": "A320", "x": 200, "y": 100, "heading": 90}
    atss.generate(job(write_raster(tmp_path / "a.png"), 0, placements=[placement]), tmp_path / "out")
    nose, left, _, _ = np.reshape(annotations(tmp_path / "out")[0]["keypoints"], (4, 3))
    assert nose.tolist() == [237.6, 100, 2] and left[1] == pytest.approx(100 - 35.8)


@pytest.mark.parametrize("source", ["airframe", "cutout"])
@pytest.mark.parametrize(("azimuth", "direction"), [(90, (-1, 0)), (180, (0, -1))])
def test_shadows_fall_away_from_the_sun(tmp_path, pictures, source, azimuth, direction):
    kind = {"type": "A320"} if source == "airframe" else {"type": "jet", "source": "cutout", "length": 38}
    manifest = job(write_raster(tmp_path / "a.png"), 0, {"sun": {"azimuth": azimuth, "elevation": 30}})
    manifest |= {"placements": [kind | {"x": 200, "y": 200, "heading": 20}], "examples": pictures}
    atss.generate(manifest, tmp_path / "out")
    dataset = coco(tmp_path / "out")
    mask = dataset.annToMask(dataset.anns[1]) > 0
    shadow = (tile(tmp_path / "out", dataset.imgs[1])[..., 1] < 0.8 * ground()[..., 1]) & ~mask
    offset = (np.argwhere(shadow).mean(0) - np.argwhere(mask).mean(0))[::-1]
    assert offset @ direction > 0.9 * np.linalg.norm(offset) > 6


def test_the_sun_from_time_and_place(tmp_path):
    sun = Sun.at(datetime(2024, 6, 20, 12, 2, tzinfo=UTC), 0, 51.48)  # solstice noon at Greenwich
    assert sun[:2] == pytest.approx((180, 90 - 51.48 + 23.44), abs=0.3)
    scene = write_raster(tmp_path / "a.tif", **UTM)
    with pytest.raises(atss.AtssError, match="check the time zone"):
        atss.generate(job(scene, scene={"time": "2024-06-20T00:00:00Z"}), tmp_path / "out")


@pytest.mark.parametrize("seed", range(20))
def test_polygons_give_back_exactly_the_mask(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((14, 17)) < rng.uniform(0.2, 0.9)  # with holes, and parts that touch at corners
    assert np.array_equal(rasterise(trace(mask, 3, 5), Window(3, 5, 17, 14)), mask)


def test_aircraft_can_be_kept_off_the_seams_between_tiles(tmp_path):
    manifest = job(write_raster(tmp_path / "a.png", ground(900, 700)), 20, output={"tile": 250})
    for across in (True, False):
        atss.generate(manifest | {"parking": {"across_tiles": across}}, tmp_path / "ds", overwrite=True)
        shares = [one["visible"] for one in annotations(tmp_path / "ds")]
        assert min(shares) < 1 if across else shares == [1] * 20
