"""ATSS removes or replaces only what it wrote and nobody has changed since, and never an input.

A folder lists its files with their checksums. A lone file carries its own. Every command writes through this module.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from atss.errors import AtssError
from atss.storage.files import require_utf8, write_whole
from atss.storage.kinds import WORK, OutputKind
from atss.storage.ownership.checksums import Checksums, checksum, journal_name, lists_among, write_checksums
from atss.storage.ownership.holdings import Holdings
from atss.storage.ownership.seal import is_sealed, sealed
from atss.storage.stores import store_of

LARGEST_LONE_FILE = 2**28  # bytes; ATSS writes none as large, so a larger one need not be read
PICTURES = (".png", ".jpg", ".jpeg")


def _in_the_way(folder: Path, names: Sequence[str], why: str) -> AtssError:
    more = f", and neither are {len(names) - 1:,} more" if len(names) > 1 else ""
    return AtssError(
        f"{folder / names[0]}: {why}, so it is not ATSS's to replace{more}. "
        "Choose another place to write, or move or delete it yourself."
    )


def check_file(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse to write a lone file at `path`. An input may be a folder or a glob, which must not gain a picture."""
    require_utf8(path)
    target = path.resolve()
    for source in (source.resolve() for source in inputs):
        is_read = source in target.parents or target.match(str(source))
        if source == target or (is_read and target.suffix.lower() in PICTURES):
            raise AtssError(f"{path}: would be read as an input, with {source}. Write it somewhere else.")
    if os.path.lexists(path):
        is_small = path.is_file() and not path.is_symlink() and path.stat().st_size < LARGEST_LONE_FILE
        if not (is_small and is_sealed(path.read_bytes())):
            raise _in_the_way(path.parent, [path.name], "exists already, and is not as ATSS wrote it")


def write_file(path: Path, content: bytes) -> None:
    """Commands call `check_file` first, with their inputs, so as to refuse before they do any work."""
    check_file(path, [])
    write_whole(path, sealed(content))


