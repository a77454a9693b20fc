"""The stages that run on workers, going on from whatever a folder has committed."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from atss.errors import about
from atss.labels.formats import coco
from atss.labels.read import split_file
from atss.options import PREVIEW_TILES
from atss.pictures import save_picture
from atss.pipeline.compose.shards import Shard, make_shard, rendered_shard, shard_ranges
from atss.pipeline.job.load import Job
from atss.pipeline.output.label_files import write_format
from atss.pipeline.output.record import run_record
from atss.pipeline.output.sheet import draw_sheet, sample_tiles
from atss.pipeline.output.writers import Writer, writer_for
from atss.pipeline.plan.build import Plan
from atss.pipeline.render import render_batches
from atss.pipeline.run.commit import ANNOTATION, IMAGE, WriteShard, committed
from atss.pipeline.run.workers import Workers
from atss.pipeline.survey.grid import Survey
from atss.pipeline.survey.ground import blank_scenes, survey_tasks
from atss.storage.files import RUN, WORK, write_json

ESTIMATED_FROM = 8  # tiles

log = logging.getLogger(__name__)


def survey(job: Job, workers: Workers) -> list[Survey]:
    tasks = list(survey_tasks(job, writer_for(job.manifest.output).tiling))
    with about(f"{job.manifest.origin}: scenes"):
        surveys = [found for group in workers.run("Surveying", tasks, len(tasks)) for found in group]
    for name in blank_scenes(job, surveys):
        log.warning("%s has no usable ground: all of it is nodata", name)
    return surveys


def _save_sheet(shard: Shard, writer: Writer, folder: Path) -> None:
    save_picture(folder / "preview.png", draw_sheet(shard, writer))


def write_tiles(plan: Plan, workers: Workers, folder: Path, device: str) -> list[Path]:
    """Render and compose, and return the commit of every shard."""
    work, writer = folder / WORK, writer_for(plan.job.manifest.output)
    batches = render_batches(plan, work, device)
    workers.run("Rendering", batches, len(batches), gpu=True)
    ranges = shard_ranges(plan)
    # Named for the job, since a cluster may still be finishing a task of one that was killed and then replaced.
    commits = [work / f"{plan.job.identity}-{number:06}.shard" for number in range(len(ranges))]
    done = {path.name for path in work.iterdir()}
    left = [(numbers, commit) for numbers, commit in zip(ranges, commits, strict=True) if commit.name not in done]
    if len(left) < len(commits):
        log.info("Resuming: %d of %d shards are finished", len(commits) - len(left), len(commits))

    def tasks() -> Iterator[Callable[[], None]]:
        yield partial(_save_sheet, make_shard(plan, sample_tiles(plan, PREVIEW_TILES), work, device), writer, folder)
        for numbers, commit in left:
            yield WriteShard(make_shard(plan, numbers, work, device), writer, folder, commit, plan.job.categories)

    workers.run("Composing", tasks(), len(left) + 1, gpu=bool(plan.job.manifest.refiner))
    return commits


def finish(plan: Plan, commits: list[Path], folder: Path) -> None:
    """Gather the shards' labels into every format, and write the record."""
    output, categories = plan.job.manifest.output, plan.job.categories
    writer = writer_for(output)
    writer.finish(plan, folder)
    splits = list(writer.count_images(plan))

    def records(split: str) -> tuple[Iterator[bytes], Iterator[bytes]]:
        return committed(commits, IMAGE, split), committed(commits, ANNOTATION, split)

    for split in splits:
        coco.write_stream(split_file(folder, split), categories, *records(split))
    for name in set(output.formats) - {"coco"}:
        write_format(folder, splits, lambda split: coco.read_stream(*records(split), categories), categories, name)
    write_json(folder / RUN, run_record(plan))  # last: this is what makes a dataset finished


def estimate_bytes(plan: Plan, device: str) -> int:
    """From really writing a few tiles."""
    numbers = np.unique(np.linspace(0, len(plan.tiles) - 1, ESTIMATED_FROM).astype(int)).tolist()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "sample")
        shard = rendered_shard(plan, numbers, Path(name, "rendered"), device)
        WriteShard(shard, writer_for(plan.job.manifest.output), folder, folder / "labels", plan.job.categories)()
        written = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    windows = (plan.surveys[block].block.tiles[index] for block, _, index, _ in plan.tiles.tolist())
    pixels = np.array([window.width * window.height for window in windows])
    return round(written * pixels.sum() / pixels[numbers].sum())
