"""Files that appear whole or not at all, and folders that are never taken over by accident."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from atss.errors import AtssError
from atss.storage import remote

PARTIAL_PREFIX = ".partial-"
# What marks a folder as a finished dataset, an unfinished one, a model or a report.
RUN, WORK, TRAINING, REPORT = "run.json", ".unfinished", "training.json", "report.json"
OUTPUT_MARKERS = {RUN, WORK, TRAINING, REPORT}
StrPath = str | os.PathLike[str]


def remove(path: Any) -> None:
    if remote.is_remote(path):
        with suppress(FileNotFoundError):
            path.fs.rm(path.path, recursive=True)
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a local name to write a file or folder under; it becomes `path` only if the block succeeds."""
    name = f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}{path.suffix}"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if remote.is_remote(path):
            with TemporaryDirectory() as folder:
                yield Path(folder, name)
                remote.upload(Path(folder, name), path, name)
            return
        partial = path.with_name(name)
        try:
            yield partial
            if partial.is_dir():
                remove(path)
            partial.replace(path)
        finally:
            remove(partial)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    with remote.reaching(path):
        try:
            yield
        except OSError as error:
            raise AtssError(f"{path}: cannot be written: {error.strerror or error}") from error


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def to_json(value: Any, *, indent: bool = False) -> bytes:
    return orjson.dumps(value, default=str, option=orjson.OPT_SERIALIZE_NUMPY | indent * orjson.OPT_INDENT_2)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, to_json(value, indent=True) + b"\n")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise AtssError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise AtssError(f"{path}: not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def read_json(path: Path) -> Any:
    try:
        return orjson.loads(read_text(path))
    except orjson.JSONDecodeError as error:
        raise AtssError(f"{path}: not valid JSON: {error}") from error


def check_format(record: Any, kind: str, newest: int, path: Path) -> None:
    """Refuse a stored record of another kind, or from a later release."""
    if not isinstance(record, dict) or record.get("format") != kind:
        raise AtssError(f"{path}: not in the format '{kind}'")
    if record.get("format_version") not in range(1, newest + 1):
        raise AtssError(f"{path}: format version {record.get('format_version')} needs a newer ATSS")


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:24]


def safe_name(text: str) -> str:
    """`text` as one short path component that cannot leave its folder."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:48] or "_"


def contents(folder: Path) -> list[Path]:
    """What a folder holds, leaving out what file browsers and interrupted writes leave behind."""
    if folder.exists() and not folder.is_dir():
        raise AtssError(f"{folder}: is a file, and a folder is needed")
    litter = (".DS_Store", "Thumbs.db", ".lock")
    return [p for p in sorted(folder.glob("*")) if p.name not in litter and not p.name.startswith(PARTIAL_PREFIX)]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep a second run out of `folder`. The system frees the lock if this process dies."""
    from filelock import FileLock, Timeout

    contents(folder)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    if remote.is_remote(folder):
        with remote.leased(folder / ".lock"):
            yield
        return
    lock = FileLock(folder / ".lock", blocking=False)
    with writing(folder):
        try:
            lock.acquire()
        except Timeout as error:
            raise AtssError(f"{folder}: another run of ATSS is writing here") from error
    try:
        yield
    finally:
        lock.release()


def cache_folder(purpose: str) -> Path:
    import platformdirs

    return Path(os.environ.get("ATSS_CACHE") or platformdirs.user_cache_dir("atss")) / purpose


def stamp(path: Path) -> tuple[str, int, int]:
    """Changes when the file does, and costs no reading."""
    try:
        status = path.stat()
    except OSError as error:
        raise AtssError(f"{path}: {error.strerror or 'no such file'}") from error
    return path.name, status.st_size, int(status.st_mtime) if remote.is_remote(path) else status.st_mtime_ns


def files_in(folder: Any) -> list[Path]:
    """Every file below a folder, but for hidden ones and those in a subfolder that ATSS wrote.

    Read back as scenes, its own tiles would be backgrounds full of unlabelled aircraft.
    """
    found = []
    top = folder.path if remote.is_remote(folder) else folder
    walk = folder.fs.walk(top) if remote.is_remote(folder) else os.walk(top, followlinks=True)
    for root, folders, names in walk:
        below = Path(root).relative_to(top).parts
        if below and OUTPUT_MARKERS & {*folders, *names}:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name[0] != "."]
        found += [folder.joinpath(*below, name) for name in names if name and name[0] != "."]
    return sorted(found)


def stamps(path: Path) -> list[tuple[str, int, int]]:
    return list(map(stamp, files_in(path))) if path.is_dir() else [stamp(path)]


def fingerprint(path: Path) -> str:
    """The same for a copy of a file under any name. It reads three small pieces, however large the file."""
    size, pieces = stamp(path)[1], []
    with remote.open_binary(path) as file:
        for start in (0, size // 2, max(size - 2**14, 0)):
            file.seek(start)
            pieces.append(file.read(2**14))
    return digest(b"%d" % size, *pieces)
