"""Object storage and other fsspec URLs, as paths with the same methods as local ones."""

import re
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from atss.errors import AtssError

READ_AHEAD = 2**20  # fsspec's own is tens of megabytes, for each window of a scene
HEARTBEAT, PATIENCE = 1.0, 8.0  # seconds


def is_url(given: object) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]+://", str(given)))


def is_remote(path: Any) -> bool:
    return not isinstance(path, Path)


def path_or_url(given: Any) -> Path:
    if not is_url(given):
        return Path(given)
    from upath import UPath

    parts = urlsplit(str(given))
    if parts.password or (parts.query and parts.scheme.startswith("http")):
        raise AtssError("a URL is recorded with the dataset, so it may hold no password or token. Use the environment.")
    try:
        path: Any = UPath(given, use_listings_cache=False)  # other processes write there too
        _ = path.fs
    except (ImportError, ValueError) as error:
        raise AtssError(f"{given}: {error}") from error
    return path


@contextmanager
def reaching(path: Any) -> Iterator[None]:
    """Each store has errors of its own, with no base in common."""
    try:
        yield
    except AtssError:
        raise
    except Exception as error:
        if not is_remote(path):
            raise
        raise AtssError(f"{path}: cannot be reached: {error}") from error


def check_reachable(path: Any) -> None:
    """Before any folder is made, which on S3 would also make a mistyped bucket."""
    with reaching(path):
        if is_remote(path) and path.drive and not path.protocol.startswith("http"):
            path.fs.info(path.drive)


def open_binary(path: Any) -> BinaryIO:
    return path.fs.open(path.path, "rb", block_size=READ_AHEAD) if is_remote(path) else path.open("rb")


def upload(local: Path, path: Any, partial_name: str) -> None:
    """A file appears whole. A folder's last file by name, such as zarr.json, appears after the others."""
    with reaching(path):
        if local.is_file():
            path.fs.put_file(str(local), path.with_name(partial_name).path)
            path.fs.mv(path.with_name(partial_name).path, path.path)
            return
        files = sorted(file for file in local.rglob("*") if file.is_file())
        for some in filter(None, (files[:-1], files[-1:])):
            path.fs.put(list(map(str, some)), [(path / file.relative_to(local).as_posix()).path for file in some])


@contextmanager
def leased(lock: Any) -> Iterator[None]:
    """A lock for stores that have none. Its holder keeps rewriting it, so one that stays the same is a dead run's."""
    token, done = uuid.uuid4().hex, threading.Event()

    def held() -> bytes | None:
        with suppress(FileNotFoundError):
            return lock.fs.cat_file(lock.path)
        return None

    def beat() -> None:
        while not done.wait(HEARTBEAT):
            with suppress(Exception):  # the run's own writes will say what is wrong
                lock.fs.pipe_file(lock.path, f"{token} {time.time()}".encode())

    with reaching(lock):
        try:
            if first := held():
                deadline = time.monotonic() + PATIENCE
                while held() == first and time.monotonic() < deadline:
                    time.sleep(HEARTBEAT / 2)
                if held() == first:
                    lock.unlink()
            lock.fs.pipe_file(lock.path, token.encode(), mode="create")
        except FileExistsError as error:
            raise AtssError(f"{lock.parent}: another run of ATSS is writing here") from error
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        done.set()
        heart.join()
        with suppress(Exception):
            lock.unlink()
