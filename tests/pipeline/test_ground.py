"""Where aircraft stand when there are no zones."""

import logging

import cv2
import numpy as np
import pytest
from helpers import annotations, drawn_chip, ground, job, save_json, write_raster

import atss
from atss.aircraft.airframes import equipment
from atss.aircraft.airframes.solids import THICKNESS
from atss.labels.label import Label
from atss.manifest import load_manifest
from atss.pictures import to_uint8
from atss.pipeline.job.load import load_job
from atss.pipeline.plan.build import make_plan
from atss.pipeline.survey.blocks import Tiling
from atss.pipeline.survey.ground import survey_tasks
from atss.pipeline.survey.neighbours import Neighbour, find_neighbours, usual_gap
from atss.scenes.look import measure_levels
from atss.scenes.pavement import APRON, FIELD, classify_ground
from atss.scenes.window import Window
from atss.workers import Workers

FRAME = np.diag([2.0, -2.0])
GRASS, BLUISH = (0.6, 0.95, 0.45), (0.85, 1, 1.15)


def park(pixels, x, y, heading, kind="A320", side=108):
    """Paint a real aircraft, and return its box."""
    chip = drawn_chip(kind, heading, side=side)
    place = Window.square(x, y, side)
    under, solid = pixels[place.within(Window(0, 0, 0, 0))], chip[..., 3] > 127
    under[solid] = 240
    left, top, width, height = cv2.boundingRect(solid.view(np.uint8))
    return [place.x + left - 2, place.y + top - 2, width + 4, height + 4]


def labelled(folder, pixels, boxes, count, **rest):
    write_raster(folder / "a.png", pixels)
    labels = {
        "images": [{"id": 1, "file_name": "a.png", "width": pixels.shape[1], "height": len(pixels), "gsd": 0.5}],
        "annotations": [{"id": n, "image_id": 1, "category_id": 1, "bbox": box} for n, box in enumerate(boxes, 1)],
        "categories": [{"id": 1, "name": "aircraft"}],
    }
    scenes, aircraft = [{"path": save_json(folder / "a.json", labels)}], {"type": "A320", "class": "aircraft"}
    return {"scenes": scenes, "aircraft": [aircraft | {"count": count}], "box_margin": 1} | rest


def plan_of(manifest):
    loaded = load_job(load_manifest(manifest), "cpu")
    return make_plan(loaded, [one for task in survey_tasks(loaded, Tiling(512)) for one in task()], 0, Workers(1))


def kinds_of(pixels, aircraft=()):
    return classify_ground(pixels, 8, measure_levels(pixels, np.ones(pixels.shape[:2], bool)), np.array(aircraft))


def test_a_roof_of_the_aprons_colour_is_left_empty_and_a_tinted_apron_is_used(tmp_path):
    pixels = to_uint8(ground(1200, 600, 140) * BLUISH)
    cv2.rectangle(pixels, (760, 40), (1160, 560), (25, 25, 30), 14)
    rows = plan_of(labelled(tmp_path, pixels, [park(pixels, 150, 150, 0)], 12)).rows
    assert len(rows) == 12 and rows["x"].max() < 740 and set(rows["ground"]) == {3}


