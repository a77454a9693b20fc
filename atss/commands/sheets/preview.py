"""`atss preview`: a labelled contact sheet of the pixels that `generate` will write."""

import tempfile
from pathlib import Path

from atss.manifest import ManifestSource
from atss.options import PREVIEW_TILES
from atss.pictures import encode_for
from atss.pipeline.compose.shards import rendered_shard
from atss.pipeline.job.load import load_job
from atss.pipeline.output.sheet import draw_sheet, sample_tiles
from atss.pipeline.output.writers import writer_for
from atss.pipeline.plan.build import make_plan
from atss.pipeline.run.stages import survey
from atss.storage.ownership import check_file, write_file
from atss.storage.stores import StrPath
from atss.workers import Workers


def preview(manifest: ManifestSource, out: StrPath, *, tiles: int = PREVIEW_TILES, device: str = "auto") -> Path:
    """Write a sheet of up to `tiles` tiles, with their labels, to the PNG or JPEG file `out`."""
    with Workers(None) as workers:
        job, path = load_job(manifest, device, workers), Path(out)
        check_file(path, job.inputs)
        plan = make_plan(job, survey(job, workers), job.manifest.seed, workers)
    with tempfile.TemporaryDirectory() as folder:
        shard = rendered_shard(plan, sample_tiles(plan, tiles), Path(folder), device)
        sheet = draw_sheet(shard, writer_for(job.manifest.output))
    write_file(path, encode_for(path, sheet))
    return path
