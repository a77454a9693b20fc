"""What a run made or would make, and the record of it in run.json."""

from collections import Counter
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from atss import __version__
from atss.labels.dataset import FORMAT, FORMAT_VERSION
from atss.pipeline.job.label_census import census_lines
from atss.pipeline.output.writers import writer_for
from atss.pipeline.plan.build import Plan, Shortfall
from atss.pipeline.plan.table import GROUNDS
from atss.pipeline.survey.ground import blank_scenes
from atss.scenes.traces import to_records

LIBRARIES = ("numpy", "numba", "rasterio", "torch")


@dataclass(frozen=True)
class Summary:
    images: dict[str, int]  # by split
    aircraft: dict[str, int]  # synthetic, by class
    ground: dict[str, int]  # synthetic, by what they stand on
    box_margin: float
    shortfalls: list[Shortfall]
    unusable_scenes: list[str]
    labels: dict[str, Any]  # the real ones: `kept` by split and class, `files`, `set_aside` and `notes`
    estimated_bytes: int | None = None  # of a dry run

    @classmethod
    def of(cls, plan: Plan) -> Summary:
        job = plan.job
        images = writer_for(job.manifest.output).count_images(plan)
        aircraft: Counter[str] = Counter()
        for index, count in enumerate(np.bincount(plan.rows["fleet"]).tolist()):
            aircraft[job.fleets[index].category] += count
        ground = {
            GROUNDS[index]: count for index, count in enumerate(np.bincount(plan.rows["ground"]).tolist()) if count
        }
        return cls(
            images,
            dict(aircraft),
            ground,
            job.margin.value,
            plan.shortfalls,
            blank_scenes(job, plan.surveys),
            job.census,
        )

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Summary:
        shortfalls = [Shortfall(**entry) for entry in record["shortfalls"]]
        counts = (record["counts"][key] for key in ("images", "aircraft", "ground"))
        return cls(
            *counts, record["box_margin"]["value"], shortfalls, record["unusable_scenes"], record.get("labels", {})
        )  # type: ignore[call-arg]

    def label_lines(self) -> list[str]:
        return census_lines(self.labels)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"shortfalls": [shortfall._asdict() for shortfall in self.shortfalls]}


def run_record(plan: Plan) -> dict[str, Any]:
    job, summary = plan.job, Summary.of(plan).as_dict()
    traces = {
        one.block.scene: [one.trace, *plan.scene_of(block).cut_from]
        for block, one in enumerate(plan.surveys)
        if one.trace
    }
    ground = [trace for index, scene in enumerate(job.scenes) if scene.split == "train" for trace in traces[index]]
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "identity": job.identity,
        "versions": {"atss": __version__} | {name: version(name) for name in LIBRARIES},
        "counts": {key: summary[key] for key in ("images", "aircraft", "ground")},
        "shortfalls": summary["shortfalls"],
        "unusable_scenes": summary["unusable_scenes"],
        "box_margin": job.margin._asdict(),
        "labels": job.census,
        "classes": job.categories,
        "manifest": job.manifest.model_dump(mode="json", by_alias=True, exclude_none=True),
        "scenes": [
            {
                "name": scene.name,
                "split": scene.split,
                "gsd": scene.gsd,
                "said_empty": scene.rest == "check",
                "sun": scene.sun._asdict() | {"ambient": round(scene.ambient, 3)},
                "bands": scene.raster.bands.names,
                "stretch": scene.raster.stretch,
                "traces": [trace._asdict() for trace in traces[index]],
            }
            for index, scene in enumerate(plan.scenes)
        ],
        "seen": to_records(job.learnt_from + ground),
    }
