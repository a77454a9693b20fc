"""Lists of the files that ATSS wrote, in the form that `sha256sum --check` reads.

A finished folder has one list. An unfinished one has a journal of many, each written before its files are.
"""

import hashlib
import re
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from atss.errors import AtssError
from atss.storage.kinds import WORK, OutputKind
from atss.storage.ownership.seal import is_sealed, sealed
from atss.storage.stores import store_of

FORMAT_VERSION = 1
HEADER = re.compile(r"# atss-checksums (\d+) (\S+)")


class Checksums(NamedTuple):
    identity: str  # of the run that wrote them
    files: dict[str, str]  # by path within the folder


def checksum(path: Path) -> str:
    found = hashlib.sha256()
    store = store_of(path)
    with store.errors(path, "read"), store.open(path) as file:
        while piece := file.read(2**20):
            found.update(piece)
    return found.hexdigest()


def journal_name(kind: OutputKind) -> str:
    return f"{WORK}/{kind.noun}-{uuid.uuid4().hex}.sha256"


def write_checksums(path: Path, listed: Checksums, scratch: Path) -> None:
    lines = [f"# atss-checksums {FORMAT_VERSION} {listed.identity}\n"]
    lines += [f"{found}  {name}\n" for name, found in sorted(listed.files.items())]
    local = scratch / ".checksums"
    local.write_bytes(sealed("".join(lines).encode()))
    store_of(path).put(local, path, replace=True)


def read_checksums(path: Path) -> Checksums | None:
    """None for a file that is not ATSS's, or has been edited."""
    with store_of(path).errors(path, "read"):
        content = path.read_bytes()
    lines = content.decode().split("\n")[:-2] if is_sealed(content) else []
    if not lines or not (header := HEADER.fullmatch(lines[0])):
        return None
    if int(header[1]) > FORMAT_VERSION:
        raise AtssError(f"{path}: format version {header[1]} needs a newer ATSS")
    return Checksums(header[2], {name: found for found, name in (line.split("  ", 1) for line in lines[1:])})


def lists_among(folder: Path, kind: OutputKind, names: Iterable[str]) -> Iterator[tuple[str, Checksums]]:
    """The finished list and the journal's, among some files of `folder`."""
    wanted = [
        name for name in names if name == kind.checksums or re.fullmatch(rf"{WORK}/{kind.noun}-\w+\.sha256", name)
    ]
    for name, listed in zip(
        wanted, store_of(folder).each(lambda name: read_checksums(folder / name), wanted), strict=True
    ):
        if listed:
            yield name, listed
