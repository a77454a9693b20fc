"""Scenes and output on S3, against moto's server on loopback."""

import json
import os

import fsspec
import pytest
from helpers import UTM, contents, feature_collection, ground, job, run, save_json, write_raster
from moto.server import ThreadedMotoServer

import atss
from atss.pipeline.run import commit
from atss.storage import remote
from atss.storage.files import locked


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
    return contents(tmp_path / name) | {"run.json": None}  # which records where the scenes were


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
    assert fetched(s3, name, tmp_path) == contents(tmp_path / "local") | {"run.json": None}
    recorded = json.loads(s3.cat(f"bucket/{name}/run.json"))["manifest"]
    assert str(atss.load_manifest(recorded).scenes[1].path) == "s3://bucket/in/plain"


def test_a_run_on_s3_resumes_and_is_replaced_only_when_told(s3, tmp_path, monkeypatch):
    wanted = job(write_raster(tmp_path / "a.png"), 40, kind={"type": "airliner", "source": "gan"}, output={"tiles": 34})
    call, calls = commit.WriteShard.__call__, []

    def second_fails(shard):
        calls.append(shard.commit.name)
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
    assert fetched(s3, "resumed", tmp_path) == contents(tmp_path / "local") | {"run.json": None}
    atss.generate(wanted | {"output": {}, "aircraft": []}, "s3://bucket/resumed", overwrite=True)
    assert len(s3.ls("bucket/resumed/images/train")) == 1


def test_a_live_run_keeps_its_lease_and_a_dead_one_loses_it(s3, monkeypatch):
    monkeypatch.setattr(remote, "HEARTBEAT", 0.1)
    folder = remote.path_or_url("s3://bucket/leased")
    with locked(folder), pytest.raises(atss.AtssError, match="another run"), locked(folder):
        pass
    monkeypatch.setattr(remote, "PATIENCE", 0.3)
    s3.pipe("bucket/leased/.lock", b"a run that was killed")
    with locked(folder):
        assert b"killed" not in s3.cat("bucket/leased/.lock")
    assert not s3.exists("bucket/leased/.lock")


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