@dataclass(frozen=True)
class Outbox:
    """The way into an output folder. It holds no handle, so it can travel to workers."""

    folder: Path
    kind: OutputKind
    identity: str

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield an empty local folder. If the block succeeds, its files move to the same paths in the output."""
        store = store_of(self.folder)
        with store.errors(self.folder, "written"), store.scratch(self.folder) as scratch:
            stage = scratch / "files"
            stage.mkdir()
            yield stage
            files = {
                name[len("files/") :]: checksum(scratch / name) for name in store_of(stage).files_at(scratch, "files")
            }
            # The journal first, so that whenever a run is killed, each file that it left is known.
            write_checksums(self.folder / journal_name(self.kind), Checksums(self.identity, files), scratch)
            marks = {name for name in files if name == self.kind.names[0] or name.startswith(WORK)}
            for names in (sorted(files.keys() - marks), sorted(marks)):  # what says "finished" comes last
                self._move_in(stage, names)

    def write(self, files: Mapping[str, bytes]) -> None:
        with self.staged() as folder:
            for name, content in files.items():
                write_whole(folder / name, content)

    def mark_unfinished(self) -> None:
        with store_of(self.folder).errors(self.folder, "written"):
            store_of(self.folder).remove(self.folder / self.kind.names[0])

    def _move_in(self, stage: Path, names: list[str]) -> None:
        store = store_of(self.folder)

        def is_new(name: str) -> bool:
            try:
                store.put(stage / name, self.folder / name, replace=False)
            except FileExistsError:
                return False
            return True

        if not (taken := [name for name, new in zip(names, store.each(is_new, names), strict=True) if not new]):
            return
        lists = [*store.files_at(self.folder, WORK), *{self.kind.checksums} & set(store.names_in(self.folder))]
        own = [one.files for _, one in lists_among(self.folder, self.kind, lists) if one.identity == self.identity]

        def replace(name: str) -> None:
            path = self.folder / name
            if path.is_symlink() or checksum(path) not in (files.get(name) for files in own):
                raise _in_the_way(self.folder, [name], "is not as ATSS wrote it")
            store.put(stage / name, path, replace=True)

        store.each(replace, taken)


@dataclass(frozen=True)
class Claim:
    """A run's wish for a folder. The same `identity` again resumes; with `afresh` it starts again, unasked."""

    folder: Path
    kind: OutputKind
    identity: str
    inputs: Sequence[Path]
    overwrite: bool
    afresh: bool = False

    def resumes(self, found: Holdings) -> bool:
        return found.identities == {self.identity} and not (self.overwrite or self.afresh)

    def check(self) -> Holdings:
        """Refuse early, before any long work. It writes nothing, and reads only lists."""
        require_utf8(self.folder)
        self._check_inputs()
        found = Holdings(self.folder, self.kind)
        # Left in place, a stray image or label file would be trained on as part of the new output.
        if in_the_way := found.links or ([] if self.resumes(found) else found.foreign()):
            raise _in_the_way(self.folder, in_the_way, "is not as ATSS wrote it")
        if not self.overwrite and found.identities != {self.identity} and (found.identities or found.others):
            what = self.kind.hint if found.identities else "other files"
            then = "replace it" if found.identities else "write beside them"
            raise AtssError(f"{self.folder}: holds {what}. Choose an empty folder, or add --overwrite to {then}.")
        return found

    def _check_inputs(self) -> None:
        top = self.folder.resolve()
        own = {top / name for name in self.kind.names}
        for path in (path.resolve() for path in self.inputs):
            if path == top or path in own or not own.isdisjoint(path.parents):
                raise AtssError(
                    f"{self.folder}: would write over or into {path}, which is an input. Choose another folder."
                )

    @contextmanager
    def held(self) -> Iterator[tuple[Outbox, Holdings]]:
        """Hold the folder for one run. Yields the way in, and what is there from an earlier start of this run."""
        store = store_of(self.folder)
        self.check()
        with store.locked(self.folder):
            found = self.check()  # another run may have finished meanwhile
            if changed := found.changed():
                raise _in_the_way(self.folder, changed, "has changed since ATSS wrote it")
            if not self.resumes(found):
                with store.errors(self.folder, "written"):
                    found = self._clear(found)
            yield Outbox(self.folder, self.kind, self.identity), found
            with store.errors(self.folder, "written"):
                self._close()

    def _remove(self, names: Iterable[str]) -> None:
        store = store_of(self.folder)
        store.each(lambda name: store.remove(self.folder / name), names)

    def _write_list(self, listed: Checksums) -> None:
        with store_of(self.folder).scratch(self.folder) as scratch:
            write_checksums(self.folder / self.kind.checksums, listed, scratch)

    def _clear(self, found: Holdings) -> Holdings:
        if found.earlier:  # its records are about to go, and a killed run must still know the rest
            identity, names = found.earlier
            self._write_list(Checksums(identity, {name: checksum(self.folder / name) for name in names}))
            found = Holdings(self.folder, self.kind)
        own = found.written.keys() & found.files.keys()
        self._remove(own & {self.kind.names[0]})  # first, so that a kill leaves nothing that looks finished
        self._remove(own)
        self._remove(found.lists)
        store_of(self.folder).tidy(self.folder, self.kind.names)
        return Holdings(self.folder, self.kind)

    def _close(self) -> None:
        """Fold the journal into one list, and drop what only the unfinished run needed."""
        found = Holdings(self.folder, self.kind)
        if journal := found.lists.keys() - {self.kind.checksums}:
            files = {}
            for name, known in found.written.items():
                if name in found.files and not name.startswith(WORK):
                    now = checksum(self.folder / name) if len(known) > 1 else None
                    files[name] = now if now in known and now else min(known)
            if self.kind.checksums in found.foreign():
                raise _in_the_way(self.folder, [self.kind.checksums], "is not as ATSS wrote it")
            self._write_list(Checksums(self.identity, files))
            self._remove(name for name in found.written if name.startswith(WORK))
            self._remove(journal)
        store_of(self.folder).tidy(self.folder, [WORK])
