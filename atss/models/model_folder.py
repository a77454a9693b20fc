"""The folder that a model is trained in."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from atss.errors import AtssError
from atss.storage.files import TRAINING, contents, locked, read_json, remove, write_json

OWN = (TRAINING, "model.json", "model.safetensors", "checkpoint.safetensors", "chips.zarr", "chips.png", "samples.png",
       "losses.png")  # fmt: skip


@contextmanager
def training_in(folder: Path, identity: str, overwrite: bool) -> Iterator[None]:
    """Hold `folder` for the run that `identity` names: a new one, or one to resume."""
    marker = folder / TRAINING
    if contents(folder) and not overwrite:
        if not marker.is_file():
            raise AtssError(f"{folder}: holds other files. Choose an empty folder, or add --overwrite.")
        if read_json(marker) != {"identity": identity}:
            raise AtssError(f"{folder}: holds a run on other data or settings. Add --overwrite to replace it.")
    with locked(folder):
        if overwrite:
            for name in OWN:
                remove(folder / name)
        write_json(marker, {"identity": identity})
        try:
            yield
        except AtssError:
            if contents(folder) == [marker]:  # nothing was made, so the corrected command may start here
                marker.unlink()
            raise
