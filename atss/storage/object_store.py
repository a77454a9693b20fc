"""Object storage and other fsspec URLs, as a `Store`.

fsspec's `rm`, `mv`, `cat`, `put` and `glob` read `[`, `*` and `?` as patterns, so only its calls for one file are used.
Nothing asks about the bucket itself either, since credentials may be limited to a prefix.
"""

import io
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from atss.errors import AtssError
from atss.storage.kinds import LOCK

READ_AHEAD = 2**20  # fsspec's own is tens of megabytes, for each window of a scene
HEARTBEAT, PATIENCE = 1.0, 8.0  # seconds
REQUESTS = 16  # at a time


def _make_folder(folder: Any) -> None:
    if not folder.drive:  # a bucket has no folders, and making one would create a mistyped bucket
        folder.fs.makedirs(folder.path, exist_ok=True)


def _take_lease(lock: Any, token: bytes) -> None:
    """A lock that has not been renewed for PATIENCE seconds is a dead run's, and is taken over."""

    def held() -> bytes | None:
        with suppress(FileNotFoundError):
            return lock.fs.cat_file(lock.path)
        return None

    with suppress(FileExistsError):
        return lock.fs.pipe_file(lock.path, token, mode="create")
    first, deadline = held(), time.monotonic() + PATIENCE
    while first is not None and held() == first:
        if time.monotonic() > deadline:
            lock.fs.rm_file(lock.path)
            break
        time.sleep(HEARTBEAT / 2)
    try:
        lock.fs.pipe_file(lock.path, token, mode="create")
    except FileExistsError as error:
        raise AtssError(f"{lock.parent}: another run of ATSS is writing here") from error


class ObjectStore:
    gdal_reads_world_files = False  # not through a Python opener

    @contextmanager
    def errors(self, path: Any, doing: str) -> Iterator[None]:
        """Each store has errors of its own, with no base in common."""
        try:
            yield
        except AtssError:
            raise
        except Exception as error:
            raise AtssError(f"{path}: cannot be reached: {error}") from error

    def check_reachable(self, path: Any) -> None:
        if path.drive and not path.protocol.startswith("http"):
            with self.errors(path, "read"):
                self.names_in(path.parent if path.suffix else path)

    def names_in(self, folder: Any) -> list[str]:
        try:
            listed = folder.fs.ls(folder.path, detail=False)
        except FileNotFoundError as error:
            if "bucket does not exist" in str(error):
                raise
            return []
        return [PurePosixPath(name).name for name in listed if name.rstrip("/") != folder.path.rstrip("/")]

    def walk(self, folder: Any) -> Iterator[tuple[tuple[str, ...], list[str], list[str]]]:
        for root, folders, names in folder.fs.walk(folder.path):
            yield PurePosixPath(root).relative_to(folder.path).parts, folders, names

    def files_at(self, folder: Any, name: str) -> dict[str, bool]:
        found = folder.fs.find((folder / name).path)
        return {PurePosixPath(key).relative_to(folder.path).as_posix(): True for key in found if key[-1] != "/"}

    def modified(self, status: os.stat_result) -> int:
        return int(status.st_mtime) * 10**9

    def open(self, path: Any) -> BinaryIO:
        return path.fs.open(path.path, "rb", block_size=READ_AHEAD)

    def for_gdal(self, path: Any) -> dict[str, Any]:
        def opener(name: str, mode: str = "rb") -> BinaryIO:
            if not name.startswith(path.parent.path):  # rasterio tries it on a name of its own
                raise FileNotFoundError(name)
            file: Any = self.open(path.parent / name.removeprefix(path.parent.path).lstrip("/"))
            # Two of fsspec's handles to one file compare equal, and rasterio then crashes on closing the second.
            return io.BufferedReader(file)

        return {"fp": path.path, "opener": opener}

    @contextmanager
    def local_copy(self, path: Any, sidecars: Sequence[str]) -> Iterator[Path]:
        with TemporaryDirectory() as folder:
            for part in map(path.with_suffix, (path.suffix, *sidecars)):
                if part.is_file():
                    Path(folder, part.name).write_bytes(part.read_bytes())
            yield Path(folder, path.name)

    @contextmanager
    def scratch(self, folder: Any) -> Iterator[Path]:
        with TemporaryDirectory() as name:
            yield Path(name)

    def put(self, local: Path, path: Any, replace: bool) -> None:
        _make_folder(path.parent)
        path.fs.put_file(str(local), path.path, mode="overwrite" if replace else "create")

    def remove(self, path: Any) -> None:
        with suppress(FileNotFoundError):
            path.fs.rm_file(path.path)

    def tidy(self, folder: Any, names: Iterable[str]) -> None:
        """Its scratch folders are local, and it has no empty folders."""

    @contextmanager
    def locked(self, folder: Any) -> Iterator[None]:
        """Object storage has no locks, so the holder keeps rewriting a file."""
        lock, token, done = folder / LOCK, uuid.uuid4().hex, threading.Event()

        def renew() -> None:
            while not done.wait(HEARTBEAT):
                with suppress(Exception):  # the run's own writes will say what is wrong
                    lock.fs.pipe_file(lock.path, f"{token} {time.time()}".encode())

        with self.errors(folder, "written"):
            _make_folder(folder)
            _take_lease(lock, token.encode())
        heart = threading.Thread(target=renew, daemon=True)
        heart.start()
        try:
            yield
        finally:
            done.set()
            heart.join()
            with suppress(Exception):
                self.remove(lock)

    def each(self, action: Callable[[str], Any], names: Iterable[str]) -> list[Any]:
        with ThreadPoolExecutor(REQUESTS) as threads:
            return list(threads.map(action, names))
