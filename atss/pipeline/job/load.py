"""A manifest with everything it names opened and checked, before any work starts."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from atss import __version__
from atss.aircraft.chips.margin import Margin
from atss.aircraft.chips.real_aircraft import RealAircraft
from atss.errors import AtssError, about
from atss.finding.emptiness import GLANCE
from atss.labels import lineage
from atss.labels.label import LabelledImage
from atss.labels.read import Reading
from atss.manifest import Kind, Manifest, ManifestSource, load_manifest
from atss.models.card import CARD, REFINER, WEIGHTS, check_refiner_scale, read_card
from atss.models.detector.stored import Detector
from atss.pipeline.job.examples import JobExamples
from atss.pipeline.job.fleets import Fleet, open_fleet
from atss.pipeline.job.found import at_margin, pin_to_train, refuse_unlabelled, with_found
from atss.pipeline.job.label_census import census, class_order
from atss.pipeline.job.placements import FixedAircraft, resolve_placements
from atss.pipeline.job.replacing import prepare_replacements
from atss.pipeline.job.scenes import Scene, open_scenes
from atss.pipeline.job.splits import split_scenes
from atss.pipeline.job.suns import with_suns
from atss.scenes.traces import Trace, seen_by
from atss.storage.files import digest, stamp, to_json
from atss.workers import Workers

RETRAIN = "Train it again with --leave-out and the labels of the held-out scenes, such as instances_val.json."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    manifest: Manifest
    scenes: list[Scene]
    fleets: list[Fleet]  # those of `aircraft` come first, in its order
    fixed: list[tuple[FixedAircraft, int]]  # each with its fleet
    margin: Margin
    examples: RealAircraft | None
    learnt_from: list[Trace]  # what its training tiles draw on, besides the scenes under them
    categories: list[str]
    census: dict[str, Any]  # of the real labels

    @cached_property
    def _read_while_running(self) -> dict[Path, object]:
        """The files that workers open, each with its stamp. All others have been read already."""
        paths = [path for scene in self.scenes for path in (scene.raster.path, *scene.raster.parts)]
        paths += [path for fleet in self.fleets for path in fleet.source.files]
        paths += [self.manifest.refiner / name for name in (CARD, WEIGHTS)] if self.manifest.refiner else []
        return {path: stamp(path) for path in paths}

    @cached_property
    def inputs(self) -> list[Path]:
        """Every file, folder and glob that it reads."""
        manifest = self.manifest
        layers = [layer for entry in manifest.scenes for layer in (entry.labels, entry.zones)]
        layers.append(manifest.placements.table if manifest.placements else None)
        return [
            *manifest.files,
            *self._read_while_running,
            *(entry.path for entry in manifest.scenes),
            *(layer.path for layer in layers if layer and layer.path),
            *(self.examples.files if self.examples else ()),
            *([manifest.detector / CARD] if manifest.detector else ()),
        ]

    @cached_property
    def identity(self) -> str:
        """Changes with anything that would change the output. Labels, zones and placements count as parsed."""
        parts = [
            __version__,
            self.manifest.model_dump(mode="json"),
            list(self._read_while_running.values()),
            [place.placement.model_dump(mode="json") for place, _ in self.fixed],
            [fleet.source.version for fleet in self.fleets],
            self.examples.identity if self.examples else None,
            self.margin.value,
            self.categories,
            self.census,
        ]
        return digest(to_json(parts), *(to_json(_described(scene)) for scene in self.scenes))

    def check_unchanged(self) -> None:
        for path, before in self._read_while_running.items():
            if stamp(path) != before:
                raise AtssError(f"{path}: changed during the run. Run again with --overwrite.")


def _described(scene: Scene) -> list[Any]:
    """Sidecar files show here too."""
    raster, zones = scene.raster, scene.zones
    shapes = [] if zones is None else list(vars(zones).values())
    outlines = [[shape.wkb_hex for shape in some] for some in shapes]
    return [
        scene.name,
        scene.split,
        scene.sun,
        scene.labels,
        scene.others,
        outlines,
        raster.ground,
        raster.bands,
        raster.stretch,
    ]


def _open_scenes(manifest: Manifest, reading: Reading, workers: Workers | None) -> tuple[list[Scene], list[Trace]]:
    scenes = open_scenes(manifest, reading, workers)
    with about("splits"):
        scenes, held_out = split_scenes(pin_to_train(scenes, manifest), manifest)
    if "geojson" in manifest.output.formats and (bare := [one.name for one in scenes if not one.raster.ground.crs]):
        raise AtssError(f"output.formats: GeoJSON needs a georeference, and {bare[0]} has none")
    if all(scene.split != "train" for scene in scenes):
        raise AtssError("scenes: none is in the train split")
    with about("scenes"):
        refuse_unlabelled(
            scenes, GLANCE, "Say `labels: auto` to have them found, or overrule this with `check_empty: false`."
        )
    return scenes, held_out


def _counted_fleets(manifest: Manifest, examples: JobExamples, training: Sequence[Scene]) -> list[Fleet]:
    fleets = []
    for index, entry in enumerate(manifest.aircraft):
        with about(f"aircraft[{index}]"):
            fleets.append(open_fleet(entry, manifest, examples, training))
    return fleets


def _fixed_aircraft(
    manifest: Manifest, examples: JobExamples, scenes: Sequence[Scene], fleets: list[Fleet]
) -> list[tuple[FixedAircraft, int]]:
    """The exact placements, each with its place in `fleets`, to which new kinds are added."""
    places = resolve_placements(manifest.placements, scenes) if manifest.placements else []
    known: dict[tuple, int] = {}
    fixed = []
    for place in prepare_replacements(places, scenes, examples.device):
        scene = scenes[place.scene]
        key = (*(getattr(place.placement, name) for name in Kind.model_fields), scene.gsd)
        if key not in known:
            known[key] = len(fleets)
            with about(place.where):
                fleets.append(open_fleet(place.placement, manifest, examples, [scene]))
        fixed.append((place, known[key]))
    return fixed


def _check_refiner(manifest: Manifest, training: Sequence[Scene], held_out: Sequence[Trace]) -> list[Trace]:
    """What it has seen."""
    if manifest.refiner is None:
        return []
    with about("refiner"):
        card = read_card(manifest.refiner, REFINER)
        for scene in training:
            check_refiner_scale(card, scene.gsd, scene.name)
        lineage.refuse_seen(held_out, seen_by(card), str(manifest.refiner), RETRAIN)
    return seen_by(card)


def _open_detector(manifest: Manifest, scenes: Sequence[Scene], held_out: Sequence[Trace]) -> Detector | None:
    if not (manifest.detector or any(scene.rest == "auto" for scene in scenes)):
        return None
    with about("detector"):
        detector = Detector.open(manifest.detector)
        lineage.refuse_seen(held_out, seen_by(detector.card()), str(detector.folder), RETRAIN)
    return detector


def _check_sources(fleets: Sequence[Fleet], held_out: Sequence[Trace]) -> list[Trace]:
    """What they have seen."""
    seen: list[Trace] = []
    for fleet in fleets:
        own = fleet.source.seen
        lineage.refuse_seen(held_out, own, f"the model of '{fleet.category}'", RETRAIN)
        seen += own
    return seen


def _check_tiles_as_scenes(scenes: Sequence[Scene], held_out: Sequence[Trace]) -> list[Trace]:
    """What went into any training scenes that are tiles of another dataset, besides that dataset's ground."""
    tiles = [LabelledImage(scene.raster.path, 0, 0) for scene in scenes if scene.split == "train" and scene.cut_from]
    ground = {trace for scene in scenes for trace in scene.cut_from}
    seen = [trace for trace in lineage.made_from(tiles) if trace not in ground]
    lineage.refuse_seen(held_out, seen, "the dataset whose tiles are scenes here", "Give its scenes instead.")
    return seen


