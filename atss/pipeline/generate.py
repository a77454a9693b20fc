"""`atss generate`: plan, render, compose and export, going on from whatever is already committed."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from atss.files import RUN, StrPath, write_json
from atss.labels import coco
from atss.labels.read import split_file
from atss.manifest import ManifestSource, load_manifest
from atss.pipeline import preview, write
from atss.pipeline.export import write_formats
from atss.pipeline.folder import check_free, read_run, writing_to
from atss.pipeline.images import write_cog
from atss.pipeline.job import load_job
from atss.pipeline.plan import Plan, make_plan, survey
from atss.pipeline.render import render_batches
from atss.pipeline.shards import make_shard, shard_ranges
from atss.pipeline.summary import Summary, run_record
from atss.pipeline.workers import Workers

FEW_TILES = 150  # are done before more processes could start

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
    """Write the manifest's dataset to the folder `out`, or resume it.

    Aircraft that found no room are in the result's `shortfalls`; the dataset is written without them.
    """
    folder, job = Path(out).absolute(), load_job(load_manifest(manifest))
    check_free(folder, job.identity, job.inputs, overwrite)
    if device != "auto" and not scheduler and (job.manifest.refiner or any(f.source_name == "gan" for f in job.fleets)):
        from atss.models.device import choose_device

        choose_device(device)
    if (folder / RUN).is_file() and not (overwrite or dry_run):
        with writing_to(folder, job.identity, job.inputs, overwrite):
            log.info("%s is finished already", folder)
            return Summary.from_record(read_run(folder))
    output = job.manifest.output
    pixels = (
        output.tiles * output.tile**2 if output.tiles else sum(s.raster.width * s.raster.height for s in job.scenes)
    )
    if workers is None and pixels < FEW_TILES * 512**2 and sum(entry.count for entry in job.manifest.aircraft) < 1500:
        workers = 1
    with Workers(workers, scheduler) as pool:
        plan = make_plan(job, survey(job, pool), job.manifest.seed)
        if dry_run:
            return replace(Summary.of(plan), estimated_bytes=_estimate_bytes(plan, device))
        with writing_to(folder, job.identity, job.inputs, overwrite) as work:
            commits = _make_tiles(plan, pool, folder, work, device)
            _finish(plan, commits, folder, work)
    return Summary.of(plan)


def _prepare(plan: Plan, folder: Path, work: Path) -> None:
    for path in (work / "pieces", *(folder / "images" / split for split in Summary.of(plan).images)):
        path.mkdir(parents=True, exist_ok=True)


def _make_tiles(plan: Plan, pool: Workers, folder: Path, work: Path, device: str) -> list[Path]:
    _prepare(plan, folder, work)
    rendered, image, categories = work / "rendered", plan.job.manifest.output.image, plan.job.categories
    batches = render_batches(plan, rendered, device)
    list(pool.run("Rendering", batches, len(batches), gpu=True))
    ranges = shard_ranges(plan)
    commits = [work / f"{number:06}.shard" for number in range(len(ranges))]
    left = [(numbers, commit) for numbers, commit in zip(ranges, commits, strict=True) if not commit.is_file()]
    if len(left) < len(commits):
        log.info("Resuming: %d of %d shards are finished", len(commits) - len(left), len(commits))

    def tasks() -> Iterator[Callable[[], None]]:
        sample = make_shard(plan, preview.sample_tiles(plan, preview.TILES), rendered, device)
        yield partial(preview.save_sheet, sample, folder / "preview.png")
        for numbers, commit in left:
            yield write.WriteShard(make_shard(plan, numbers, rendered, device), folder, commit, image, categories)

    list(pool.run("Composing", tasks(), len(left) + 1))
    return commits


def _finish(plan: Plan, commits: list[Path], folder: Path, work: Path) -> None:
    job, output = plan.job, plan.job.manifest.output
    if output.image == "cog":
        pieces: dict[int, list] = {}
        for image_id, (block, _, index, _) in enumerate(plan.tiles.tolist(), 1):
            scene, _, windows = plan.surveys[block].block
            pieces.setdefault(scene, []).append((windows[index], write.piece_path(work, image_id)))
        for index, scene in enumerate(job.scenes):
            path = folder / "images" / str(scene.split) / write.file_name(index + 1, scene, output.image)
            write_cog(path, scene.raster, pieces[index], work / "scene.tif")
    splits = list(Summary.of(plan).images)
    for split in splits:
        records = (write.committed(commits, kind, split) for kind in (write.IMAGE, write.ANNOTATION))
        coco.write_stream(split_file(folder, split), job.categories, *records)
    write_formats(folder, folder, splits, job.categories, [name for name in output.formats if name != "coco"])
    write_json(folder / RUN, run_record(plan))  # last: this is what makes a dataset finished


def _estimate_bytes(plan: Plan, device: str) -> int:
    """From really writing a few tiles."""
    numbers = np.unique(np.linspace(0, len(plan.tiles) - 1, 8).astype(int)).tolist()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "sample"
        _prepare(plan, folder, folder)
        shard = preview.rendered_shard(plan, numbers, Path(name) / "rendered", device)
        write.WriteShard(shard, folder, folder / "labels", plan.job.manifest.output.image, plan.job.categories)()
        written = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    windows = (plan.surveys[block].block.tiles[index] for block, _, index, _ in plan.tiles.tolist())
    pixels = np.array([window.width * window.height for window in windows])
    return round(written * pixels.sum() / pixels[numbers].sum())
