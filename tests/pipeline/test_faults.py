"""Kills, clusters, full disks and rival runs. Every process here is the test's own, and listens on loopback."""

import errno
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest
from distributed import Client, get_worker
from helpers import UTM, contents, free_port, ground, job, process, save_json, wait_for, write_raster

import atss
from atss.pipeline.run import commit
from atss.storage.kinds import DATASET
from atss.workers import Workers

KILLS = int(os.environ.get("ATSS_KILLS", 3))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """A manifest, and the dataset that one worker makes of it."""
    folder = tmp_path_factory.mktemp("undisturbed")
    output = {"tiles": 400, "image": "jpg", "formats": ["coco", "yolo"]}
    manifest = job(write_raster(folder / "a.png"), 900, kind={"blend": "mixed"}, output=output)
    atss.generate(save_json(folder / "job.json", manifest), folder / "out", workers=1)
    return folder / "job.json", contents(folder / "out")


def tiles(out):
    return len(list(out.glob("images/train/*")))


def command(manifest, out, *options):
    return ["atss", "generate", "--manifest", manifest, "-o", out, *options]


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_killed_run_resumes_to_the_same_bytes(undisturbed, tmp_path, seed):
    (manifest, expected), rng, out = undisturbed, random.Random(seed), tmp_path / "out"
    # Before the first tile, among them, or while the labels are being gathered.
    moment = (rng.randrange(1, 400), 400, 0, rng.randrange(1, 400))[seed % 4]
    with process(*command(manifest, out, "--workers", 1 + seed % 2)) as running:
        wait_for(lambda: out.exists() and tiles(out) >= moment)
        time.sleep(rng.uniform(0, 0.08))
        family = psutil.Process(running.pid).children(recursive=True)
        running.kill()
    wait_for(lambda: not any(child.is_running() and child.status() != "zombie" for child in family))
    finished = (out / "run.json").exists()
    assert not finished or contents(out).items() >= {(k, v) for k, v in expected.items() if k != DATASET.checksums}
    kept = {path: path.stat().st_mtime_ns for path in committed_tiles(out)}
    atss.generate(manifest, out, workers=1)
    assert contents(out) == expected
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def committed_tiles(out):
    records = commit.committed(out.glob(".unfinished/[!.]*.shard"), commit.IMAGE, "train") if out.exists() else []
    return [out / "images/train" / json.loads(record)["file_name"] for record in records]


@pytest.mark.parametrize("workers", [2, 4])
def test_any_number_of_workers_writes_the_same_bytes(undisturbed, tmp_path, workers):
    atss.generate(undisturbed[0], tmp_path / "out", workers=workers)
    assert contents(tmp_path / "out") == undisturbed[1]


@contextmanager
def cluster(folder):
    """Its address, a worker that declares a GPU, and a plain one."""
    port = free_port()
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["dask", "worker", address, *local, "--nthreads", 1, "--no-nanny", "--local-directory", folder]
    with (
        process("dask", "scheduler", "--port", port, *local),
        process(*worker, "--name", "card", "--resources", "GPU=1") as card,
        process(*worker, "--name", "plain"),
    ):
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, card


def test_a_cluster_sends_gpu_work_to_the_gpu_until_that_worker_dies(tmp_path):
    def name():
        time.sleep(0.05)
        (tmp_path / "started").touch()
        return get_worker().name

    with (
        cluster(tmp_path) as (address, card),
        Workers(scheduler=address) as workers,
        ThreadPoolExecutor() as background,
    ):
        workers.start()
        assert set(workers.run("", [name] * 12, 12, gpu=True)) == {"card"}
        assert set(workers.run("", [name] * 12, 12)) == {"card", "plain"}
        (tmp_path / "started").unlink()
        run = background.submit(workers.run, "", [name] * 40, 40, gpu=True)
        wait_for((tmp_path / "started").exists)
        card.kill()
        names = run.result(timeout=120)
    assert len(names) == 40 and names[-1] == "plain"


def test_a_cluster_that_loses_a_worker_writes_the_same_bytes(undisturbed, tmp_path):
    out = tmp_path / "out"
    with cluster(tmp_path) as (address, victim), ThreadPoolExecutor() as background:
        run = background.submit(atss.generate, undisturbed[0], out, scheduler=address)
        wait_for(lambda: tiles(out) > 100 or run.done())
        victim.kill()
        run.result()
    assert contents(out) == undisturbed[1]


