"""The stages that run on workers, going on from whatever a folder has committed."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from atss.errors import about
from atss.labels.dataset import split_file
from atss.labels.formats import coco
from atss.options import PREVIEW_TILES
from atss.pictures import save_picture
from atss.pipeline.compose.refine import refining_with
from atss.pipeline.compose.shards import Shard, make_shard, rendered_shard, shard_ranges
from atss.pipeline.job.load import Job
from atss.pipeline.output.label_files import by_image, write_config, write_geojson, write_image_labels
from atss.pipeline.output.record import run_record
from atss.pipeline.output.sheet import draw_sheet, sample_tiles
from atss.pipeline.output.writers import Writer, writer_for
from atss.pipeline.plan.build import Plan
from atss.pipeline.render import batch_name, batches_of, renders
from atss.pipeline.run.commit import ANNOTATION, FEATURE, IMAGE, WriteShard, committed
from atss.pipeline.survey.grid import Survey
from atss.pipeline.survey.ground import blank_scenes, survey_tasks
from atss.serving import Work
from atss.storage.files import write_json
from atss.storage.kinds import DATASET, RUN, WORK
from atss.storage.ownership import Outbox
from atss.workers import Workers, is_gpu

ESTIMATED_FROM = 8  # tiles
BATCHES_ON_GPU = 16  # of the render stage, drawn at once

log = logging.getLogger(__name__)


def survey(job: Job, workers: Workers) -> list[Survey]:
    tasks = list(survey_tasks(job, writer_for(job.manifest.output).tiling))
    with about(f"{job.manifest.origin}: scenes"):
        surveys = [found for group in workers.run("Surveying", tasks, len(tasks)) for found in group]
    for name in blank_scenes(job, surveys):
        log.warning("%s has no usable ground: all of it is nodata", name)
    return surveys


def _save_sheet(shard: Shard, writer: Writer, outbox: Outbox) -> None:
    with outbox.staged() as folder:
        save_picture(folder / "preview.png", draw_sheet(shard, writer))


def write_tiles(plan: Plan, workers: Workers, outbox: Outbox, done: set[str], device: str) -> list[Path]:
    """Render and compose whatever is not among the files `done`, and return the commit of every shard."""
    output = plan.job.manifest.output
    writer = writer_for(output)
    if batches := [batch for batch in batches_of(plan.rows) if batch_name(batch) not in done]:
        drawing = renders(plan, batches, outbox, device, BATCHES_ON_GPU if is_gpu(device) else 1)
        with workers.for_model(device, False, __name__) as owners:
            owners.run("Rendering", drawing, len(drawing), gpu=True)
    # Named for the job, since a cluster may still be finishing a task of one that was killed and then replaced.
    commits = {f"{WORK}/{outbox.identity}-{n:06}.shard": numbers for n, numbers in enumerate(shard_ranges(plan))}
    left = [commit for commit in commits if commit not in done]
    if len(left) < len(commits):
        log.info("Resuming: %d of %d shards are finished", len(commits) - len(left), len(commits))

    def tasks(refiner: Work | None) -> Iterator[Callable[[], None]]:
        def shard(numbers: Sequence[int]) -> Shard:
            return replace(make_shard(plan, numbers, outbox.folder, device), refiner=refiner)

        yield partial(_save_sheet, shard(sample_tiles(plan, PREVIEW_TILES)), writer, outbox)
        for commit in left:
            yield WriteShard(shard(commits[commit]), writer, outbox, commit, plan.job.categories, output.formats)

    model = plan.job.manifest.refiner
    with workers.owning_gpu(device, refining_with(model, device)) if model else nullcontext() as refiner:
        workers.run("Composing", tasks(refiner), len(left) + 1, gpu=bool(model))
    return [outbox.folder / commit for commit in commits]


def finish(plan: Plan, commits: list[Path], outbox: Outbox, workers: Workers) -> None:
    """Gather the shards' labels into every format, and write the record that makes a dataset finished."""
    output, categories = plan.job.manifest.output, plan.job.categories
    writer = writer_for(output)
    joining = writer.joining(plan, outbox)
    workers.run("Joining", joining, len(joining))
    splits = list(writer.count_images(plan))

    def records(split: str) -> tuple[Iterator[bytes], Iterator[bytes]]:
        return committed(commits, IMAGE, split), committed(commits, ANNOTATION, split)

    with outbox.staged() as folder:
        for split in splits:
            coco.write_stream(split_file(folder, split), categories, *records(split))
            if "geojson" in output.formats:
                write_geojson(folder, split, committed(commits, FEATURE, split))
            for name in () if writer.tiles_are_images else by_image(output.formats):
                write_image_labels(folder, split, coco.read_stream(*records(split), categories), categories, name)
        for name in output.formats:
            write_config(folder, splits, categories, name)
        write_json(folder / RUN, run_record(plan))


def estimate_bytes(plan: Plan, device: str) -> int:
    """From really writing a few tiles."""
    numbers = np.unique(np.linspace(0, len(plan.tiles) - 1, ESTIMATED_FROM).astype(int)).tolist()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "sample")
        shard = rendered_shard(plan, numbers, Path(name, "rendered"), device)
        output, outbox = plan.job.manifest.output, Outbox(folder, DATASET, "sample")
        WriteShard(shard, writer_for(output), outbox, "commit", plan.job.categories, output.formats)()
        written = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    windows = (plan.surveys[block].block.tiles[index] for block, _, index, _ in plan.tiles.tolist())
    pixels = np.array([window.width * window.height for window in windows])
    return round(written * pixels.sum() / pixels[numbers].sum())
