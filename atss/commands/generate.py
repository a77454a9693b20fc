"""`atss generate`: a manifest's dataset."""

from typing import TYPE_CHECKING

from atss.manifest import Manifest, ManifestSource, load_manifest
from atss.storage.stores import StrPath, path_or_url, store_of
from atss.workers import FEW_PIXELS, Workers

if TYPE_CHECKING:
    from atss.pipeline.output.record import Summary

FEW_AIRCRAFT = 1500  # are done before more processes could start


def generate(
    manifest: ManifestSource,
    out: StrPath,
    *,
    workers: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
) -> Summary:
    """Write the manifest's dataset to the folder or URL `out`, or resume it.

    Aircraft that found no room are in the result's `shortfalls`; the dataset is written without them.
    """
    folder, manifest = path_or_url(out).absolute(), load_manifest(manifest)
    store_of(folder).check_reachable(folder)
    with Workers(workers, scheduler) as pool:
        if workers or _asks_for_much(manifest):
            pool.start()  # so that they load while this process does, and while the inputs are checked
        from atss.pipeline.run.dataset import make_dataset

        return make_dataset(manifest, folder, pool, device, overwrite, dry_run)


def _asks_for_much(manifest: Manifest) -> bool:
    pixels = (manifest.output.tiles or 0) * manifest.output.tile**2
    return pixels >= FEW_PIXELS or sum(entry.count for entry in manifest.aircraft) >= FEW_AIRCRAFT
