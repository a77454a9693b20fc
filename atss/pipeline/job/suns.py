"""A sun from the pixels, for each scene that has no other."""

from collections.abc import Sequence
from dataclasses import replace

from atss.finding.sunlight import estimate_sun
from atss.models.detector.stored import Detector
from atss.pipeline.job.scenes import Scene
from atss.workers import Workers


def with_suns(scenes: Sequence[Scene], workers: Workers) -> list[Scene]:
    """One that shows no shadow keeps the sun drawn from the seed, which then has nothing to contradict."""
    unknown = [index for index, scene in enumerate(scenes) if scene.sun.origin == "seed" and scene.split == "train"]
    lit = list(scenes)
    if not unknown:
        return lit
    detector = Detector.open(None)
    suns = workers.map("Finding the sun", estimate_sun, [(detector, lit[n].raster, lit[n].labels) for n in unknown])
    for index, sun in zip(unknown, suns, strict=True):
        lit[index] = replace(scenes[index], sun=sun or scenes[index].sun)
    return lit
