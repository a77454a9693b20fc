"""The kinds of folder that ATSS writes, and the names that each uses."""

from typing import NamedTuple

RUN, REPORT, DETECTORS = "run.json", "report.json", "detectors"
WORK = ".unfinished"  # holds a run's journal and half-made things until it ends
LOCK = ".atss-lock"


class OutputKind(NamedTuple):
    noun: str
    names: tuple[str, ...]  # the first is the file whose presence says that it is finished
    hint: str  # at why one of these is not the one asked for

    @property
    def checksums(self) -> str:
        return f"atss-{self.noun}.sha256"


DATASET = OutputKind(
    "dataset",
    (RUN, "annotations", "images", "labels", "data.yaml", "dota", "voc", "geojson", "preview.png"),
    "a dataset from another manifest or release, or from inputs that have changed",
)
MODEL = OutputKind(
    "model",
    ("model.json", "model.safetensors", "checkpoint.safetensors", "training.json", "chips.zarr", "chips.png",
     "samples.png", "losses.png"),
    "a model trained on other data or settings, or by another release",
)  # fmt: skip
PAGE = OutputKind("report", (REPORT, "index.html", DETECTORS), "another kind of report")
DEMO = OutputKind("demo", ("demo.yaml", "airfield.png", "zones.geojson"), "another release's demo")
STARTER_CHIPS = OutputKind("chips", ("chips.zarr",), "another release's chips")
FOUND = OutputKind("found", ("classes.txt", "labels"), "what another detector found, or in other scenes")
BOOTSTRAP = OutputKind(
    "bootstrap", (REPORT, "index.html", "found.json", "found.gpkg"), "a run from another manifest, or other inputs"
)
KINDS = (DATASET, MODEL, PAGE, DEMO, STARTER_CHIPS, FOUND, BOOTSTRAP)
