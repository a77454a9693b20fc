import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from helpers import UTM, annotations, feature_collection, ground, job, save_json, write_raster

import atss

APRON = [[(40, 40), (760, 40), (760, 260), (40, 260), (40, 40)]]
TERMINAL = [[(300, 30), (420, 30), (420, 270), (300, 270), (300, 30)]]


def generate(tmp_path, features, count, **rest):
    zones = {"path": save_json(tmp_path / "zones.geojson", feature_collection(*features)), "crs": "pixels"}
    scene = write_raster(tmp_path / "a.png", ground(800, 600))
    summary = atss.generate(job(scene, count, {"zones": zones}, output={"tile": 800}, **rest), tmp_path / "out")
    return summary, annotations(tmp_path / "out")


def outline(entry):
    return shapely.MultiPoint(np.concatenate(entry["segmentation"]).reshape(-1, 2)).convex_hull


def test_zones_are_strict_and_osm_buildings_are_avoided(tmp_path):
    everywhere = [[(0, 0), (800, 0), (800, 600), (0, 600), (0, 0)]]
    tags = ({"aeroway": "apron"}, {"aeroway": "terminal"}, {"aeroway": "aerodrome"})
    features = [("Polygon", ring, tag) for ring, tag in zip((APRON, TERMINAL, everywhere), tags, strict=True)]
    summary, found = generate(tmp_path, features, 40)
    allowed = shapely.Polygon(APRON[0]) - shapely.Polygon(TERMINAL[0])
    assert len(found) >= 5 and all(allowed.contains(outline(entry)) for entry in found)
    assert summary.shortfalls[0].missing == 40 - len(found) and "no free zone" in summary.shortfalls[0].reason


def test_aircraft_on_a_line_face_along_it(tmp_path):
    _, found = generate(tmp_path, [("LineString", [(100, 500), (500, 100)], {})], 3)
    assert len(found) == 3
    for entry in found:
        nose, _, tail, _ = np.reshape(entry["keypoints"], (4, 3))[:, :2]
        assert entry["heading"] % 180 == 45 and (nose + tail).sum() / 2 == pytest.approx(600, abs=0.1)


def test_rows_run_along_their_zone(tmp_path):
    _, found = generate(tmp_path, [("Polygon", APRON, {})], 5, parking={"arrangement": "rows"})
    assert all(abs((entry["heading"] + 90) % 180 - 90) < 6 for entry in found)
    noses = sorted(entry["keypoints"][1] for entry in found)
    assert min(np.subtract(noses[2:], noses[:-2])) < 12


def test_zones_that_miss_the_scene_are_an_error(tmp_path):
    zones = save_json(tmp_path / "zones.geojson", feature_collection(("LineString", [(45, 3), (45.1, 3)], {})))
    with pytest.raises(atss.AtssError, match=r"scenes\[0\].zones.*longitude comes before latitude"):
        atss.generate(job(write_raster(tmp_path / "a.tif", **UTM), scene={"zones": zones}), tmp_path / "out")


def test_at_luton_aircraft_stand_on_aprons_and_not_on_terminals(shared, tmp_path):
    path = shared / "vectors/luton-osm.geojson"
    airport = geopandas.read_file(path).to_crs(32630)
    aprons, buildings = airport[airport.aeroway == "apron"].union_all(), airport[airport.building.notna()].union_all()
    left, bottom, right, top = aprons.bounds
    transform = rasterio.Affine(1, 0, left, 0, -1, top)
    pixels = ground(round(right - left), round(top - bottom))
    scene = write_raster(tmp_path / "luton.tif", pixels, crs="EPSG:32630", transform=transform)
    assert not atss.generate(job(scene, 40, {"zones": path}, output={"image": "cog"}), tmp_path / "out").shortfalls
    for entry in annotations(tmp_path / "out"):
        shape = shapely.affinity.affine_transform(outline(entry), transform.to_shapely())
        assert aprons.buffer(0.8).contains(shape) and not buildings.intersects(shape)


def test_an_osm_parking_node_is_a_stand(tmp_path):
    _, (found,) = generate(tmp_path, [("Point", (400, 300), {"aeroway": "parking_position"})], 1)
    assert outline(found).distance(shapely.Point(400, 300)) == 0


def test_aircraft_on_an_osm_parking_way_face_its_end(tmp_path):
    way = feature_collection(("LineString", [(200, 300), (200, 120)], {"aeroway": "parking_position"}))
    zones = {"path": save_json(tmp_path / "zones.geojson", way), "crs": "pixels"}
    atss.generate(job(write_raster(tmp_path / "a.png"), 20, {"zones": zones}, output={"tiles": 20}), tmp_path / "out")
    assert [entry["heading"] for entry in annotations(tmp_path / "out")] == [0] * 20
