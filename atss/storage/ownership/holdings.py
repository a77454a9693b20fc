"""What an output folder holds now, and how much of that ATSS wrote."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from atss.storage import format1
from atss.storage.disk import PARTIAL
from atss.storage.kinds import LOCK, WORK, OutputKind
from atss.storage.ownership.checksums import Checksums, checksum, lists_among
from atss.storage.stores import store_of

# What file browsers, GIS tools and Ultralytics leave beside files. It is never removed, and is in nobody's way.
LITTER_NAMES = (".DS_Store", "Thumbs.db", "desktop.ini", ".lock", LOCK)
LITTER_ENDINGS = (".aux.xml", ".cache")


def is_litter(path: str) -> bool:
    name = path.rpartition("/")[2]
    return (
        name in LITTER_NAMES or name.endswith(LITTER_ENDINGS) or name.startswith("._") or bool(PARTIAL.fullmatch(name))
    )


class Holdings:
    def __init__(self, folder: Path, kind: OutputKind) -> None:
        self.folder = folder
        store = store_of(folder)
        with store.errors(folder, "read"):
            names = store.names_in(folder)
            reserved = (*kind.names, WORK, kind.checksums)
            self.others = [name for name in names if name not in reserved and not is_litter(name)]
            self.files: dict[str, bool] = {}  # under the kind's names, and whether each is a plain file
            for name in reserved:
                self.files.update(store.files_at(folder, name) if name in names else {})
        plain = [name for name, is_plain in self.files.items() if is_plain]
        self.lists = dict(lists_among(folder, kind, plain))
        # A folder of format 1 gets a list when a run takes it over.
        self.earlier = None if self.lists else format1.own_files(folder, kind, set(plain))

    @cached_property
    def written(self) -> dict[str, set[str]]:
        """Each path that ATSS wrote, with every checksum that it has had."""
        found = defaultdict(set)
        for listed in self.lists.values():
            for name, one in listed.files.items():
                found[name].add(one)
        return dict(found)

    @property
    def identities(self) -> set[str]:
        return {self.earlier[0]} if self.earlier else {listed.identity for listed in self.lists.values()}

    def foreign(self) -> list[str]:
        """Files under the kind's names that ATSS did not write."""
        own = {*self.written, *self.lists, *(self.earlier[1] if self.earlier else ())}
        found = (name for name in self.files if name not in own and not is_litter(name))
        return sorted(name for name in found if not name.startswith(f"{WORK}/"))  # nothing reads strays there

    @cached_property
    def links(self) -> list[str]:
        return sorted(name for name, is_plain in self.files.items() if not is_plain and not is_litter(name))

    def changed(self) -> list[str]:
        """Files that ATSS wrote and that now hold something else. This reads them all."""
        there = [name for name in self.written if name in self.files]
        found = store_of(self.folder).each(self._checksum, there)
        return sorted(name for name, one in zip(there, found, strict=True) if one not in self.written[name])

    def _checksum(self, name: str) -> str | None:
        path = self.folder / name
        return checksum(path) if self.files[name] or path.is_file() else None

    def missing(self) -> list[str]:
        unlisted = (name for name in self.written if name not in self.files and not name.startswith(WORK))
        return sorted(name for name in unlisted if not self.links or not (self.folder / name).is_file())

    def is_whole(self, name: str) -> bool:
        """Whether ATSS wrote a file or folder of this name, and all of it is still there."""
        parts = {path for path in self.written if path.partition("/")[0] == name}
        return bool(parts) and parts <= self.files.keys()

    def committed(self) -> set[str]:
        """Files that are there together with all that were written in one go with them."""
        whole: list[Checksums] = [listed for listed in self.lists.values() if listed.files.keys() <= self.files.keys()]
        return {name for listed in whole for name in listed.files}
