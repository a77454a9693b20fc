"""A sun from the pixels, for each scene that has no other."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from atss.finding.emptiness import THREADS
from atss.finding.sunlight import estimate_sun
from atss.models.detector.stored import Detector
from atss.pipeline.job.scenes import Scene
from atss.progress import progress


def with_suns(scenes: Sequence[Scene]) -> list[Scene]:
    """One that shows no shadow keeps the sun drawn from the seed, which then has nothing to contradict."""
    unknown = [index for index, scene in enumerate(scenes) if scene.sun.origin == "seed" and scene.split == "train"]
    lit = list(scenes)
    if not unknown:
        return lit
    detector = Detector.open(None)
    with ThreadPoolExecutor(THREADS) as threads, progress("Finding the sun", len(unknown)) as advance:
        suns = threads.map(lambda index: estimate_sun(detector, scenes[index].raster, scenes[index].labels), unknown)
        for index, sun in zip(unknown, suns, strict=True):
            lit[index] = replace(scenes[index], sun=sun or scenes[index].sun)
            advance(1)
    return lit
