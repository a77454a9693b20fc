"""What differs between a disk and object storage. Nothing outside this package asks which one a path is in."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO, Protocol
from urllib.parse import urlsplit

from atss.errors import AtssError
from atss.storage.disk import Disk
from atss.storage.object_store import ObjectStore

StrPath = str | os.PathLike[str]


class Store(Protocol):
    """Every method takes its paths literally, never as patterns."""

    gdal_reads_world_files: bool

    def errors(self, path: Path, doing: str) -> AbstractContextManager[None]:
        """Turn the store's own errors into one that names `path`."""

    def check_reachable(self, path: Path) -> None: ...

    def names_in(self, folder: Path) -> list[str]:
        """Nothing, if there is no such folder."""

    def walk(self, folder: Path) -> Iterator[tuple[tuple[str, ...], list[str], list[str]]]:
        """As `os.walk`, through links, with each folder as its parts below `folder`."""

    def files_at(self, folder: Path, name: str) -> dict[str, bool]:
        """Each file at or below `name`, by its path from `folder`, and whether it is a plain file and no link."""

    def modified(self, status: os.stat_result) -> int:
        """In nanoseconds."""

    def open(self, path: Path) -> BinaryIO: ...

    def for_gdal(self, path: Path) -> dict[str, Any]:
        """The arguments with which rasterio opens it."""

    def local_copy(self, path: Path, sidecars: Sequence[str]) -> AbstractContextManager[Path]:
        """For libraries that need a real file. `sidecars` are the suffixes of files that go with it."""

    def scratch(self, folder: Path) -> AbstractContextManager[Path]:
        """A temporary local folder from which files move cheaply into `folder`."""

    def put(self, local: Path, path: Path, replace: bool) -> None:
        """Move a file in, whole. Unless `replace`, one that is there already raises FileExistsError."""

    def remove(self, path: Path) -> None:
        """One file."""

    def tidy(self, folder: Path, names: Iterable[str]) -> None:
        """Remove the scratch folders of killed runs, and empty folders at or below `names`."""

    def locked(self, folder: Path) -> AbstractContextManager[None]:
        """Keep a second run out of `folder`."""

    def each(self, action: Callable[[str], Any], names: Iterable[str]) -> list[Any]:
        """Side by side, where that is quicker."""


def store_of(path: Path) -> Store:
    return Disk() if isinstance(path, Path) else ObjectStore()


def is_url(given: object) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]+://", str(given)))


def path_or_url(given: Any) -> Path:
    """A URL becomes an object with the methods of a path."""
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
