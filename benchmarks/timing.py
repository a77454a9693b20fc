"""Whole-process time and memory."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Event, Thread
from typing import NamedTuple
from unittest.mock import patch

import psutil

from atss.storage.files import write_json


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process
    all_megabytes: float  # the peak of all processes together, with shared pages counted once
    driver_share: float  # of the processor time of all processes


def _peak(process: psutil.Process) -> float:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return 0


def _share(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        return process.memory_full_info().pss / 2**20
    return 0


def cost(*arguments: object, status: int = 0, memory: bool = False) -> Cost:
    """Of Python with these arguments. Watching its `memory` slows it by a few percent."""
    ended, peaks = Event(), [(0.0, 0.0)]

    def watch() -> None:
        while memory and not ended.wait(0.5):
            family = [running, *running.children(recursive=True)]
            peaks.append((max(map(_peak, family)), sum(map(_share, family))))

    started, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    with TemporaryFile() as errors, psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors) as running:
        (watcher := Thread(target=watch)).start()
        os.waitid(os.P_PID, running.pid, os.WEXITED | os.WNOWAIT)  # so that its times can still be read
        seconds, times = time.perf_counter() - started, running.cpu_times()
        ended.set()
        watcher.join()
        if running.wait() != status:
            errors.seek(0)
            raise RuntimeError(errors.read().decode())
    own, children = times.user + times.system, times.children_user + times.children_system
    return Cost(seconds, *map(max, zip(*peaks, strict=True)), own / (own + children))


@contextmanager
def empty_cache() -> Iterator[None]:
    with TemporaryDirectory() as folder, patch.dict(os.environ, ATSS_CACHE=folder):
        yield


def generating(manifest: dict, work: Path, workers: int, memory: bool = False) -> Cost:
    write_json(work / "job.json", manifest)
    shutil.rmtree(work / "out", ignore_errors=True)
    options = ("--manifest", work / "job.json", "-o", work / "out", "--workers", workers)
    return cost("-m", "atss", "generate", *options, memory=memory)


def pasting(shared: Path, cutouts: Path, scenes: Path, work: Path, *options: object) -> Cost:
    shutil.rmtree(work / "peer", ignore_errors=True)
    return cost(shared / "yardstick/copy_paste.py", cutouts, scenes, work / "peer", *options)