def test_with_no_real_aircraft_roofs_car_parks_cloud_and_water_are_not_pavement(rng):
    pixels = ground(1600, 800, 130).astype(float)
    cv2.rectangle(pixels, (60, 60), (220, 220), (25, 25, 30), 12)
    pixels[400:700, 40:340] = np.kron(rng.choice([40, 130, 240], (60, 75)), np.ones((5, 4)))[..., None]
    pixels[:, 1300:] = (35, 55, 70)
    rows, columns = np.ogrid[:800, :1600]
    cloud = np.exp(-((rows - 250) ** 2 + (columns - 800) ** 2) / (2 * 150**2))[..., None]
    kinds = kinds_of(to_uint8(pixels * (1.06, 1, 0.9) * (1 - cloud) + cloud * (250, 252, 255)))
    unfit = {"roof": (140, 140), "car park": (190, 550), "cloud": (800, 250), "water": (1450, 400)}
    assert [name for name, (x, y) in unfit.items() if kinds[y // 8, x // 8] >= FIELD] == []
    assert kinds[720 // 8, 700 // 8] == APRON


def test_grass_comes_before_buildings_and_the_fallback_is_warned_of(tmp_path, caplog, rng):
    pixels = ground(1200, 400)
    pixels[:, 300:800] = pixels[:, 300:800] * GRASS
    pixels[:, 800:] = np.kron(rng.choice([40, 130, 240], (100, 100)), np.ones((4, 4)))[..., None]
    scene = write_raster(tmp_path / "a.png", pixels)
    with caplog.at_level(logging.WARNING, "atss"):
        assert plan_of(job(scene, 3)).rows["x"].max() < 300 and not caplog.text
        assert 300 < plan_of(job(scene, 12)).rows["x"].max() < 800
        assert "on grass" in caplog.text and "roofs" not in caplog.text
        assert not plan_of(job(scene, 28)).shortfalls and "roofs" in caplog.text


@pytest.mark.parametrize("kind", ["A320", "777-300ER"])
@pytest.mark.parametrize("heading", [0, 40, 135, 250])
def test_a_box_gives_its_aircrafts_heading_and_length(kind, heading):
    pixels = ground(300, 300)
    label = Label("aircraft", tuple(park(pixels, 150, 150, heading, kind)))
    (found,) = find_neighbours([label], pixels, Window(0, 0, 300, 300), FRAME, 0.5)
    assert abs((found.heading - heading + 180) % 360 - 180) <= 10 and found.length == pytest.approx(38, rel=0.12)


def test_a_labels_own_heading_is_taken_and_an_empty_box_has_none():
    labels = [Label("aircraft", (20, 20, 70, 70), heading=200.0), Label("aircraft", (120, 120, 70, 70))]
    flat = np.full((300, 300, 3), 110, np.uint8)
    stated, empty = find_neighbours(labels, flat, Window(0, 0, 300, 300), FRAME, 0.5)
    assert stated.heading == pytest.approx(200) and empty.heading is None


def test_the_gap_is_that_of_aircraft_side_by_side():
    row = [Neighbour("aircraft", 100 + 2 * 46 * stand, 100, 180, 40) for stand in (0, 1, 2, 3, 6)]
    assert usual_gap(row, FRAME) == pytest.approx(0.25) and usual_gap(row[:1], FRAME) is None


def test_aircraft_line_up_with_the_real_ones_and_bridges_reach_the_terminal(tmp_path, rng):
    pixels = ground(1400, 700, 150)
    pixels[:120] = np.kron(rng.choice([30, 120, 240], (30, 350)), np.ones((4, 4)))[..., None]
    boxes = [park(pixels, x, 170, 0) for x in (300, 400, 500, 1000)]
    rows = plan_of(labelled(tmp_path, pixels, boxes, 25, parking={"arrangement": "rows"})).rows
    assert np.abs((rows["heading"] + 180) % 360 - 180).max() < 12
    at_gate = rows["seed"] >> equipment.PLACE_BIT == equipment.GATE
    noses = rows["y"] - rows["length"]
    assert 3 <= at_gate.sum() < 25 and noses[at_gate].max() < 120 + 2 * equipment.APRON + 8


def test_no_vehicle_stands_on_a_runway(tmp_path):
    pixels = to_uint8(ground(1500, 400) * GRASS)
    pixels[140:260] = ground(1500, 120)
    scene = write_raster(tmp_path / "a.png", pixels)
    for share in (0, 1):
        atss.generate(job(scene, 4, parking={"equipment": share}, output={"tile": 1500}), tmp_path / str(share))
    assert {one["ground"] for one in annotations(tmp_path / "1")} == {"pavement"}
    bare, attended = (cv2.imread(str(next(tmp_path.glob(f"{share}/images/train/*")))) for share in (0, 1))
    assert (cv2.absdiff(bare, attended).max(2) > 60).sum() < 40


@pytest.mark.parametrize("seed", range(20))
def test_equipment_suits_its_place_and_keeps_within_reach(seed):
    def drawn(place):
        coded = equipment.seeds_at(np.array([place]), np.array([seed * 199_999_999], np.uint32))
        return equipment.ground_equipment(40.0, 36.0, 2.0, int(coded[0]))

    stand, gate = drawn(equipment.STAND), drawn(equipment.GATE)
    assert not len(drawn(equipment.TAXIWAY)) and stand[:, 2].max(initial=0) < 5
    assert gate[gate[:, 2] > 5, 1:THICKNESS:3].min() < 2 - equipment.APRON
    assert np.abs(np.r_[stand, gate][:, 0:THICKNESS:3]).max() < (36 + equipment.APRON) / 2


def test_sizes_lean_towards_the_real_aircraft_of_the_class_and_reach_beyond_them(tmp_path):
    boxes = [[10 + 140 * (n % 16), 10 + 140 * (n // 16), 125, 125] for n in range(32)]
    manifest = labelled(tmp_path, ground(2400, 2400), boxes, 0, output={"tiles": 100})
    shares = []
    for name in ("aircraft", "another"):
        manifest["aircraft"] = [{"type": "airliner", "class": name, "count": 300}]
        shares.append((plan_of(manifest).rows["length"] > 52).mean())
    assert shares[1] + 0.25 < shares[0] < 0.9
