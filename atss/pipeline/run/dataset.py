"""One run of a manifest: plan, render, compose and export, going on from whatever is already committed."""

import logging
from dataclasses import replace
from pathlib import Path

from atss.labels.dataset import read_run
from atss.manifest import Manifest
from atss.pipeline.job.load import Job, load_job
from atss.pipeline.output.record import Summary
from atss.pipeline.plan.build import make_plan
from atss.pipeline.run.stages import estimate_bytes, finish, survey, write_tiles
from atss.storage.kinds import DATASET, RUN
from atss.storage.ownership import Claim
from atss.storage.ownership.holdings import Holdings
from atss.workers import FEW_PIXELS, Workers

log = logging.getLogger(__name__)


def make_dataset(
    manifest: Manifest, folder: Path, pool: Workers, device: str, overwrite: bool, dry_run: bool
) -> Summary:
    job = load_job(manifest, "auto" if pool.is_cluster else device, pool)  # a cluster's device may not be here
    claim = Claim(folder, DATASET, job.identity, job.inputs, overwrite)
    found = claim.check()
    if claim.resumes(found) and _is_whole(found) and not dry_run:
        with claim.held():
            log.info("%s is finished already", folder)
            return Summary.from_record(read_run(folder))
    if not pool.is_cluster:
        _check_device(job, device)
    if pool.is_cluster or sum(scene.raster.width * scene.raster.height for scene in job.scenes) >= FEW_PIXELS:
        pool.start()
    plan = make_plan(job, survey(job, pool), manifest.seed, pool)
    if dry_run:
        return replace(Summary.of(plan), estimated_bytes=estimate_bytes(plan, device))
    with claim.held() as (outbox, found):
        if RUN in found.written and RUN in found.files:
            log.info("%d of the files in %s are missing, so it is made again", len(found.missing()), folder)
            outbox.mark_unfinished()
        commits = write_tiles(plan, pool, outbox, found.committed(), device)
        job.check_unchanged()
        finish(plan, commits, outbox, pool)
    return Summary.of(plan)


def _is_whole(found: Holdings) -> bool:
    return RUN in found.written and not found.missing()


def _check_device(job: Job, device: str) -> None:
    if device != "auto" and (job.manifest.refiner or any(fleet.source.picture_side for fleet in job.fleets)):
        from atss.models.device import choose_device

        choose_device(device)
