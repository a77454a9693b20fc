"""A manifest with everything it names opened and checked, before any work starts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from atss import __version__
from atss.aircraft import sources
from atss.aircraft.calibration import Margin, measure_margin
from atss.aircraft.catalogue import types_named
from atss.aircraft.chips import FILL, ChipSet
from atss.aircraft.examples import chips_of, read_examples
from atss.aircraft.sources import GanSource, Sizes, Source
from atss.errors import AtssError, about
from atss.files import digest, fingerprint, stamps, to_json
from atss.labels.label import LabelledImage, fingerprints
from atss.manifest import Kind, Manifest, ManifestSource, load_manifest
from atss.models.card import GAN, REFINER, read_card
from atss.pipeline.inputs import Scene, open_scenes
from atss.pipeline.placements import Exact, resolve_placements

FEWEST_PIXELS, MOST_PIXELS = 6, 2000  # along an aircraft
MOST_CALIBRATED = 160  # labels; more take minutes to mask and change the margin by under 1%

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fleet:
    """One kind of aircraft that the manifest asks for."""

    category: str
    source_name: str
    source: Source
    sizes: Sizes
    blend: str
    length: tuple[float, float] | None
    exposure: float
    blur: float | None


@dataclass(frozen=True)
class Job:
    manifest: Manifest
    scenes: list[Scene]
    fleets: list[Fleet]  # those of `aircraft` come first, in its order
    exact: list[tuple[Exact, int]]  # each with its fleet
    margin: Margin
    inputs: list[Path]
    sources: list[str]  # fingerprints of every image that the training tiles learnt from

    @cached_property
    def categories(self) -> list[str]:
        real = {label.category for scene in self.scenes for label in scene.labels}
        return sorted(real | {fleet.category for fleet in self.fleets})

    @cached_property
    def identity(self) -> str:
        """Changes with anything that would change the output."""
        grounds = [scene.raster.ground for scene in self.scenes]  # sidecar files show here
        files = [stamps(path) for path in self.inputs]
        return digest(to_json([__version__, self.manifest.model_dump(mode="json"), files, grounds, self.margin.value]))


class _Examples:
    """The manifest's examples, less any on held-out scenes. They are masked only if that is needed."""

    def __init__(self, manifest: Manifest, scenes: Sequence[Scene]) -> None:
        self.stated, self.labelled = manifest.examples, None
        if self.stated is None:
            return
        with about("examples"):
            self.labelled = read_examples(self.stated.path, self.stated.images, self.stated.layer)
        if self.labelled is not None:
            # By content, so that a copy of a held-out scene is known too.
            held_out = {fingerprint(scene.raster.path) for scene in scenes if scene.split != "train"}
            rasters = {scene.raster.path.resolve(): scene.raster for scene in scenes}
            kept = [
                replace(image, scene=rasters.get(image.path.resolve()))
                for image in self.labelled
                if fingerprint(image.path) not in held_out
            ]
            if len(kept) < len(self.labelled):
                log.info("%d example images are held-out scenes, and are not used", len(self.labelled) - len(kept))
            self.labelled = kept

    def _cut(self, labelled: list[LabelledImage] | None) -> ChipSet:
        if self.stated is None:
            raise AtssError("`source: cutout` needs `examples`")
        with about("examples"):
            return chips_of(self.stated.path, labelled, self.stated.gsd)

    @cached_property
    def chips(self) -> ChipSet:
        return self._cut(self.labelled)

    def has_class(self, name: str) -> bool:
        return any(label.category == name for image in self.labelled or [] for label in image.labels)

    def margin(self) -> Margin:
        if self.stated is None:
            return Margin(1.0, "default")
        total = sum(len(image.labels) for image in self.labelled or [])
        if total <= MOST_CALIBRATED or "chips" in vars(self):
            return measure_margin(self.chips)
        chosen = iter(np.random.default_rng(0).permutation(total) < MOST_CALIBRATED)
        some = [replace(image, labels=[one for one in image.labels if next(chosen)]) for image in self.labelled or []]
        return measure_margin(self._cut(some))


def _fleet(kind: Kind, manifest: Manifest, examples: _Examples) -> Fleet:
    if kind.model:
        source, sizes = sources.gan(kind.type, kind.model, kind.fit)
    elif kind.source_name == "cutout":
        source, sizes = sources.cutouts(kind.type, examples.chips)
    else:
        source, sizes = sources.airframes(kind.type, manifest.types)
        if not kind.length and len(set(sizes.names)) == 1 and examples.has_class(kind.type):
            measured = [chip.length for chip in examples.chips.chips if chip.category == kind.type]
            if measured and np.isfinite(measured).all():
                sizes = replace(sizes, lengths=np.full(len(sizes.names), np.median(measured)))
    if not kind.length and np.isnan(sizes.lengths).any():
        try:
            typical = np.median([design.length for design in types_named(kind.type, manifest.types).values()])
        except AtssError:
            raise AtssError(
                f"the size of '{kind.type}' is unknown: give `length` in metres, or the examples' `gsd`"
            ) from None
        sizes = replace(sizes, lengths=np.nan_to_num(sizes.lengths, nan=typical))
    return Fleet(
        kind.category or kind.type, kind.source_name, source, sizes, kind.blend, kind.length, kind.exposure, kind.blur
    )


