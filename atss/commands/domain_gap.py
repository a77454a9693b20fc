"""`atss domain-gap report`: how far synthetic and refined aircraft are from real ones."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from atss.aircraft.sightings import Sighting, read_aircraft, sightings
from atss.errors import AtssError, about
from atss.labels import lineage
from atss.labels.classes import ClassesGiven
from atss.labels.label import LabelledImage
from atss.labels.read import Reading
from atss.models.card import REFINER, check_refiner_scale, read_card
from atss.options import FEATURES, REPORT_CROPS
from atss.pictures import resize, to_uint8
from atss.reports import gap_figures, gap_views
from atss.reports.features import SIDE, Extractor
from atss.reports.finding import Finding, conclude, verdict
from atss.reports.next_steps import next_steps
from atss.reports.page import claim_report, write_report
from atss.reports.probe import told_apart
from atss.reports.statistics import Sample
from atss.scenes.traces import seen_by
from atss.storage.stores import StrPath

KIND = "atss-domain-gap"


def _refined(found: list[Sighting], refiner: Path, device: str) -> list[Sighting]:
    from atss.models.refiner.networks import changes

    if any(one.mask is None for one in found):
        raise AtssError("--refiner needs the synthetic aircraft's masks, as `atss generate` writes them")
    deltas = changes(refiner, [one.rgb for one in found], [np.asarray(one.mask) for one in found], device)
    return [replace(one, rgb=to_uint8(one.rgb + delta)) for one, delta in zip(found, deltas, strict=True)]


def _check_refiner(refiner: Path, sets: dict[str, list[Sighting]], real: list[LabelledImage]) -> bool:
    """Whether it has seen the real scenes."""
    card = read_card(refiner, REFINER)
    with about(refiner):
        for gsd, file in {one.gsd: one.file for one in sets["synthetic"]}.items():
            check_refiner_scale(card, gsd, file)
    return len(lineage.without(real, seen_by(card))) < len(real)


def _measure(
    sets: dict[str, list[Sighting]], samples: dict[str, Sample], paired: bool, seed: int
) -> tuple[dict[str, Any], dict[str, Finding]]:
    """The figures, and a finding for the synthetic set and for any refined one."""
    figures = gap_figures.figures(samples, paired, seed)
    figures["probe"] = {}
    findings = {}
    for name in list(sets)[1:]:
        features = np.concatenate([samples["real"].features, samples[name].features])
        probe = figures["probe"][f"{name}_real"] = told_apart(sets["real"], sets[name], features)
        gap, floor = figures["mmd"][f"{name}_real"], figures["mmd"]["real_real"]
        findings[name] = conclude(sets["real"], sets[name], probe, gap, floor)
    return figures, findings


def domain_gap_report(
    synthetic: StrPath,
    real: StrPath,
    out: StrPath,
    *,
    refined: StrPath | None = None,
    refiner: StrPath | None = None,
    images: StrPath | None = None,
    classes: ClassesGiven = None,
    features: str = FEATURES,
    crops: int = REPORT_CROPS,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write index.html and report.json to the folder `out`, and return what report.json holds."""
    started, extractor = time.perf_counter(), Extractor(features, device)
    if refined and refiner:
        raise AtssError("give --refined or --refiner, not both")
    paths = {"real": Path(real), "synthetic": Path(synthetic)} | ({"refined": Path(refined)} if refined else {})
    root = Path(images) if images else None
    with Reading(classes, device) as reading:
        labelled = {"real": read_aircraft(reading, paths["real"], root, synthetic=False)}
        labelled |= {name: read_aircraft(reading, paths[name], synthetic=True) for name in list(paths)[1:]}
    inputs = [*paths.values(), *(image.path for found in labelled.values() for image in found)]
    claim = claim_report(Path(out), KIND, inputs, overwrite)
    sets = {name: sightings(found, crops, seed) for name, found in labelled.items()}
    for name, path in paths.items():
        if not sets[name]:
            raise AtssError(f"{path}: every aircraft in it is tiny or at an image's edge, so none can be compared")
    flattered = False
    if refiner:
        flattered = _check_refiner(Path(refiner), sets, labelled["real"])
        sets["refined"] = _refined(sets["synthetic"], Path(refiner), device)
    pictures = {name: np.stack([resize(one.rgb, SIDE, SIDE) for one in found]) for name, found in sets.items()}
    samples = {name: Sample.of(extractor(pictures[name]), [one.scene for one in sets[name]]) for name in sets}
    paired = [one.label.bbox for one in sets["synthetic"]] == [one.label.bbox for one in sets.get("refined", [])]
    figures, findings = _measure(sets, samples, paired, seed)
    traits = gap_views.traits(sets, pictures)
    shown = gap_views.views(sets, pictures, samples, paired, seed)
    run = lineage.record_of(labelled["synthetic"][0])
    record = {
        "finding": findings["synthetic"].name,
        "needs": findings["synthetic"].needs,
        "refined_finding": findings["refined"].name if "refined" in findings else None,
        "verdict": verdict(findings["synthetic"], figures, flattered),
        "features": features,
        "crops": {name: len(found) for name, found in sets.items()},
        **figures,
        "classes": gap_figures.per_class(sets, samples, figures["mmd"]),
        "traits": {trait.name: trait.medians for trait in traits},
        "next_steps": next_steps(sets["synthetic"], traits, figures["recall"]["synthetic_real"], run),
        "seconds": {"features": round(extractor.seconds, 1), "total": round(time.perf_counter() - started, 1)},
    }
    return write_report(claim, record, traits=traits, **shown)
