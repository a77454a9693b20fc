"""`atss evaluate`: detectors trained on real data, on synthetic data and on both, scored on the user's own scenes."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import stats

from atss import __version__
from atss.errors import AtssError
from atss.labels import lineage
from atss.labels.classes import ClassesGiven
from atss.labels.label import LabelledImage, identity_of
from atss.labels.read import Reading
from atss.models.detector import BATCH, train_detector
from atss.models.device import choose_device
from atss.options import EVALUATION_SEEDS, EVALUATION_STEPS
from atss.reports import scoring
from atss.reports.detector_data import Pool, Zoom, detect
from atss.reports.page import claim_report, write_report
from atss.storage.files import cache_folder, digest, read_json, to_json, write_whole
from atss.storage.stores import StrPath

KIND = "atss-evaluation"
ARMS = {"real": {"real": 1.0}, "synthetic": {"synthetic": 1.0}, "both": {"real": 0.3, "synthetic": 0.7}}
Sets = dict[str, list[LabelledImage]]  # synthetic, real and val

log = logging.getLogger(__name__)


def _classes(sets: Sets, paths: dict[str, Path]) -> list[str]:
    names = {key: {label.category for image in found for label in image.labels} for key, found in sets.items()}
    for key in ("val", "real", "synthetic"):
        if not names[key]:
            raise AtssError(f"{paths[key]}: it has no labels of aircraft")
        if not names[key] & names["val"]:
            hint = ". `class` in the manifest sets the name." if key == "synthetic" else ""
            raise AtssError(
                f"{paths[key]}: its classes are {sorted(names[key])}, "
                f"and those to score are {sorted(names['val'])}{hint}"
            )
    return sorted(set.union(*names.values()))


def _check_fair(sets: Sets, paths: dict[str, Path]) -> None:
    for key in ("real", "val"):
        if any(label.synthetic for image in sets[key] for label in image.labels):
            raise AtssError(
                f"--{key}: {paths[key]} has synthetic aircraft in it, so its score would not be real data's"
            )
    held_out = [trace for image in sets["val"] for trace in lineage.shown_in(image)]
    lineage.refuse_seen(held_out, lineage.seen_in(sets["real"]), "--real", f"Add --leave-out {paths['val']}")
    by = "--synthetic, as ground, as an example or through a model"
    lineage.refuse_seen(held_out, lineage.seen_in(sets["synthetic"]), by, "Generate it with that scene held out.")


class _Trials:
    """Trains a detector for an arm and a seed. Its boxes are cached, so that running again resumes."""

    def __init__(self, sets: Sets, classes: list[str], gsd: float | None, steps: int, device: torch.device) -> None:
        self.val = sets["val"]
        self.classes = classes
        self.steps = steps
        self.device = device
        self.zoom = Zoom(sets["real"], sets["synthetic"] + sets["val"], gsd)
        self.pools = {key: Pool(sets[key], self.zoom, classes) for key in ("real", "synthetic")}
        self._contents = {key: [identity_of(found), list(map(self.zoom.of, found))] for key, found in sets.items()}

    def detections(self, arm: str, seed: int) -> scoring.Detections:
        shares = ARMS[arm]
        data = [self._contents[key] for key in (*shares, "val")]
        recipe = [__version__, data, shares, self.classes, self.steps, seed, self.device.type]
        cached = cache_folder("detections") / f"{digest(to_json(recipe))}.json"
        if not cached.is_file():
            log.info("Training on %s, seed %d", arm, seed)
            pools = [self.pools[key] for key in shares]
            model = train_detector(pools, list(shares.values()), len(self.classes), self.steps, seed, self.device)
            write_whole(cached, to_json([detect(model, image, self.zoom.of(image)) for image in self.val]))
        return read_json(cached)


def _scores(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    classes = {name: _spread([run["classes"][name] for run in runs]) for name in runs[0]["classes"]}
    return {name: _spread([run[name] for run in runs]) for name in ("AP", "AP50")} | {"classes": classes}


def _spread(values: Sequence[float]) -> dict[str, Any]:
    spread = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "spread": spread, "runs": [round(value, 1) for value in values]}


def _verdict(arms: dict[str, Any], seeds: int) -> str:
    real, synthetic, both = (arms[name]["AP"] for name in ARMS)
    gain = both["mean"] - real["mean"]
    figures = f"AP is {real['mean']:.1f} on real data, "
    figures += f"{both['mean']:.1f} on both, and {synthetic['mean']:.1f} on synthetic alone."
    if seeds == 1:
        return f"{figures} One seed cannot say how much of that is chance."
    chance = stats.t.ppf(0.975, 2 * seeds - 2) * math.hypot(real["spread"], both["spread"]) / seeds**0.5
    if abs(gain) <= chance:
        return f"These runs cannot tell whether the synthetic data helps: up to {chance:.1f} AP is chance. {figures}"
    return f"The synthetic data {'helps' if gain > 0 else 'hurts'}, by {abs(gain):.1f} AP. {figures}"


def evaluate(
    synthetic: StrPath,
    real: StrPath,
    val: StrPath,
    out: StrPath,
    *,
    steps: int = EVALUATION_STEPS,
    seeds: int = EVALUATION_SEEDS,
    images: StrPath | None = None,
    classes: ClassesGiven = None,
    leave_out: StrPath | None = None,
    gsd: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write index.html and report.json to the folder `out`, and return what report.json holds.

    `leave_out` is labels, usually `val` again; images of `real` that show their scenes are not used.
    """
    paths = {"synthetic": Path(synthetic), "real": Path(real), "val": Path(val)}
    root = Path(images) if images else None
    with Reading(classes, device) as reading:
        sets = {
            "synthetic": reading.read(paths["synthetic"]),
            "real": reading.read(paths["real"], root),
            "val": reading.read(paths["val"], root, split="val"),
        }
    sets["real"] = lineage.without(sets["real"], lineage.scenes_labelled_in(leave_out, images))
    inputs = [*paths.values(), *(image.path for found in sets.values() for image in found)]
    claim = claim_report(Path(out), KIND, inputs, overwrite)
    names = _classes(sets, paths)
    _check_fair(sets, paths)
    trials = _Trials(sets, names, gsd, steps, choose_device(device))
    arms, mistakes = {}, {}
    for arm in ARMS:
        runs = [trials.detections(arm, seed) for seed in range(seeds)]
        arms[arm] = _scores([scoring.score(sets["val"], detections, names) for detections in runs])
        mistakes[arm] = scoring.mistakes(sets["val"], runs[0], names)
    record = {
        "verdict": _verdict(arms, seeds),
        "steps": steps,
        "seeds": seeds,
        "training": {key: pool.counts for key, pool in trials.pools.items()} | {"crops_drawn": steps * BATCH},
        "validation": {"images": len(sets["val"]), "aircraft": sum(len(image.labels) for image in sets["val"])},
        "arms": arms,
    }
    return write_report(claim, record, mistakes=mistakes)