def test_a_slow_task_holds_up_no_other_and_an_error_shows_at_once(tmp_path):
    def wait_for_the_last():
        deadline = time.monotonic() + 60
        while not (tmp_path / "last").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        return (tmp_path / "last").exists()

    def fail():
        raise atss.AtssError("broken")

    with Workers(2) as workers:
        workers.start()
        assert workers.run("", [wait_for_the_last, *[int] * 300, (tmp_path / "last").touch], 302)[0] is True
        tasks = iter([partial(time.sleep, 600), fail, *[partial(time.sleep, 600)] * 100])
        with pytest.raises(atss.AtssError, match="broken"):
            workers.run("", tasks, 102)
        assert len(list(tasks)) > 90


def test_a_second_run_on_the_folder_is_refused_and_harms_nothing(undisturbed, tmp_path):
    out = tmp_path / "out"
    with process(*command(undisturbed[0], out, "--workers", 1)) as first:
        wait_for(lambda: tiles(out))
        psutil.Process(first.pid).suspend()
        for overwrite in (False, True):
            with pytest.raises(atss.AtssError, match="another run of ATSS is writing here"):
                atss.generate(undisturbed[0], out, workers=1, overwrite=overwrite)
        psutil.Process(first.pid).resume()
        assert first.wait() == 0
    assert contents(out) == undisturbed[1]


def test_a_full_disk_is_named_and_finished_work_is_kept(undisturbed, tmp_path, monkeypatch):
    out, write_bytes = tmp_path / "out", Path.write_bytes

    def filling(path, content):
        if path.name.startswith("000200"):
            write_bytes(path, content[:100])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_bytes(path, content)

    with monkeypatch.context() as patch, pytest.raises(atss.AtssError, match=r"out: cannot be written: No space left"):
        patch.setattr(Path, "write_bytes", filling)
        atss.generate(undisturbed[0], out, workers=1)
    kept = {path: path.stat().st_mtime_ns for path in committed_tiles(out)}
    assert len(kept) >= 190
    with pytest.raises(atss.AtssError, match="is unfinished"):
        atss.validate(out)
    (out / "images/train/000001_a.jpg").unlink()  # so its shard counts as not done
    atss.generate(undisturbed[0], out, workers=1)
    assert contents(out) == undisturbed[1]
    assert sum(path.stat().st_mtime_ns == time for path, time in kept.items()) == len(kept) - 16


@pytest.mark.parametrize(("damage", "message"), [(0.5, r"b\.tif: corrupt, truncated"), (1, r"b\.tif: changed during")])
def test_a_scene_that_changes_halfway_is_named_and_never_finishes(tmp_path, monkeypatch, damage, message):
    scenes = [write_raster(tmp_path / f"scenes/{name}.tif", ground(), **UTM) for name in "ab"]
    manifest = job(tmp_path / "scenes", 80, scene={"gsd": None}, output={"tiles": 64, "image": "jpg"})
    call = commit.WriteShard.__call__

    def then_damage(shard):
        call(shard)
        scenes[1].write_bytes(scenes[1].read_bytes()[: int(damage * scenes[1].stat().st_size)])

    monkeypatch.setattr(commit.WriteShard, "__call__", then_damage)
    with pytest.raises(atss.AtssError, match=message):
        atss.generate(manifest, tmp_path / "out", workers=1)
    assert not (tmp_path / "out/run.json").exists()


def test_training_that_is_killed_resumes_to_the_same_weights(pictures, tmp_path):
    options = {"size": 32, "steps": 12, "device": "cpu"}
    code = (
        "import sys, atss; from atss.models import training; training.SAVE_SECONDS = 0;"
        f"atss.train(*sys.argv[1:], **{options})"
    )
    out, rng = tmp_path / "killed", random.Random(0)
    for _ in range(max(1, KILLS // 4)):
        before = (out / "samples.png").exists() and (out / "samples.png").stat().st_mtime_ns
        with subprocess.Popen(
            [sys.executable, "-c", code, pictures, out], env=os.environ | {"OMP_NUM_THREADS": "1"}
        ) as running:
            wait_for(
                lambda since=before: (out / "samples.png").exists() and (out / "samples.png").stat().st_mtime_ns > since
            )
            time.sleep(rng.uniform(0, 0.7))
            running.kill()
        assert not (out / "model.json").exists()
    resumed, whole = (atss.train(pictures, folder, **options) for folder in (out, tmp_path / "whole"))
    assert (resumed / "model.safetensors").read_bytes() == (whole / "model.safetensors").read_bytes()
