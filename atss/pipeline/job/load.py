"""A manifest with everything it names opened and checked, before any work starts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from atss import __version__
from atss.aircraft.chips.margin import Margin
from atss.errors import AtssError, about
from atss.labels.label import fingerprints
from atss.manifest import Kind, Manifest, ManifestSource, load_manifest
from atss.models.card import REFINER, read_card
from atss.pipeline.job.examples import JobExamples
from atss.pipeline.job.fleets import Fleet, open_fleet
from atss.pipeline.job.placements import FixedAircraft, resolve_placements
from atss.pipeline.job.replacing import replace_aircraft
from atss.pipeline.job.scenes import Scene, open_scenes
from atss.storage.files import digest, fingerprint, stamps, to_json

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    manifest: Manifest
    scenes: list[Scene]
    fleets: list[Fleet]  # those of `aircraft` come first, in its order
    fixed: list[tuple[FixedAircraft, int]]  # each with its fleet
    margin: Margin
    inputs: list[Path]
    sources: list[str]  # fingerprints of every image that the training tiles learnt from

    @cached_property
    def categories(self) -> list[str]:
        real = {label.category for scene in self.scenes for label in scene.labels}
        return sorted(real | {fleet.category for fleet in self.fleets})

    @cached_property
    def _stamps(self) -> list:
        return [stamps(path) for path in self.inputs]

    @cached_property
    def identity(self) -> str:
        """Changes with anything that would change the output."""
        grounds = [scene.raster.ground for scene in self.scenes]  # sidecar files show here
        models = [fleet.source.version for fleet in self.fleets if fleet.source.version]
        manifest = self.manifest.model_dump(mode="json")
        return digest(to_json([__version__, manifest, self._stamps, grounds, models, self.margin.value]))

    def check_unchanged(self) -> None:
        for path, before in zip(self.inputs, self._stamps, strict=True):
            if stamps(path) != before:
                raise AtssError(f"{path}: changed during the run. Run again with --overwrite.")


def load_job(source: ManifestSource) -> Job:
    manifest = load_manifest(source)
    with about(manifest.origin):
        scenes = open_scenes(manifest)
        if "geojson" in manifest.output.formats and (bare := [s.name for s in scenes if not s.raster.ground.crs]):
            raise AtssError(f"output.formats: GeoJSON needs a georeference, and {bare[0]} has none")
        with about("refiner"):
            seen = set(read_card(manifest.refiner, REFINER)["sources"] if manifest.refiner else ())
        examples, fleets, exact = JobExamples(manifest, scenes), [], []
        training = [scene for scene in scenes if scene.split == "train"]
        if not training:
            raise AtssError("scenes: none is in the train split")
        for index, entry in enumerate(manifest.aircraft):
            with about(f"aircraft[{index}]"):
                fleets.append(open_fleet(entry, manifest, examples, training))
        known: dict[tuple, int] = {}
        places = resolve_placements(manifest.placements, scenes) if manifest.placements else []
        places, scenes = replace_aircraft(places, scenes)
        for place in places:
            key = (*(getattr(place.placement, name) for name in Kind.model_fields), scenes[place.scene].gsd)
            if key not in known:
                with about(place.where):
                    known[key] = len(fleets)
                    fleets.append(open_fleet(place.placement, manifest, examples, [scenes[place.scene]]))
            exact.append((place, known[key]))
        margin = Margin(manifest.box_margin, "manifest") if manifest.box_margin else examples.margin()
    real = {label.category for scene in scenes for label in scene.labels}
    if real and fleets and real.isdisjoint(fleet.category for fleet in fleets):
        log.warning("Real aircraft are labelled %s and no synthetic ones are: `class` makes them one", sorted(real))
    seen.update(fingerprints(examples.labelled or []), (fingerprint(scene.raster.path) for scene in training))
    seen.update(*(fleet.source.seen for fleet in fleets))
    return Job(manifest, scenes, fleets, exact, margin, _inputs(manifest, scenes, fleets, examples), sorted(seen))


def _inputs(manifest: Manifest, scenes: Sequence[Scene], fleets: Sequence[Fleet], examples: JobExamples) -> list[Path]:
    layers = [layer for entry in manifest.scenes for layer in (entry.labels, entry.zones)]
    layers.append(manifest.placements.table if manifest.placements else None)
    models = [manifest.refiner]
    paths = [
        *(scene.raster.path for scene in scenes),
        *(entry.path for entry in manifest.scenes if entry.path.is_file()),
        *(layer.path for layer in (*layers, manifest.examples) if layer and layer.path),
        *(image.path for image in examples.labelled or []),
        *(path for fleet in fleets for path in fleet.source.files),
        *(model / "model.safetensors" for model in models if model),
    ]
    return list(dict.fromkeys(paths))
