"""Scenes and output on S3, against moto's server on loopback."""

import json
import os
import random
import uuid
from contextlib import suppress

import fsspec
import pytest
import s3fs
from helpers import UTM, contents, feature_collection, ground, job, run, save_json, write_raster
from moto.server import ThreadedMotoServer

import atss
from atss.pipeline.run import commit
from atss.storage import object_store
from atss.storage.object_store import ObjectStore
from atss.storage.stores import path_or_url

PLACE_BOUND = {"run.json": None, "atss-dataset.sha256": None}  # these record where the scenes were


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "test")
        for name, value in (
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("NO_PROXY", "127.0.0.1"),
            ("no_proxy", "127.0.0.1"),
        ):
            patch.setenv(name, value)
        store = fsspec.filesystem("s3", use_listings_cache=False)
        store.mkdir("bucket")
        yield store
    server.stop()


@pytest.fixture(scope="module")
def inputs(s3, tmp_path_factory):
    """The same files in a folder and under s3://bucket/in."""
    folder = tmp_path_factory.mktemp("inputs")
    write_raster(folder / "maps/a b.tif", ground(600), **UTM)
    write_raster(folder / "maps/deep/c.tif", ground(seed=1), **UTM)
    write_raster(folder / "plain/d.png")
    (folder / "plain/d.pgw").write_text("0.5\n0\n0\n-0.5\n500000\n5000000\n")
    ring = [
        (500_020, 4_999_980),
        (500_050, 4_999_980),
        (500_050, 4_999_950),
        (500_020, 4_999_950),
        (500_020, 4_999_980),
    ]
    save_json(folder / "real.geojson", feature_collection(("Polygon", [ring], {"class": "A320"})))
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [20, 30, 50, 40]}
    listing = {"images": [{"id": 1, "file_name": "e.jpg", "gsd": 0.5}], "categories": [{"id": 1, "name": "A320"}]}
    write_raster(folder / "coco/e.jpg")
    save_json(folder / "coco/labels.json", listing | {"annotations": [box]})
    s3.put(f"{folder}/", "bucket/in/", recursive=True)
    return folder


def manifest(root, **output):
    scenes = [
        {"path": f"{root}/maps/**/*.tif", "labels": {"path": f"{root}/real.geojson", "crs": UTM["crs"]}},
        {"path": f"{root}/plain", "labels": "none", "crs": UTM["crs"]},
        {"path": f"{root}/coco/labels.json"},
    ]
    return {"scenes": scenes, "aircraft": [{"type": "A320", "count": 9}], "output": output}


def fetched(s3, name, tmp_path):
    s3.get(f"bucket/{name}/", f"{tmp_path}/{name}/", recursive=True)
    assert atss.validate(tmp_path / name) == [] and not list((tmp_path / name).glob(".*"))
    return contents(tmp_path / name) | PLACE_BOUND


@pytest.mark.parametrize(
    ("output", "workers"),
    [({"formats": ["yolo"]}, 2), ({"image": "zarr"}, 1), ({"image": "cog"}, 1)],
)
def test_s3_in_and_out_gives_the_same_bytes_as_a_disk(s3, inputs, tmp_path, output, workers):
    name = output.get("image", "png")
    atss.generate(manifest(inputs, **output), tmp_path / "local")
    path = save_json(tmp_path / "job.json", manifest("s3://bucket/in", **output))
    result = run("generate", "--manifest", path, "-o", f"s3://bucket/{name}", "--workers", workers)
    assert f"Open s3://bucket/{name}/preview.png" in result.stdout, result.stderr
    assert fetched(s3, name, tmp_path) == contents(tmp_path / "local") | PLACE_BOUND
    recorded = json.loads(s3.cat(f"bucket/{name}/run.json"))["manifest"]
    assert str(atss.load_manifest(recorded).scenes[1].path) == "s3://bucket/in/plain"


def test_a_run_on_s3_resumes_and_is_replaced_only_when_told(s3, tmp_path, monkeypatch):
    wanted = job(write_raster(tmp_path / "a.png"), 40, kind={"type": "airliner", "source": "gan"}, output={"tiles": 34})
    call, calls = commit.WriteShard.__call__, []

    def second_fails(shard):
        calls.append(shard.commit)
        if len(calls) == 2:
            raise KeyboardInterrupt
        call(shard)

    monkeypatch.setattr(commit.WriteShard, "__call__", second_fails)
    with pytest.raises(KeyboardInterrupt):
        atss.generate(wanted, "s3://bucket/resumed")
    with pytest.raises(atss.AtssError, match="another manifest"):
        atss.generate(wanted | {"seed": 1}, "s3://bucket/resumed")
    atss.generate(wanted, "s3://bucket/resumed")
    assert calls.count(calls[0]) == 1
    atss.generate(wanted, tmp_path / "local")
    assert fetched(s3, "resumed", tmp_path) == contents(tmp_path / "local") | PLACE_BOUND
    atss.generate(wanted | {"output": {}, "aircraft": []}, "s3://bucket/resumed", overwrite=True)
    assert len(s3.ls("bucket/resumed/images/train")) == 1


