"""`atss generate`: plan, render, compose and export, going on from whatever is already committed."""

import logging
import os
from dataclasses import replace

from atss.labels.dataset import read_run
from atss.manifest import Manifest, ManifestSource, load_manifest
from atss.pipeline.job.load import Job, load_job
from atss.pipeline.output.record import Summary
from atss.pipeline.plan.build import make_plan
from atss.pipeline.run.stages import estimate_bytes, finish, survey, write_tiles
from atss.storage.kinds import DATASET, RUN
from atss.storage.ownership import Claim
from atss.storage.ownership.holdings import Holdings
from atss.storage.stores import StrPath, path_or_url, store_of
from atss.workers import Workers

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
    store_of(folder).check_reachable(folder)
    with Workers(workers, scheduler) as pool:
        if workers or _asks_for_much(manifest):
            pool.start()  # so that they load while the inputs are checked
        job = load_job(manifest, "auto" if scheduler else device, pool)  # a cluster's device may not be here
        claim = Claim(folder, DATASET, job.identity, job.inputs, overwrite)
        found = claim.check()
        if claim.resumes(found) and _is_whole(found) and not dry_run:
            with claim.held():
                log.info("%s is finished already", folder)
                return Summary.from_record(read_run(folder))
        if not scheduler:
            _check_device(job, device)
        if scheduler or sum(scene.raster.width * scene.raster.height for scene in job.scenes) >= FEW_PIXELS:
            pool.start()
        plan = make_plan(job, survey(job, pool), manifest.seed, workers or os.cpu_count() or 1)
        if dry_run:
            return replace(Summary.of(plan), estimated_bytes=estimate_bytes(plan, device))
        with claim.held() as (outbox, found):
            if RUN in found.written and RUN in found.files:
                log.info("%d of the files in %s are missing, so it is made again", len(found.missing()), folder)
                outbox.mark_unfinished()
            commits = write_tiles(plan, pool, outbox, found.committed(), device)
            job.check_unchanged()
            finish(plan, commits, outbox)
    return Summary.of(plan)


def _asks_for_much(manifest: Manifest) -> bool:
    pixels = (manifest.output.tiles or 0) * manifest.output.tile**2
    return pixels >= FEW_PIXELS or sum(entry.count for entry in manifest.aircraft) >= FEW_AIRCRAFT


def _is_whole(found: Holdings) -> bool:
    return RUN in found.written and not found.missing()


def _check_device(job: Job, device: str) -> None:
    if device != "auto" and (job.manifest.refiner or any(fleet.source.picture_side for fleet in job.fleets)):
        from atss.models.device import choose_device

        choose_device(device)
