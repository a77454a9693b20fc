"""Whole-process time and memory."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import psutil

from atss.storage.files import write_json


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process
    all_megabytes: float  # the peak of all processes together, with shared pages counted once


def _peak(process: psutil.Process) -> float:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return 0


def _share(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        return process.memory_full_info().pss / 2**20
    return 0


def cost(*arguments: object, status: int = 0) -> Cost:
    """Of Python with these arguments."""
    started, peak, together = time.perf_counter(), 0.0, 0.0
    command = [sys.executable, *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as running:
        while psutil.wait_procs([running], timeout=0.5)[1]:
            family = [running, *running.children(recursive=True)]
            peak, together = max(peak, *map(_peak, family)), max(together, sum(map(_share, family)))
        if running.returncode != status:
            raise RuntimeError(running.stderr.read().decode())
    return Cost(time.perf_counter() - started, peak, together)


@contextmanager
def empty_cache() -> Iterator[None]:
    with TemporaryDirectory() as folder, patch.dict(os.environ, ATSS_CACHE=folder):
        yield


def generating(manifest: dict, work: Path, workers: int) -> Cost:
    write_json(work / "job.json", manifest)
    shutil.rmtree(work / "out", ignore_errors=True)
    return cost("-m", "atss", "generate", "--manifest", work / "job.json", "-o", work / "out", "--workers", workers)


def pasting(shared: Path, cutouts: Path, scenes: Path, work: Path, *options: object) -> Cost:
    shutil.rmtree(work / "peer", ignore_errors=True)
    return cost(shared / "yardstick/copy_paste.py", cutouts, scenes, work / "peer", *options)