def test_a_live_run_keeps_its_lease_and_a_dead_one_loses_it(s3, monkeypatch):
    monkeypatch.setattr(object_store, "HEARTBEAT", 0.1)
    folder = path_or_url("s3://bucket/leased")
    with ObjectStore().locked(folder), pytest.raises(atss.AtssError, match="another run"), ObjectStore().locked(folder):
        pass
    monkeypatch.setattr(object_store, "PATIENCE", 0.3)
    s3.pipe("bucket/leased/.atss-lock", b"a run that was killed")
    with ObjectStore().locked(folder):
        assert b"killed" not in s3.cat("bucket/leased/.atss-lock")
    assert not s3.exists("bucket/leased/.atss-lock")


@pytest.mark.parametrize(
    ("change", "out", "message"),
    [
        ({}, "s3://mistyped/ds", "s3://mistyped/ds: cannot be reached"),
        ({"scenes": [{"path": "s3://bucket/absent.tif", "labels": "none"}]}, "s3://bucket/ds", "no image at s3://"),
        ({"refiner": "s3://bucket/refiner"}, "s3://bucket/ds", "refiner: must be a local path"),
        ({}, "s3://me:secret@bucket/ds", "no password"),
        ({}, "nonsense://bucket/ds", "nonsense"),
    ],
)
def test_a_wrong_url_is_named_and_nothing_is_made(s3, tmp_path, change, out, message):
    with pytest.raises(atss.AtssError, match=message):
        atss.generate(job(write_raster(tmp_path / "a.png")) | change, out)
    assert s3.ls("") == ["bucket"] and not s3.exists("bucket/ds")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return job(
        write_raster(tmp_path_factory.mktemp("small") / "a.png", ground(160, 160)), 1, output={"formats": ["yolo"]}
    )


def objects(s3, prefix):
    return {key: s3.cat_file(key) for key in s3.find(prefix)}


@pytest.mark.parametrize("name", ["run[1]", "run*", "run?", "ru[n]1/d*s"])
def test_pattern_characters_in_a_url_are_taken_literally(s3, small, name):
    top = f"bucket/{uuid.uuid4().hex}"
    atss.generate(small, f"s3://{top}/run1")
    s3.pipe_file(f"{top}/run1/ds/run.json", b"mine")
    neighbour = objects(s3, f"{top}/run1")
    for seed in range(2):
        atss.generate(small | {"seed": seed}, f"s3://{top}/{name}", overwrite=True)
    assert json.loads(s3.cat_file(f"{top}/{name}/run.json"))["manifest"]["seed"] == 1
    assert objects(s3, f"{top}/run1") == neighbour and len(s3.find(top)) == 2 * len(neighbour) - 1


@pytest.mark.parametrize("seed", range(8))
def test_planted_objects_and_edits_survive(s3, small, seed):
    rng = random.Random(seed)
    top = f"bucket/{uuid.uuid4().hex}"
    out = f"{top}/{rng.choice(['a[1]', 'a*', 'a?'])}"
    atss.generate(small, f"s3://{out}")
    places = [f"{top}/a1/images", out, f"{out}/notes", f"{out}/images/train", f"{out}/labels", f"{out}/.unfinished"]
    keys = [f"{rng.choice(places)}/{name}" for name in rng.sample(["*", "?.png", "[0-9]*_a.png", "mine.txt"], 2)]
    keys += rng.sample(s3.find(out), seed % 2)
    planted = {key: rng.randbytes(20) for key in keys}
    for key, content in planted.items():
        s3.pipe_file(key, content)
    for change, overwrite in (({}, False), ({"seed": 1}, False), ({"seed": 1}, True)):
        with suppress(atss.AtssError):
            atss.generate(small | change, f"s3://{out}", overwrite=overwrite)
        assert objects(s3, top).items() >= planted.items()


def test_credentials_limited_to_a_prefix_are_enough(s3, inputs, monkeypatch):
    call = s3fs.S3FileSystem._call_s3

    async def within_policy(self, method, *others, **request):
        if not request.get("Key", request.get("Prefix", "")).startswith(("in/", "team/ds/")):
            raise PermissionError(f"Access Denied: {method} {request}")
        return await call(self, method, *others, **request)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", within_policy)
    for overwrite in (False, True):
        summary = atss.generate(manifest("s3://bucket/in"), "s3://bucket/team/ds", overwrite=overwrite)
        assert summary.aircraft == {"A320": 9}
