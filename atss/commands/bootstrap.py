"""`atss bootstrap`: generate, train and find the real aircraft, and again until they settle."""

import logging
import shutil
import time
from pathlib import Path
from typing import Any

from atss.commands.generate import generate
from atss.commands.train.rounds import Rounds
from atss.finding import label_file
from atss.labels.label import LabelledImage
from atss.manifest import ManifestSource, load_manifest
from atss.models.card import CARD, WEIGHTS
from atss.options import BOOTSTRAP_MINUTES
from atss.pipeline.job.load import Job, load_job
from atss.reports import found_page
from atss.reports.page import report_files
from atss.storage.files import cache_folder, digest, read_json, to_json
from atss.storage.kinds import BOOTSTRAP, DATASET, MODEL, REPORT, WORK
from atss.storage.ownership import Claim
from atss.storage.ownership.holdings import Holdings
from atss.storage.ownership.seal import sealed
from atss.storage.stores import StrPath
from atss.workers import Workers

KIND = "atss-bootstrap"

log = logging.getLogger(__name__)


def _verdict(job: Job, rounds: Rounds) -> str:
    if not any(scene.rest == "auto" for scene in job.scenes):
        return "No scene has `labels: auto`, so the detector was trained on the labels given, and nothing was sought."
    last, count = rounds.record["rounds"][-1], len(rounds.record["rounds"]) - 1
    found = f"Found {last['found']:,} aircraft in {len(job.scenes):,} scenes, and {last['doubtful']:,} doubtful ones."
    if rounds.is_settled:
        return f"{found} They settled in round {count}."
    return f"{found} Round {count} still changed {last['changed']:,}: correct the least sure, or allow more --minutes."


def _results(job: Job, rounds: Rounds, folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    found = found_page.least_sure_first(job.scenes)
    worth = found_page.worth_labelling(found)
    record = {
        "verdict": _verdict(job, rounds),
        "settled": rounds.is_settled,
        "rounds": rounds.record["rounds"],
        "worth_labelling": [one.as_record() for one in worth],
    }
    shown = {"worth": found_page.cards(worth), "cards": found_page.cards(found), "total": len(found)}
    record, files = report_files(KIND, record, **shown)
    images = [
        LabelledImage(one.raster.path, *one.raster.extent[2:], one.labels + one.doubtful, one.gsd, scene=one.raster)
        for one in job.scenes
    ]
    for path in (folder / "found.json", folder / "found.gpkg"):
        if reason := label_file.why_not(path.suffix, [scene.raster for scene in job.scenes]):
            log.warning("There is no %s: %s", path.name, reason)
        else:
            files[path.name] = sealed(label_file.found_file(images, job.categories, path))
    return record, files


def bootstrap(
    manifest: ManifestSource,
    out: StrPath,
    *,
    minutes: float = BOOTSTRAP_MINUTES,
    workers: int | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write dataset/, detector/, found.json, found.gpkg and index.html to the folder `out`, or resume that.

    Returns what report.json holds. There is always one round, even if that takes longer than `minutes`.
    """
    started, folder, manifest = time.monotonic(), Path(out).absolute(), load_manifest(manifest)
    with Workers(workers) as pool:
        first = load_job(manifest, device, pool)
    claim = Claim(folder, BOOTSTRAP, first.identity, first.inputs, overwrite)
    there = claim.check()
    if claim.resumes(there) and there.is_whole(REPORT) and _are_whole(folder):
        log.info("%s is finished already", folder)
        return read_json(folder / REPORT)
    model = Claim(folder / "detector", MODEL, first.identity, first.inputs, True)
    for part in (model, Claim(folder / "dataset", DATASET, first.identity, first.inputs, True)):
        part.check()  # now, and not after all the training
    scratch = cache_folder("bootstrap") / digest(to_json([first.identity, folder]))
    with claim.held() as (outbox, _):
        if not claim.resumes(there):
            shutil.rmtree(scratch, ignore_errors=True)
        outbox.write({f"{WORK}/begun": b""})
        rounds = Rounds(manifest, scratch, minutes, started, workers=workers, device=device)
        last = scratch / f"detector-{rounds.run(first)}"
        with model.held() as (models, _):
            models.write({name: (last / name).read_bytes() for name in (CARD, WEIGHTS, "samples.png", "losses.png")})
        final = manifest.model_copy(update={"detector": model.folder})
        summary = generate(final, folder / "dataset", workers=workers, device=device, overwrite=True)
        for key, missing, reason in summary.shortfalls:
            log.warning("Shortfall: %s: %d not placed: %s", key, missing, reason)
        record, files = _results(load_job(final, device), rounds, folder)
        outbox.write(files)
    shutil.rmtree(scratch)
    return record


def _are_whole(folder: Path) -> bool:
    parts = ((Holdings(folder / name, kind), kind) for name, kind in (("dataset", DATASET), ("detector", MODEL)))
    return all(found.is_whole(kind.names[0]) and not found.missing() for found, kind in parts)
