"""The output folder: whose it is, what is finished in it, and what may be replaced."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from atss.errors import AtssError
from atss.storage.files import PARTIAL_PREFIX, RUN, WORK, check_format, contents, locked, read_json, remove, write_json

FORMAT, FORMAT_VERSION = "atss-dataset", 1
OWN = (RUN, "annotations", "images", "labels", "data.yaml", "dota", "voc", "geojson", "preview.png", WORK)


def read_run(folder: Path) -> dict[str, Any]:
    if not (folder / RUN).is_file():
        state = "is unfinished: run the same `atss generate` again" if (folder / WORK).exists() else f"has no {RUN}"
        raise AtssError(f"{folder}: not a dataset: it {state}")
    record = read_json(folder / RUN)
    check_format(record, FORMAT, FORMAT_VERSION, folder / RUN)
    return record


def _holder(folder: Path) -> str | None:
    """The identity of the run whose output this is."""
    for marker in (folder / RUN, folder / WORK / RUN):
        if marker.is_file():
            record = read_json(marker)
            return record.get("identity") if isinstance(record, dict) else None
    return None


def check_free(folder: Path, identity: str, inputs: Sequence[Path], overwrite: bool) -> None:
    held, holder = [path for path in contents(folder) if path.name != WORK or contents(path)], None
    if overwrite:
        own = {(folder / name).resolve() for name in OWN}
        for path in (path.resolve() for path in inputs):
            if own & {path, *path.parents}:
                raise AtssError(f"{folder}: --overwrite would delete {path}, which is an input. Choose another folder.")
    elif held and (holder := _holder(folder)) != identity:
        what = (
            "a dataset from another manifest or release, or from inputs that have changed" if holder else "other files"
        )
        raise AtssError(f"{folder}: holds {what}. Choose an empty folder, or add --overwrite.")


@contextmanager
def writing_to(folder: Path, identity: str, inputs: Sequence[Path], overwrite: bool) -> Iterator[Path]:
    """Hold the folder for one run, and yield the place for its unfinished work."""
    check_free(folder, identity, inputs, overwrite)
    with locked(folder):
        check_free(folder, identity, inputs, overwrite)  # another run may have finished meanwhile
        if overwrite:
            for marker in (
                folder / WORK / RUN,
                folder / RUN,
            ):  # first, so a kill leaves nothing that looks whole
                remove(marker)
            for name in OWN:
                remove(folder / name)
        if not (folder / RUN).is_file():
            write_json(folder / WORK / RUN, {"identity": identity})
        yield folder / WORK
        remove(folder / WORK)
        for pattern in ("", "*/", "*/*/"):
            for litter in list(folder.glob(f"{pattern}{PARTIAL_PREFIX}*")):
                remove(litter)
