"""Work that is shared out among workers must give what one process would."""

import numpy as np
import pytest
import shapely
from helpers import annotations, contents, ground, job, write_raster

import atss
from atss import workers
from atss.pipeline.job.load import load_job
from atss.pipeline.plan import distribute
from atss.pipeline.plan.build import make_plan
from atss.pipeline.run.stages import survey
from atss.scenes.ground import body_axes


@pytest.fixture
def scenes(tmp_path):
    for number, side in enumerate((400, 300, 180, 400)):
        write_raster(tmp_path / f"scenes/{number}.tif", ground(side, side, seed=number))
    return tmp_path / "scenes"


def outlines(rows):
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * np.c_[rows["span"], rows["length"]][:, None] / 2
    pixels = corners @ (np.diag([2, -2]) @ body_axes(rows["heading"])).transpose(0, 2, 1)
    return shapely.polygons(pixels + np.c_[rows["x"], rows["y"]][:, None])


@pytest.mark.parametrize("count", [150, 900])
def test_districts_hold_as_many_as_one_does_and_no_two_aircraft_meet(scenes, monkeypatch, count):
    loaded, inline = load_job(job(scenes, count, output={"tiles": 40})), workers.Workers(1)
    surveys = survey(loaded, inline)
    in_one = len(make_plan(loaded, surveys, 0, inline).rows)
    monkeypatch.setattr(distribute, "DISTRICT_AIRCRAFT", 20)
    plan = make_plan(loaded, surveys, 0, inline)
    assert len(plan.rows) == (150 if count == 150 else pytest.approx(in_one, rel=0.1))
    assert len(plan.rows) + sum(one.missing for one in plan.shortfalls) == count
    for scene, layout in set(plan.rows[["scene", "layout"]].tolist()):
        shapes = outlines(plan.layout_rows(scene, layout))
        assert shapely.intersects(shapes[:, None], shapes).sum() == len(shapes)


def test_scenes_opened_and_parked_on_workers_give_the_same_bytes(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(distribute, "DISTRICT_AIRCRAFT", 10)
    manifest = job(scenes, 50, output={"tiles": 20, "formats": ["coco", "yolo-obb", "voc"]})
    atss.generate(manifest, tmp_path / "one", workers=1)
    monkeypatch.setattr(workers, "MANY_SMALL_JOBS", 2)
    monkeypatch.setattr(workers, "SMALL_JOBS", 3)
    atss.generate(manifest, tmp_path / "two", workers=2)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert len(list((tmp_path / "two/labels/train").iterdir())) == 20 and atss.validate(tmp_path / "two") == []


def test_with_overlapping_tiles_no_aircraft_is_cut_unless_it_may_cross_them(tmp_path):
    scene = write_raster(tmp_path / "a.png", ground(1000, 1000))
    atss.generate(
        job(scene, 12, parking={"across_tiles": False}, output={"tile": 400, "overlap": 150}), tmp_path / "ds"
    )
    found = annotations(tmp_path / "ds")
    assert len({one["aircraft_id"] for one in found}) == 12 and {one["visible"] for one in found} == {1}
