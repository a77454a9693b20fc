"""`atss generate`: plan, render, compose and export, going on from whatever is already committed."""

import logging
import os
from dataclasses import replace

from atss.manifest import ManifestSource, load_manifest
from atss.pipeline.job.load import load_job
from atss.pipeline.output.dataset_folder import check_free, read_run, writing_to
from atss.pipeline.output.record import Summary
from atss.pipeline.plan.build import make_plan
from atss.pipeline.run.stages import estimate_bytes, finish, survey, write_tiles
from atss.pipeline.run.workers import Workers
from atss.storage.files import RUN, StrPath
from atss.storage.remote import check_reachable, path_or_url

FEW_PIXELS, FEW_AIRCRAFT = 150 * 512**2, 1500  # are done before more processes could start

log = logging.getLogger(__name__)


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
    check_reachable(folder)
    tiled = (manifest.output.tiles or 0) * manifest.output.tile**2
    with Workers(workers, scheduler) as pool:
        if tiled >= FEW_PIXELS or sum(entry.count for entry in manifest.aircraft) >= FEW_AIRCRAFT or workers:
            pool.start()  # so that they load while the inputs are checked
        job = load_job(manifest)
        check_free(folder, job.identity, job.inputs, overwrite)
        if (
            device != "auto"
            and not scheduler
            and (manifest.refiner or any(fleet.source.picture_side for fleet in job.fleets))
        ):
            from atss.models.device import choose_device

            choose_device(device)
        if (folder / RUN).is_file() and not (overwrite or dry_run):
            with writing_to(folder, job.identity, job.inputs, overwrite):
                log.info("%s is finished already", folder)
                return Summary.from_record(read_run(folder))
        if scheduler or sum(scene.raster.width * scene.raster.height for scene in job.scenes) >= FEW_PIXELS:
            pool.start()
        plan = make_plan(job, survey(job, pool), manifest.seed, workers or os.cpu_count() or 1)
        if dry_run:
            return replace(Summary.of(plan), estimated_bytes=estimate_bytes(plan, device))
        with writing_to(folder, job.identity, job.inputs, overwrite):
            commits = write_tiles(plan, pool, folder, device)
            job.check_unchanged()
            finish(plan, commits, folder)
    return Summary.of(plan)