def _check_scale(fleet: Fleet, kind: Kind, scenes: Sequence[Scene]) -> None:
    lengths = np.array(fleet.length) if fleet.length else fleet.sizes.lengths
    finest, coarsest = min(scenes, key=lambda scene: scene.gsd), max(scenes, key=lambda scene: scene.gsd)
    if (pixels := lengths.min() / coarsest.gsd) < FEWEST_PIXELS:
        raise AtssError(
            f"{coarsest.name} is too coarse: at {coarsest.gsd:.3g} m per pixel, '{kind.type}' can be "
            f"{pixels:.1f} pixels long, and at least {FEWEST_PIXELS} are needed to show an aircraft"
        )
    if (pixels := lengths.max() / finest.gsd) > MOST_PIXELS:
        raise AtssError(
            f"in {finest.name}, '{kind.type}' would be {pixels:.0f} pixels long; the limit is {MOST_PIXELS}"
        )
    if (
        isinstance(fleet.source, GanSource)
        and (pixels := np.median(lengths) / finest.gsd) > 2 * FILL * fleet.source.size
    ):
        message = (
            "%s draws %d px and its aircraft are about %d px long here, so they will be soft. Train a larger --size."
        )
        log.warning(message, kind.model, fleet.source.size, pixels)


def load_job(source: ManifestSource) -> Job:
    manifest = load_manifest(source)
    with about(manifest.origin):
        scenes = open_scenes(manifest)
        if "geojson" in manifest.output.formats and (bare := [s.name for s in scenes if not s.raster.ground.crs]):
            raise AtssError(f"output.formats: GeoJSON needs a georeference, and {bare[0]} has none")
        if manifest.refiner:
            with about("refiner"):
                read_card(manifest.refiner, REFINER)
        examples, fleets, exact = _Examples(manifest, scenes), [], []
        training = [scene for scene in scenes if scene.split == "train"]
        if not training:
            raise AtssError("scenes: none is in the train split")
        for index, entry in enumerate(manifest.aircraft):
            with about(f"aircraft[{index}]"):
                fleets.append(_fleet(entry, manifest, examples))
                _check_scale(fleets[-1], entry, training)
        known: dict[tuple, int] = {}
        for place in resolve_placements(manifest.placements, scenes) if manifest.placements else []:
            key = (*(getattr(place.placement, name) for name in Kind.model_fields), scenes[place.scene].gsd)
            if key not in known:
                with about(place.where):
                    known[key] = len(fleets)
                    fleets.append(_fleet(place.placement, manifest, examples))
                    _check_scale(fleets[-1], place.placement, [scenes[place.scene]])
            exact.append((place, known[key]))
        margin = Margin(manifest.box_margin, "manifest") if manifest.box_margin else examples.margin()
    real = {label.category for scene in scenes for label in scene.labels}
    if real and fleets and real.isdisjoint(fleet.category for fleet in fleets):
        log.warning("Real aircraft are labelled %s and no synthetic ones are: `class` makes them one", sorted(real))
    cards = [read_card(model, GAN) for model in {f.source.model for f in fleets if isinstance(f.source, GanSource)}]
    cards += [read_card(manifest.refiner, REFINER)] if manifest.refiner else []
    seen = {*fingerprints(examples.labelled or []), *(fingerprint(scene.raster.path) for scene in training)}
    seen.update(*(card["sources"] for card in cards))
    return Job(manifest, scenes, fleets, exact, margin, _inputs(manifest, scenes, fleets, examples), sorted(seen))


def _inputs(manifest: Manifest, scenes: Sequence[Scene], fleets: Sequence[Fleet], examples: _Examples) -> list[Path]:
    layers = [layer for entry in manifest.scenes for layer in (entry.labels, entry.zones)]
    layers.append(manifest.placements.table if manifest.placements else None)
    models = [fleet.source.model for fleet in fleets if isinstance(fleet.source, GanSource)] + [manifest.refiner]
    paths = [
        *(scene.raster.path for scene in scenes),
        *(entry.path for entry in manifest.scenes if entry.path.is_file()),
        *(layer.path for layer in (*layers, manifest.examples) if layer and layer.path),
        *(image.path for image in examples.labelled or []),
        *(model / "model.safetensors" for model in models if model),
    ]
    return list(dict.fromkeys(paths))