def _warn_of_separate_classes(scenes: Sequence[Scene], fleets: Sequence[Fleet]) -> None:
    real = {label.category for scene in scenes for label in scene.labels}
    if real and fleets and real.isdisjoint(fleet.category for fleet in fleets):
        log.warning("Real aircraft are labelled %s and no synthetic ones are: `class` makes them one", sorted(real))


def load_job(source: ManifestSource, device: str = "auto", workers: Workers | None = None) -> Job:
    """`device` is for finding aircraft and masking boxes, if there is any of that to do."""
    manifest = load_manifest(source)
    reading = Reading(manifest.classes, device)
    with about(manifest.origin):
        given, held_out = _open_scenes(manifest, reading, workers)
        scenes = given
        if detector := _open_detector(manifest, given, held_out):
            with nullcontext(workers) if workers else Workers(None) as pool:
                scenes = with_found(given, manifest, detector, pool, device)
        training = [scene for scene in scenes if scene.split == "train"]
        learnt_from = _check_refiner(manifest, training, held_out)
        examples = JobExamples(manifest, scenes, held_out, device)
        fleets = _counted_fleets(manifest, examples, training)
        fixed = _fixed_aircraft(manifest, examples, scenes, fleets)
        learnt_from += _check_sources(fleets, held_out)
        learnt_from += examples.real.seen if examples.real else []
        learnt_from += _check_tiles_as_scenes(scenes, held_out)
        reading.check_classes(
            [
                *examples.classes_met,
                *(detector.classes if detector else ()),
                *(kind.category or kind.type for kind in manifest.aircraft),
                *(fleet.category for fleet in fleets),
            ]
        )
        margin = Margin(manifest.box_margin, "manifest") if manifest.box_margin else examples.margin()
        if detector:
            learnt_from += seen_by(detector.card())
            if detector.box_margin and margin.origin == "default":
                margin = Margin(detector.box_margin, "detector")
            scenes = at_margin(scenes, given, margin.value / (detector.box_margin or margin.value))
        scenes = with_suns(scenes, workers or Workers(1)) if fleets else scenes
    _warn_of_separate_classes(scenes, fleets)
    drawn = {fleet.category for fleet in fleets}
    categories = class_order(reading, scenes, drawn)
    counted = census(scenes, reading.ledger, categories, drawn)
    reading.ledger.tell()
    for note in counted["notes"]:
        log.warning(note)
    return Job(manifest, scenes, fleets, fixed, margin, examples.real, learnt_from, categories, counted)
