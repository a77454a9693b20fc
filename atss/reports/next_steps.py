"""What to change in the manifest to narrow the gap, most promising first."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import yaml
from scipy import stats

from atss.aircraft.sightings import Sighting
from atss.manifest import Kind
from atss.reports.gap_figures import Figure
from atss.reports.gap_views import Trait
from atss.scenes.look import USUAL_BLUR

# A step's weight runs from 0 to 1. For a trait it is measured: how well that trait alone sorts the two sets.
NOTICEABLE = 0.2
# These cannot be measured from the crops, so they rank below any trait that plainly differs.
SUN_WEIGHT, GROUND_WEIGHT, REFINER_WEIGHT = 0.35, 0.3, 0.25
LOW_RECALL = 0.5
Entry = dict[str, Any]


class Step(NamedTuple):
    weight: float
    title: str
    why: str
    yaml: str


def _yaml(key: str, value: Any) -> str:
    return yaml.safe_dump({key: value}, sort_keys=False, default_flow_style=None, allow_unicode=True, width=200)


def _as_typed(entry: Entry) -> Entry:
    """Without the defaults that run.json spells out."""
    defaults = {field.alias or name: field.default for name, field in Kind.model_fields.items()}
    return {key: value for key, value in entry.items() if key not in defaults or defaults[key] != value}


class _Advisor:
    def __init__(self, drawn: Sequence[Sighting], run: dict[str, Any] | None) -> None:
        self.drawn = drawn
        self.run = run or {}
        self.manifest = self.run.get("manifest", {})
        unknown = [{"type": "airliner", "class": drawn[0].label.category, "count": len(drawn)}]
        self.aircraft = [_as_typed(entry) for entry in self.manifest.get("aircraft") or unknown]

    def _each_aircraft(self, change: Callable[[Entry], Entry]) -> str:
        return _yaml("aircraft", [entry | change(entry) for entry in self.aircraft])

    def _first_scene(self, **keys: Any) -> str:
        return _yaml("scenes", [(self.manifest.get("scenes") or [{"path": "scenes/"}])[0] | keys])

    def for_trait(self, trait: Trait) -> Step:
        real, drawn = trait.values["real"], trait.values["synthetic"]
        weight = abs(2 * stats.mannwhitneyu(real, drawn).statistic / len(real) / len(drawn) - 1)
        ratio = float(np.median(real) / max(np.median(drawn), 1e-6))
        own, wanted = trait.medians["synthetic"], trait.medians["real"]
        why = f"Their median {trait.name} ({trait.unit}) is {own:g}, against {wanted:g} for real ones."
        if trait.name == "size":
            lengths = [one.label.details["length"] for one in self.drawn if "length" in one.label.details] or [38]
            shortest_longest = np.percentile(real, (10, 90)) * np.median(lengths) / np.median(drawn)
            length = shortest_longest.clip(1, 150).round(1).tolist()
            return Step(weight, "Match their size", why, self._each_aircraft(lambda _: {"length": list(length)}))
        if trait.name == "brightness":
            text = self._each_aircraft(
                lambda one: {"exposure": min(max(round(one.get("exposure", 1) * ratio, 2), 0.2), 3)}
            )
            return Step(weight, "Make them brighter" if ratio > 1 else "Make them darker", why, text)
        text = self._each_aircraft(lambda one: {"blur": min(round(one.get("blur", USUAL_BLUR) / ratio, 2), 8)})
        return Step(weight, "Make them sharper" if ratio > 1 else "Make them softer", why, text)

    def others(self, recall: float | None) -> Iterator[Step]:
        if recall is not None and recall < LOW_RECALL:
            first, used = self.aircraft[0], {entry["type"] for entry in self.aircraft}
            like = {"class": first.get("class", first["type"]), "count": max(first["count"] // 5, 1)}
            more = [{"type": name} | like for name in ("airliner", "business", "transport") if name not in used]
            why = f"They cover only {recall:.0%} of the real ones. Add the kinds that are least covered."
            yield Step(LOW_RECALL - recall + NOTICEABLE, "Add more kinds", why, _yaml("aircraft", self.aircraft + more))
        if any(scene["sun"]["origin"] == "seed" for scene in self.run.get("scenes", ())):
            why = "The sun was drawn at random, so shadows may contradict the scene's. Put in its true angles."
            yield Step(SUN_WEIGHT, "Give the sun", why, self._first_scene(sun={"azimuth": 140, "elevation": 50}))
        if any(one.label.details.get("ground") in ("pavement", "other") for one in self.drawn):
            why = "Without zones, some aircraft stand on roads, roofs or grass. Name a file of your aprons."
            yield Step(GROUND_WEIGHT, "Keep them on aprons", why, self._first_scene(zones="aprons.geojson"))
        if not self.manifest.get("refiner"):
            why = "A refiner gives them your sensor's look. Make one with `atss train refiner`."
            yield Step(REFINER_WEIGHT, "Refine them", why, "refiner: models/refiner\n")


def next_steps(
    drawn: Sequence[Sighting], traits: Sequence[Trait], recall: Figure, run: dict[str, Any] | None
) -> list[dict[str, Any]]:
    """`run` is the synthetic dataset's record, whose own entries the YAML repeats."""
    advisor = _Advisor(drawn, run)
    steps = [*map(advisor.for_trait, traits), *advisor.others(recall["value"])]
    ranked = sorted((step for step in steps if step.weight >= NOTICEABLE), key=lambda step: -step.weight)
    return [{"title": step.title, "why": step.why, "yaml": step.yaml} for step in ranked]
