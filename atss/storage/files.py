"""Reading files, knowing them by their content, and writing the cache's."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

import orjson

from atss.errors import AtssError
from atss.storage.disk import partial_name
from atss.storage.stores import is_url, store_of

FINGERPRINT_PIECE, MOST_HASHED = 2**14, 2**22


def require_utf8(path: Path) -> None:
    """GDAL cannot open such a name, and JSON cannot record it."""
    try:
        str(path).encode()
    except UnicodeEncodeError as error:
        shown = os.fsencode(path).decode(errors="backslashreplace")
        raise AtssError(f"{shown}: the name is not UTF-8. Rename it.") from error


def write_whole(path: Path, content: bytes) -> None:
    """A local file that appears whole or not at all. What the user can see is written by `ownership` instead."""
    partial = path.with_name(partial_name())
    with store_of(path).errors(path, "written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # orjson takes only contiguous arrays
        return value.tolist()
    return list(value) if isinstance(value, tuple) else str(value)


def to_json(value: Any, *, indent: bool = False) -> bytes:
    return orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY | indent * orjson.OPT_INDENT_2)


def write_json(path: Path, value: Any) -> None:
    write_whole(path, to_json(value, indent=True) + b"\n")


def read_text(path: Path) -> str:
    require_utf8(path)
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


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:24]


def safe_name(text: str) -> str:
    """`text` as one short path component that cannot leave its folder."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:48] or "_"


def cache_folder(purpose: str) -> Path:
    import platformdirs

    return Path(os.environ.get("ATSS_CACHE") or platformdirs.user_cache_dir("atss")) / purpose


def stamp(path: Path) -> tuple[str, int, int]:
    """Changes when the file does, and costs no reading."""
    require_utf8(path)
    try:
        status = path.stat()
    except OSError as error:
        raise AtssError(f"{path}: {error.strerror or 'no such file'}") from error
    return path.name, status.st_size, store_of(path).modified(status)


def fingerprint(path: Path) -> str:
    """The same for a copy of a file under any name. It reads three small pieces, however large the file."""
    size, pieces = stamp(path)[1], []
    with store_of(path).open(path) as file:
        for start in (0, size // 2, max(size - FINGERPRINT_PIECE, 0)):
            file.seek(start)
            pieces.append(file.read(FINGERPRINT_PIECE))
    return digest(b"%d" % size, *pieces)


def content_key(path: Path) -> str:
    """For caching what is worked out from a file. A small one is known by all its bytes, wherever it is."""
    if (known := stamp(path))[1] <= MOST_HASHED and not is_url(path):
        return digest(path.read_bytes())
    return digest(to_json(known), fingerprint(path).encode())
