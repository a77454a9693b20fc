"""What the page of found aircraft shows: the least sure first, and the few that are most worth labelling by hand."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from scipy.special import logit

from atss.labels.draw import cards_of
from atss.labels.label import Label
from atss.options import SURE
from atss.pipeline.job.scenes import Scene

MOST_SHOWN, CARD = 600, 128
WORTH_LABELLING, MOST_OF_A_SCENE = 10, 2


class Found(NamedTuple):
    scene: Scene
    label: Label
    score: float

    def as_record(self) -> dict[str, Any]:
        x, y = self.label.centre
        return {"scene": self.scene.name, "x": round(x), "y": round(y), "score": round(self.score, 2)}


def least_sure_first(scenes: Sequence[Scene]) -> list[Found]:
    labels = ((scene, label) for scene in scenes for label in scene.labels + scene.doubtful)
    return sorted((Found(scene, one, one.score) for scene, one in labels if one.score), key=lambda one: one.score)


def worth_labelling(found: Sequence[Found]) -> list[Found]:
    """Those that could go either way, from different scenes. One that an edge cuts would teach little."""
    chosen, taken = [], Counter[str]()
    most = max(MOST_OF_A_SCENE, WORTH_LABELLING // max(len({one.scene.name for one in found}), 1))
    for one in sorted(found, key=lambda one: abs(logit(one.score) - logit(SURE))):
        window = one.label.window.grown(1)
        if window.overlap(one.scene.raster.extent) == window and taken[one.scene.name] < most:
            chosen.append(one)
            taken[one.scene.name] += 1
    return chosen[:WORTH_LABELLING]


def cards(found: Sequence[Found]) -> list[dict[str, Any]]:
    """Each scene is read once."""
    found, by_scene = found[:MOST_SHOWN], defaultdict(list)
    for number, one in enumerate(found):
        by_scene[one.scene.name].append(number)
    pictures: dict[int, Any] = {}
    for numbers in by_scene.values():
        drawn = cards_of(found[numbers[0]].scene.raster, [found[number].label for number in numbers], CARD)
        pictures |= dict(zip(numbers, drawn, strict=True))
    caption = "{score:.2f} {scene} ({x}, {y})"
    return [{"rgb": pictures[n], "caption": caption.format(**one.as_record())} for n, one in enumerate(found)]
