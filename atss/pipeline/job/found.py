"""Real aircraft that nobody labelled: found where the manifest asks for that, and refused where it denies them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from atss.errors import AtssError
from atss.finding import emptiness
from atss.finding.search import search
from atss.labels.classes import renamed
from atss.labels.label import DEFAULT_CLASS, Label
from atss.manifest import Manifest
from atss.models.detector.stored import Detector
from atss.options import DOUBTFUL, SURE
from atss.pipeline.job.scenes import Scene
from atss.workers import Workers

SAME = 0.3  # intersection over union of a found aircraft and a label of it


def refuse_unlabelled(scenes: Sequence[Scene], area: float, remedy: str) -> None:
    """`area` is how many square metres of the scenes with `labels: none` are looked at."""
    rasters = [scene.raster for scene in scenes if scene.rest == "check"]
    if rasters and (found := emptiness.plain_aircraft(rasters, area)):
        raise AtssError(
            f"the scenes are said to have no aircraft, but {emptiness.describe(found)}. "
            f"Left unlabelled, they would teach a detector to miss aircraft. {remedy}"
        )


def pin_to_train(scenes: Sequence[Scene], manifest: Manifest) -> list[Scene]:
    """A detector's labels are no truth to score a detector against."""
    for scene in scenes:
        if scene.has_found and scene.split not in (None, "train"):
            raise AtssError(
                f"{scene.name} is in {scene.split}, where found aircraft cannot count as truth. "
                "Give labels that a person has checked, or `split: train`."
            )
    if manifest.splits and all(scene.has_found for scene in scenes):
        raise AtssError("found aircraft cannot count as truth, so only scenes with labels of your own can be held out")
    return [replace(scene, split="train") if scene.has_found else scene for scene in scenes]


def _is_labelled(found: Label, labels: Sequence[Label]) -> bool:
    return any(
        label.window.holds(*found.centre) if label.crowd else label.overlap(found) >= SAME or _is_within(found, label)
        for label in labels
    )


def _is_within(found: Label, label: Label) -> bool:
    """Near the middle of a much looser box."""
    return bool((np.abs(np.subtract(found.centre, label.centre)) < np.divide(label.bbox[2:], 4)).all())


def _class_names(detector: Detector, scenes: Sequence[Scene], manifest: Manifest) -> dict[str, str]:
    """A detector that knows only "aircraft" takes the job's own word for them, if it has just one."""
    choice = manifest.classes or {}
    kinds = [*manifest.aircraft, *(manifest.placements.rows if manifest.placements else ())]
    real = {label.category for scene in scenes for label in scene.labels}
    own = real or {choice.get(kind.category, kind.category) for kind in kinds if kind.category}
    if detector.classes == (DEFAULT_CLASS,) and DEFAULT_CLASS not in choice and len(own) == 1:
        return {DEFAULT_CLASS: own.pop()}
    return {name: renamed(name, choice) or name for name in detector.classes}


def with_found(
    scenes: Sequence[Scene], manifest: Manifest, detector: Detector, workers: Workers, device: str
) -> list[Scene]:
    """The user's own labels win over what is found in the same place."""
    wanted = [scene.raster for scene in scenes if scene.rest == "auto"]
    results = iter(search(detector, wanted, DOUBTFUL, workers, device))
    names, completed = _class_names(detector, scenes, manifest), []
    for scene in scenes:
        found = next(results) if scene.rest == "auto" else []
        known = scene.labels + scene.doubtful
        found = [replace(one, category=names[one.category]) for one in found if not _is_labelled(one, known)]
        sure = [one for one in found if (one.score or 0) >= SURE]
        doubtful = [replace(one, crowd=True) for one in found if (one.score or 0) < SURE]
        more = {"labels": scene.labels + sure, "doubtful": scene.doubtful + doubtful, "others": scene.others + doubtful}
        completed.append(replace(scene, **more))  # type: ignore[arg-type]
    return completed


def at_margin(found: Sequence[Scene], given: Sequence[Scene], factor: float) -> list[Scene]:
    """With the boxes that `with_found` added to the scenes `given` made as loose as the dataset's others."""
    scenes = []
    for scene, before in zip(found, given, strict=True):
        added = [label.loosened(factor, scene.raster.extent) for label in scene.labels[len(before.labels) :]]
        scenes.append(replace(scene, labels=before.labels + added))
    return scenes
