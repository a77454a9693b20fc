"""`atss evaluate`: detectors trained on real data, on synthetic data and on both, scored on the user's own scenes."""

import logging
import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from atss import __version__
from atss.errors import AtssError
from atss.labels.label import LabelledImage
from atss.labels.read import read_labels
from atss.models.detector import TYPICAL_BOX, Detector, Example, train_detector
from atss.models.device import choose_device
from atss.options import EVALUATION_SEEDS, EVALUATION_STEPS
from atss.pictures import resize
from atss.reports import scoring
from atss.reports.leaks import refuse_leaks
from atss.reports.page import check_folder, write_report
from atss.scenes.raster import Raster
from atss.scenes.window import Window
from atss.storage.files import StrPath, cache_folder, digest, read_json, stamp, to_json, write_bytes

KIND = "atss-evaluation"
ARMS = {"real": {"real": 1.0}, "synthetic": {"synthetic": 1.0}, "both": {"real": 0.3, "synthetic": 0.7}}
PIECE, MARGIN = 1280, 192  # pixels as the detector sees them: of a piece of a scene, and around it
MOST_PIXELS = 6e8  # held for each set of training data

log = logging.getLogger(__name__)


class Zoom:
    """Brings every image to one ground resolution, at which the real aircraft are a size that the detector suits."""

    def __init__(self, real: Sequence[LabelledImage], others: Sequence[LabelledImage], gsd: float | None) -> None:
        self.metres = {image.path: image.gsd or image.open().gsd or gsd for image in (*real, *others)}
        if not all(self.metres.values()):
            log.warning("Some images have no resolution, so all are taken to share one. --gsd gives it.")
            self.metres = dict.fromkeys(self.metres, 1.0)
        sizes = [max(label.bbox[2:]) * (self.metres[image.path] or 1) for image in real for label in image.labels]
        self.wanted = float(np.median(sizes)) / TYPICAL_BOX

    def of(self, image: LabelledImage) -> float:
        return (self.metres[image.path] or 1) / self.wanted


def _pieces(image: LabelledImage, zoom: float) -> Iterator[tuple[Window, Window]]:
    """Cores that cover the image once, each with the larger window to read for it."""
    side, whole = math.ceil(PIECE / zoom), Window(0, 0, image.width, image.height)
    for y in range(0, image.height, side):
        for x in range(0, image.width, side):
            core = Window(x, y, side, side)
            yield core, core.grown(round(MARGIN / zoom)).overlap(whole) or whole


def _read(raster: Raster, window: Window, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    width, height = (max(16, round(extent * zoom)) for extent in window[2:])
    return resize(raster.read_rgb(window), width, height), np.array([width / window.width, height / window.height] * 2)


def _examples(images: Sequence[LabelledImage], zoom: Zoom, classes: list[str]) -> list[Example]:
    pieces = [(image, window) for image in images for _, window in _pieces(image, zoom.of(image))]
    labelled = [
        [label for label in image.labels if label.window.overlap(window) and not label.crowd]
        for image, window in pieces
    ]
    # A large scene is mostly bare, so bare pieces may not outnumber the others.
    found, pixels, bare = [], 0, sum(map(bool, labelled))
    for index in np.random.default_rng(0).permutation(len(pieces)):
        (image, window), labels = pieces[index], labelled[index]
        bare -= not labels
        if pixels < MOST_PIXELS and (labels or bare >= 0):
            rgb, scale = _read(image.open(), window, zoom.of(image))
            boxes = np.array([label.bbox for label in labels]).reshape(-1, 4)
            corners = (np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]] - window[:2] * 2) * scale
            found.append(Example(rgb, corners, np.array([classes.index(label.category) for label in labels], int)))
            pixels += rgb.size // 3
    return found


def _detect(model: Detector, image: LabelledImage, zoom: float) -> list[list[float]]:
    raster, found = image.open(), []
    for core, window in _pieces(image, zoom):
        rgb, scale = _read(raster, window, zoom)
        rows = model.detect(rgb)
        for (left, top, right, bottom), rest in zip(
            (rows[:, :4] / scale + window[:2] * 2).tolist(), rows[:, 4:].tolist(), strict=True
        ):
            if core.holds((left + right) / 2, (top + bottom) / 2):
                found.append([left, top, right - left, bottom - top, *rest])
    return found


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
    if abs(gain) <= 2 * math.hypot(real["spread"], both["spread"]) / seeds**0.5:
        return f"The synthetic data makes no clear difference. {figures}"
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
    gsd: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write index.html and report.json to the folder `out`, and return what report.json holds.

    Each detector's boxes are cached, so running it again resumes.
    """
    folder, hardware, root = Path(out), choose_device(device), Path(images) if images else None
    check_folder(folder, KIND, overwrite)
    sets = {
        "synthetic": read_labels(Path(synthetic)),
        "real": read_labels(Path(real), root),
        "val": read_labels(Path(val), root),
    }
    names = {key: {label.category for image in found for label in image.labels} for key, found in sets.items()}
    for key, path in (("val", val), ("real", real), ("synthetic", synthetic)):
        if not names[key] & names["val"]:
            found = (
                f"its classes are {sorted(names[key])}, and those to score are {sorted(names['val'])}"
                if names[key]
                else "it has no labels"
            )
            raise AtssError(f"{path}: {found}" + ". `class` in the manifest sets the name." * (key == "synthetic"))
    refuse_leaks(sets["val"], sets["real"] + sets["synthetic"], Path(synthetic))
    classes, zoom = sorted(set.union(*names.values())), Zoom(sets["real"], sets["synthetic"] + sets["val"], gsd)
    contents = {
        key: [(stamp(i.path), zoom.of(i), [(one.category, one.bbox) for one in i.labels]) for i in found]
        for key, found in sets.items()
    }
    pool = cache(lambda key: _examples(sets[key], zoom, classes))
    arms, mistakes = {}, {}
    for arm, shares in ARMS.items():
        runs = []
        for seed in range(seeds):
            recipe = to_json(
                [
                    __version__,
                    [contents[name] for name in (*shares, "val")],
                    shares,
                    classes,
                    steps,
                    seed,
                    hardware.type,
                ]
            )
            cached = cache_folder("detections") / f"{digest(recipe)}.json"
            if not cached.is_file():
                log.info("Training on %s, seed %d", arm, seed)
                model = train_detector(
                    list(map(pool, shares)), list(shares.values()), len(classes), steps, seed, hardware
                )
                write_bytes(cached, to_json([_detect(model, image, zoom.of(image)) for image in sets["val"]]))
            detections = read_json(cached)
            runs.append(scoring.score(sets["val"], detections, classes))
            if seed == 0:
                mistakes[arm] = scoring.mistakes(sets["val"], detections, classes)
        arms[arm] = {name: _spread([run[name] for run in runs]) for name in ("AP", "AP50")}
        arms[arm]["classes"] = {name: _spread([run["classes"][name] for run in runs]) for name in runs[0]["classes"]}
    validation = {"images": len(sets["val"]), "aircraft": sum(len(image.labels) for image in sets["val"])}
    record = {"verdict": _verdict(arms, seeds), "steps": steps, "seeds": seeds, "validation": validation, "arms": arms}
    return write_report(folder, KIND, record, mistakes=mistakes)
