"""`atss evaluate`: detectors trained on real data, on synthetic data and on both, scored on the user's own scenes."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from atss import __version__
from atss.errors import AtssError
from atss.finding.search import search
from atss.finding.teaching import Course, working_gsd
from atss.labels import lineage
from atss.labels.classes import ClassesGiven
from atss.labels.label import LabelledImage
from atss.labels.read import Reading
from atss.models.budget import Budget
from atss.models.card import CARD
from atss.models.detector.stored import Detector
from atss.models.device import choose_device
from atss.models.training import STATE
from atss.options import EVALUATION_SEEDS, EVALUATION_STEPS
from atss.reports import scoring
from atss.reports.page import claim_report, write_report
from atss.scenes.raster import open_raster
from atss.storage.files import cache_folder, digest, to_json
from atss.storage.kinds import DETECTORS, MODEL
from atss.storage.ownership import Outbox
from atss.storage.stores import StrPath
from atss.workers import Workers

KIND = "atss-evaluation"
ARMS = {"real": {"real": 1.0}, "synthetic": {"synthetic": 1.0}, "both": {"real": 0.3, "synthetic": 0.7}}
LEAST_SCORE = 0.05
Sets = dict[str, list[LabelledImage]]  # synthetic, real and val

log = logging.getLogger(__name__)


def _classes(sets: Sets, paths: dict[str, Path]) -> list[str]:
    names = {
        key: {label.category for image in found for label in image.labels if not label.is_doubtful}
        for key, found in sets.items()
    }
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
    if any(label.score is not None for image in sets["val"] for label in image.labels):
        raise AtssError(f"--val: {paths['val']} has aircraft that a detector found, which cannot count as truth")
    held_out = [trace for image in sets["val"] for trace in lineage.shown_in(image)]
    lineage.refuse_seen(held_out, lineage.seen_in(sets["real"]), "--real", f"Add --leave-out {paths['val']}")
    by = "--synthetic, as ground, as an example or through a model"
    lineage.refuse_seen(held_out, lineage.seen_in(sets["synthetic"]), by, "Generate it with that scene held out.")


def _give_resolution(images: Sequence[LabelledImage], gsd: float | None) -> None:
    for image in images:
        image.gsd = image.gsd or image.open().gsd or gsd
    if not all(image.gsd for image in images):
        log.warning("Some images have no resolution, so all are taken to share one. --gsd gives it.")
        for image in images:
            image.scene, image.gsd = open_raster(image.path, gsd=1), 1


class _Trials:
    """Trains a detector for an arm and a seed. Detectors are cached, so that running again resumes."""

    def __init__(self, sets: Sets, classes: list[str], steps: int, device: str) -> None:
        self.sets = sets
        self.classes = classes
        self.steps = steps
        self.device = device
        self.gsd = working_gsd([sets["real"]], None)

    def course(self, arm: str, seed: int) -> Course:
        """From ImageNet's weights, since the starter has seen synthetic aircraft."""
        return Course(
            [self.sets[key] for key in ARMS[arm]], list(ARMS[arm].values()), self.classes, self.gsd, None, seed
        )

    def detector(self, arm: str, seed: int) -> Detector:
        course = self.course(arm, seed)
        recipe = digest(to_json([__version__, course.identity, self.steps, choose_device(self.device).type]))
        folder = cache_folder("detectors") / recipe
        if not (folder / CARD).is_file():
            log.info("Training on %s, seed %d", arm, seed)
            course.teach(Outbox(folder, MODEL, recipe), Budget(self.steps), self.device)
            (folder / STATE).unlink()
        return Detector.open(folder)

    def detections(self, detector: Detector) -> scoring.Detections:
        with Workers(None) as workers:
            found = search(detector, [image.open() for image in self.sets["val"]], LEAST_SCORE, workers, self.device)
        return [[[*one.bbox, one.score or 0, self.classes.index(one.category)] for one in own] for own in found]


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
    """Write index.html, report.json and detectors/ to the folder `out`, and return what report.json holds.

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
    choose_device(device)
    _give_resolution([image for found in sets.values() for image in found], gsd)
    trials = _Trials(sets, names, steps, device)
    arms, mistakes = {}, {}
    kept: dict[str, bytes] = {}
    for arm in ARMS:
        detectors = [trials.detector(arm, seed) for seed in range(seeds)]
        runs = list(map(trials.detections, detectors))
        kept |= {f"{DETECTORS}/{arm}/{path.name}": path.read_bytes() for path in detectors[0].files}
        arms[arm] = _scores([scoring.score(sets["val"], detections, names) for detections in runs])
        mistakes[arm] = scoring.mistakes(sets["val"], runs[0], names)
    counts = {key: pool.counts for key, pool in zip(ARMS["both"], trials.course("both", 0).pools(), strict=True)}
    record = {
        "verdict": _verdict(arms, seeds),
        "steps": steps,
        "seeds": seeds,
        "training": counts | {"crops_drawn": steps * detectors[0].card()["training"]["batch"]},
        "validation": {"images": len(sets["val"]), "aircraft": sum(len(image.labels) for image in sets["val"])},
        "arms": arms,
    }
    return write_report(claim, record, kept, mistakes=mistakes)
