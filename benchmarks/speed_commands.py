"""Every command in a fresh process, and its Python function in this one, on NWPU's scenes."""

import argparse
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from timing import cost, pasting
from torch.utils.data import DataLoader

import atss
from atss.storage.files import write_json

SIZES = {"small": 90, "large": 1800}  # whole scenes of about 0.6 megapixels, with six aircraft each
WORDS = {"train_refiner": ["train", "refiner"], "domain_gap_report": ["domain-gap", "report"]}


def _epoch(manifest: Path, workers: int) -> float:
    loader = DataLoader(atss.TileDataset(manifest), batch_size=8, num_workers=workers, collate_fn=list)
    started = time.perf_counter()
    for _ in loader:
        pass
    return time.perf_counter() - started


def commands(args: argparse.Namespace, work: Path) -> Iterator[str]:
    shutil.rmtree(work, ignore_errors=True)
    scenes, few = args.shared / "data/nwpu/aircraft.json", args.shared / "data/airbus/few10-b.masks.json"
    write_json(work / "wrong.json", {"scenes": [{"path": "a.tif"}], "aircraf": []})
    quick = {
        "import click, pydantic": (["-c", "import click, pydantic"], 0),
        "--help": (["-m", "atss", "--help"], 0),
        "a manifest error": (["-m", "atss", "generate", "--manifest", work / "wrong.json", "-o", work / "none"], 1),
        "types": (["-m", "atss", "types"], 0),
        "schema": (["-m", "atss", "schema"], 0),
    }
    for name, (arguments, status) in quick.items():
        yield f"{name:26}{min(cost(*arguments, status=status).seconds for _ in range(9)):7.3f} s"

    def both(title: str, function: str, first: Path | None = None, **options: object) -> str:
        """`first` is the argument that the command takes without a flag."""
        seconds = []
        for way in ("command", "python"):
            os.environ["ATSS_CACHE"] = str(work / f"cache-{way}")
            given = {key: work / f"{way}-{value}" if key == "out" else value for key, value in options.items()}
            if way == "command":
                flags = [part for key, value in given.items() for part in (f"--{key}", value)]
                flags = flags[1:] if function == "demo" else flags
                seconds.append(cost("-m", "atss", *WORDS.get(function, [function]), *filter(None, [first]), *flags)[0])
            else:
                call, started = getattr(atss, function), time.perf_counter()
                call(*filter(None, [first]), **given)
                seconds.append(time.perf_counter() - started)
        return f"{title:26}{seconds[0]:7.1f} s, from Python {seconds[1]:5.1f} s"

    yield both("demo", "demo", out="demo")
    yield both("init", "init", scenes.parent / "images", labels=scenes, gsd=0.5, out="init.yaml")
    for size, tiles in SIZES.items():
        manifest, dataset = work / f"{size}.json", work / f"command-{size}"
        kind = {"type": "aircraft", "source": "cutout", "blend": "mixed", "count": 6 * tiles}
        job = {"scenes": [{"path": scenes, "gsd": 0.5}], "examples": few, "box_margin": 1.09, "aircraft": [kind]}
        write_json(manifest, job | {"output": {"tile": 2048, "tiles": tiles, "image": "jpg"}})
        yield both(f"preview, {size}", "preview", manifest=manifest, out=f"{size}.png")
        yield both(f"generate, {size}", "generate", manifest=manifest, out=size)
        yield f"{f'the peer, {size}':26}{pasting(args.shared, few, scenes, work, '--tiles', tiles).seconds:7.1f} s"
        yield both(f"validate, {size}", "validate", dataset)
        yield both(f"export, {size}", "export", dataset, format="yolo-seg", out=f"{size}-yolo")
        yield f"{f'TileDataset, {size}':26}{_epoch(manifest, args.workers):7.1f} s for an epoch"
    yield both("detect, 90 scenes", "detect", scenes.parent / "images", gsd=0.5, out="found.json")
    pair = {"synthetic": work / "command-small", "real": few}
    yield both("sample", "sample", out="sample.png")
    yield both("embed", "embed", aircraft=few, count=2, out="embed.png")
    yield both("train, 20 steps", "train", data=few, steps=20, out="gan")
    yield both("train refiner, 20 steps", "train_refiner", **pair, steps=20, out="refiner")
    yield both("report, 100 crops", "domain_gap_report", **pair | {"real": scenes}, crops=100, out="gap")
    val = args.shared / "data/airbus/few10-c.json"
    yield both("evaluate, 5 steps", "evaluate", **pair, val=val, steps=5, seeds=1, out="evaluation")
