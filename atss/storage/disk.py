"""A local disk, as a `Store`."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from atss.errors import AtssError
from atss.storage.kinds import LOCK

PARTIAL = re.compile(r"\.partial-[0-9a-f]{12}(\.\w+)?")


def partial_name(suffix: str = "") -> str:
    return f".partial-{uuid.uuid4().hex[:12]}{suffix}"


class Disk:
    gdal_reads_world_files = True

    @contextmanager
    def errors(self, path: Path, doing: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise AtssError(f"{path}: cannot be {doing}: {error.strerror or error}") from error

    def check_reachable(self, path: Path) -> None:
        """A disk always is."""

    def names_in(self, folder: Path) -> list[str]:
        if folder.exists() and not folder.is_dir():
            raise AtssError(f"{folder}: is a file, and a folder is needed")
        return [path.name for path in folder.iterdir()] if folder.exists() else []

    def walk(self, folder: Path) -> Iterator[tuple[tuple[str, ...], list[str], list[str]]]:
        for root, folders, names in os.walk(folder, followlinks=True):
            yield Path(root).relative_to(folder).parts, folders, names

    def files_at(self, folder: Path, name: str) -> dict[str, bool]:
        path = folder / name
        if path.is_symlink() or not path.is_dir():
            return {name: path.is_file() and not path.is_symlink()} if os.path.lexists(path) else {}
        found = {}
        for entry in os.scandir(path):
            if entry.is_dir(follow_symlinks=False):
                found.update(self.files_at(folder, f"{name}/{entry.name}"))
            else:
                found[f"{name}/{entry.name}"] = entry.is_file(follow_symlinks=False)
        return found

    def modified(self, status: os.stat_result) -> int:
        return status.st_mtime_ns

    def open(self, path: Path) -> BinaryIO:
        return path.open("rb")

    def for_gdal(self, path: Path) -> dict[str, Any]:
        return {"fp": path}

    @contextmanager
    def local_copy(self, path: Path, sidecars: Sequence[str]) -> Iterator[Path]:
        yield path

    @contextmanager
    def scratch(self, folder: Path) -> Iterator[Path]:
        path = folder / partial_name()
        path.mkdir(parents=True)
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def put(self, local: Path, path: Path, replace: bool) -> None:
        if not replace and os.path.lexists(path):
            raise FileExistsError(path)
        try:
            local.replace(path)
        except FileNotFoundError:  # the first file in its folder
            path.parent.mkdir(parents=True, exist_ok=True)
            local.replace(path)

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def tidy(self, folder: Path, names: Iterable[str]) -> None:
        for name in filter(PARTIAL.fullmatch, self.names_in(folder)):
            shutil.rmtree(folder / name, ignore_errors=True)
        for name in names:
            if not (folder / name).is_symlink():
                for root, _, _ in os.walk(folder / name, topdown=False):
                    with suppress(OSError):  # it is not empty
                        Path(root).rmdir()

    @contextmanager
    def locked(self, folder: Path) -> Iterator[None]:
        """The system frees the lock if this process dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(folder / LOCK, blocking=False)
        with self.errors(folder, "written"):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout as error:
                raise AtssError(f"{folder}: another run of ATSS is writing here") from error
        try:
            yield
        finally:
            lock.release()

    def each(self, action: Callable[[str], Any], names: Iterable[str]) -> list[Any]:
        return list(map(action, names))
