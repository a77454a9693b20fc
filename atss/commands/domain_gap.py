"""`atss domain-gap report`: how far synthetic and refined aircraft are from real ones."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from atss.aircraft.sightings import Sighting, read_aircraft, sightings
from atss.errors import AtssError
from atss.models.card import REFINER, read_card
from atss.options import FEATURES, REPORT_CROPS
from atss.pictures import resize, to_uint8
from atss.reports import gap_views, statistics
from atss.reports.features import SIDE, Extractor
from atss.reports.page import check_folder, write_report
from atss.reports.statistics import Sample
from atss.storage.files import StrPath

KIND = "atss-domain-gap"
FEWEST = {"mmd": 8, "mmd_linear": 20, "kid": 8, "fid": 100, "precision": 20, "recall": 20}  # crops in each set
Figure = dict[str, Any]  # value, low and high; all None, with a note, where there are too few crops


def _refined(found: list[Sighting], refiner: Path, device: str) -> list[Sighting]:
    from atss.models.refiner.networks import changes

    if any(one.mask is None for one in found):
        raise AtssError("--refiner needs the synthetic aircraft's masks, as `atss generate` writes them")
    deltas = changes(refiner, [one.rgb for one in found], [np.asarray(one.mask) for one in found], device)
    return [replace(one, rgb=to_uint8(one.rgb + delta)) for one, delta in zip(found, deltas, strict=True)]


def _too_few(name: str, x: Sample, y: Sample) -> Figure | None:
    """What stands in a figure's place, where it cannot be had."""
    if (count := min(len(x), len(y))) >= FEWEST[name]:
        return None
    return dict.fromkeys(("value", "low", "high")) | {"note": f"too few crops: {count}, and {FEWEST[name]} are needed"}


def _figures(samples: dict[str, Sample], paired: bool, seed: int) -> dict[str, dict[str, Figure]]:
    pairs = {"synthetic_real": (samples["synthetic"], samples["real"])}
    if "refined" in samples:
        pairs |= {
            "refined_real": (samples["refined"], samples["real"]),
            "synthetic_refined": (samples["synthetic"], samples["refined"]),
        }
    pairs["real_real"] = samples["real"].halves()
    estimates = {key: statistics.mmd(x, y) for key, (x, y) in pairs.items() if not _too_few("mmd", x, y)}
    measures: dict[str, Callable[[Sample, Sample], Figure]] = {
        "mmd_linear": lambda x, y: statistics.linear_mmd(x, y, np.random.default_rng(seed)),
        "fid": lambda x, y: statistics.fid(x, y).interval(),
        "kid": lambda x, y: statistics.kid(x, y).interval(),
        "precision": statistics.share_within,
        "recall": lambda x, y: statistics.share_within(y, x),
    }
    found = {"mmd": {key: _too_few("mmd", *pair) or estimates[key].interval() for key, pair in pairs.items()}}
    if paired and "refined_real" in estimates:
        found["mmd"]["removed_by_refining"] = estimates["synthetic_real"].minus(estimates["refined_real"]).interval()
    for name, measure in measures.items():
        wanted = [key for key in pairs if name == "mmd_linear" or key != "synthetic_refined"]
        found[name] = {key: _too_few(name, *pairs[key]) or measure(*pairs[key]) for key in wanted}
    return found


def _per_class(sets: dict[str, list[Sighting]], samples: dict[str, Sample], whole: dict[str, Figure]) -> dict[str, Any]:
    names = {name: np.array([one.label.category for one in found]) for name, found in sets.items()}
    classes, found = sorted(set(names["real"]) | set(names["synthetic"])), {}
    for category in classes:
        parts = {name: sample.part(names[name] == category) for name, sample in samples.items()}
        figures = {
            f"{name}_real": whole[f"{name}_real"] if len(classes) == 1
            else _too_few("mmd", parts[name], parts["real"]) or statistics.mmd(parts[name], parts["real"]).interval()
            for name in parts
            if name != "real"
        }  # fmt: skip
        found[str(category)] = {"crops": {name: len(part) for name, part in parts.items()}, "mmd": figures}
    return found


def _verdict(figures: dict[str, dict[str, Figure]], real_crops: int) -> str:
    gap, floor = figures["mmd"]["synthetic_real"], figures["mmd"]["real_real"]
    if gap["value"] is None:
        return f"Too few whole aircraft to measure a gap ({real_crops} real). Judge by the pictures, or label more."
    if gap["low"] <= max(floor["high"] or 0, 0):
        sentences = [f"With {real_crops} real aircraft, the synthetic ones cannot be told from them with confidence."]
    else:
        sentences = ["The synthetic aircraft can be told from the real ones."]
    precision, recall = (figures[name]["synthetic_real"]["value"] for name in ("precision", "recall"))
    if precision is not None:
        sentences.append(
            f"{precision:.0%} of them look like some real aircraft, and they cover {recall:.0%} of the real ones."
        )
    if removed := figures["mmd"].get("removed_by_refining"):
        share = abs(removed["value"]) / max(gap["value"], 1e-9)
        if removed["low"] > 0:
            sentences.append(f"Refining closes {min(share, 1):.0%} of the gap.")
        else:
            sentences.append(
                f"Refining widens the gap by {share:.0%}."
                if removed["high"] < 0
                else "Refining makes no clear difference."
            )
    return " ".join([*sentences, "Whether they help a detector is another question, which `atss evaluate` answers."])


def domain_gap_report(
    synthetic: StrPath,
    real: StrPath,
    out: StrPath,
    *,
    refined: StrPath | None = None,
    refiner: StrPath | None = None,
    images: StrPath | None = None,
    features: str = FEATURES,
    crops: int = REPORT_CROPS,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write index.html and report.json to the folder `out`, and return what report.json holds."""
    started, folder, extractor = time.perf_counter(), Path(out), Extractor(features, device)
    if refined and refiner:
        raise AtssError("give --refined or --refiner, not both")
    if refiner:
        read_card(Path(refiner), REFINER)
    check_folder(folder, KIND, overwrite)
    paths = {"real": real, "synthetic": synthetic} | ({"refined": refined} if refined else {})
    labelled = {
        name: read_aircraft(Path(path), Path(images) if images and name == "real" else None, synthetic=name != "real")
        for name, path in paths.items()
    }
    sets = {name: sightings(found, crops, seed) for name, found in labelled.items()}
    for name, path in paths.items():
        if not sets[name]:
            raise AtssError(f"{path}: every aircraft in it is tiny or at an image's edge, so none can be compared")
    if refiner:
        sets["refined"] = _refined(sets["synthetic"], Path(refiner), device)
    pictures = {name: np.stack([resize(one.rgb, SIDE, SIDE) for one in found]) for name, found in sets.items()}
    samples = {name: Sample.of(extractor(pictures[name]), [one.scene for one in sets[name]]) for name in sets}
    paired = [one.label.bbox for one in sets["synthetic"]] == [one.label.bbox for one in sets.get("refined", [])]
    figures = _figures(samples, paired, seed)
    traits = gap_views.traits(sets, pictures)
    shown = gap_views.views(sets, pictures, samples, paired, seed)
    record = {
        "verdict": _verdict(figures, len(sets["real"])),
        "features": features,
        "crops": {name: len(found) for name, found in sets.items()},
        **figures,
        "classes": _per_class(sets, samples, figures["mmd"]),
        "traits": {trait.name: trait.medians for trait in traits},
        "seconds": {"features": round(extractor.seconds, 1), "total": round(time.perf_counter() - started, 1)},
    }
    return write_report(folder, KIND, record, traits=traits, **shown)
