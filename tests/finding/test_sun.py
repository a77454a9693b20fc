import json

import numpy as np
import pytest
import rasterio
from helpers import UTM, job, read_raster, write_raster

import atss
from atss.scenes.drawn import cluttered
from atss.scenes.drawn.sketch import Sketch


def recorded_sun(manifest, out):
    atss.generate(manifest, out)
    return json.loads((out / "run.json").read_text())["scenes"][0]["sun"]


def degrees_apart(first, second):
    return abs((first - second + 180) % 360 - 180)


@pytest.mark.parametrize(("way", "azimuth"), [("as it is", 130), ("turned", 220), ("south up", 130)])
def test_the_sun_comes_from_the_shadows_of_real_aircraft(airport, tmp_path, way, azimuth):
    pixels, place = read_raster(airport[0]), UTM
    if way == "turned":
        pixels = np.rot90(pixels, -1)
    elif way == "south up":
        pixels, place = pixels[::-1], UTM | {"transform": rasterio.Affine(0.5, 0, 500_000, 0, 0.5, 5_000_000)}
    sun = recorded_sun(job(write_raster(tmp_path / "a.tif", pixels, **place), 1, {"labels": "auto"}), tmp_path / "ds")
    assert sun["origin"] == "pixels" and sun["sureness"] > 0.8
    assert degrees_apart(sun["azimuth"], azimuth) < 10 and sun["elevation"] == pytest.approx(45, abs=10)


@pytest.mark.parametrize("azimuth", [20, 135, 250])
def test_with_no_aircraft_it_comes_from_buildings(tmp_path, azimuth):
    sketch = Sketch(600, 0.5, 0)
    sketch.colour[:] = 120
    for _ in range(25):
        sketch.box(sketch.place(), sketch.direction(), 25, 15, (220, 220, 220), 4)
    light = cluttered._sunlight(sketch, azimuth, 45)
    pixels = (sketch.colour * (0.35 + 0.65 * light.clip(0, 1))[..., None]).astype(np.uint8)
    sun = recorded_sun(job(write_raster(tmp_path / "a.png", pixels), 1, {"check_empty": False}), tmp_path / "ds")
    assert degrees_apart(sun["azimuth"], azimuth) < 20 and 0 < sun["sureness"] <= 0.5


def test_a_stated_sun_wins_and_plain_ground_gives_none(airport, tmp_path):
    stated = job(airport[0], 1, {"labels": "auto", "sun": {"azimuth": 10, "elevation": 30}})
    assert recorded_sun(stated, tmp_path / "stated")["azimuth"] == 10
    assert recorded_sun(job(write_raster(tmp_path / "a.png"), 1), tmp_path / "plain")["origin"] == "seed"
