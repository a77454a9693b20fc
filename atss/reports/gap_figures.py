"""The distances in a domain-gap report, between each pair of sets and for each class."""

from collections.abc import Callable
from typing import Any

import numpy as np

from atss.aircraft.sightings import Sighting
from atss.reports import statistics
from atss.reports.statistics import Sample

FEWEST = {"mmd": 8, "mmd_linear": 20, "kid": 8, "fid": 100, "precision": 20, "recall": 20}  # crops in each set
Figure = dict[str, Any]  # value, low and high; all None, with a note, where there are too few crops


def _too_few(name: str, x: Sample, y: Sample) -> Figure | None:
    """What stands in a figure's place, where it cannot be had."""
    if (count := min(len(x), len(y))) >= FEWEST[name]:
        return None
    return dict.fromkeys(("value", "low", "high")) | {"note": f"too few crops: {count}, and {FEWEST[name]} are needed"}


def figures(samples: dict[str, Sample], paired: bool, seed: int) -> dict[str, dict[str, Figure]]:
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


def per_class(sets: dict[str, list[Sighting]], samples: dict[str, Sample], whole: dict[str, Figure]) -> dict[str, Any]:
    names = {name: np.array([one.label.category for one in found]) for name, found in sets.items()}
    classes, found = sorted(set(names["real"]) | set(names["synthetic"])), {}
    for category in classes:
        parts = {name: sample.part(names[name] == category) for name, sample in samples.items()}
        gaps = {
            f"{name}_real": whole[f"{name}_real"] if len(classes) == 1
            else _too_few("mmd", parts[name], parts["real"]) or statistics.mmd(parts[name], parts["real"]).interval()
            for name in parts
            if name != "real"
        }  # fmt: skip
        found[str(category)] = {"crops": {name: len(part) for name, part in parts.items()}, "mmd": gaps}
    return found
