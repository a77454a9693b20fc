"""The user's files in a folder, without ATSS's own output."""

from pathlib import Path

from atss.storage import format1
from atss.storage.files import stamp
from atss.storage.kinds import KINDS, WORK
from atss.storage.stores import store_of


def _written_by_atss(folder: Path, names: list[str]) -> set[str]:
    kinds = (kind for kind in KINDS if WORK in names or kind.checksums in names or format1.holds(folder, kind, names))
    return {name for kind in kinds for name in kind.names}


def files_in(folder: Path) -> list[Path]:
    """Every file below a folder, but for hidden ones and ATSS's output in a subfolder.

    Read back as scenes, its own tiles would be backgrounds full of unlabelled aircraft.
    """
    found = []
    for below, folders, names in store_of(folder).walk(folder):
        here = folder.joinpath(*below)
        own = _written_by_atss(here, folders + names) if below else set()
        folders[:] = [name for name in folders if name[0] != "." and name not in own]
        found += [here / name for name in names if name and name[0] != "." and name not in own]
    return sorted(found)


def stamps(path: Path) -> list[tuple[str, int, int]]:
    return list(map(stamp, files_in(path))) if path.is_dir() else [stamp(path)]
