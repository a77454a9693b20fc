"""What a domain-gap report may conclude. Too little evidence is never evidence of likeness."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from atss.aircraft.sightings import Sighting
from atss.reports.gap_figures import Figure
from atss.reports.statistics import FEWEST_SCENES

CHANCE = 0.5
NEAR_CHANCE = 0.65  # a probe whose whole interval is under this has found little
FEWEST_FOR_CLOSE = 100  # crops in each set; on fewer, a probe may fail for want of examples


class Finding(NamedTuple):
    name: Literal["distinguishable", "close", "inconclusive"]
    needs: str | None = None  # to settle it


def _ground_differs_too(real: Sequence[Sighting], drawn: Sequence[Sighting]) -> bool:
    """With a few scenes that only one set has, a probe can tell the sets apart by their ground alone."""
    fewer, more = sorted(({one.scene for one in found} for found in (real, drawn)), key=len)
    return len(fewer) < FEWEST_SCENES and not fewer <= more


def _more_crops(real: int, drawn: int, probe: Figure) -> str:
    fewest, wanted = min(real, drawn), FEWEST_FOR_CLOSE
    if probe["value"] is not None:  # the interval narrows as the root of the count
        room = max(probe["value"] - CHANCE, NEAR_CHANCE - probe["value"])
        wanted = max(wanted, fewest * max(((probe["high"] - probe["low"]) / 2 / room) ** 2, 2))
    wanted = 50 * math.ceil(wanted / 50)
    short = [f"{kind} (there are {count})" for kind, count in (("real", real), ("synthetic", drawn)) if count < wanted]
    return f"about {wanted} whole aircraft, from more scenes, that are {' and as many '.join(short)}"


def conclude(real: Sequence[Sighting], drawn: Sequence[Sighting], probe: Figure, gap: Figure, floor: Figure) -> Finding:
    """`gap` is the MMD between the sets, and `floor` that between two halves of the real one."""
    if _ground_differs_too(real, drawn):
        return Finding(
            "inconclusive", f"aircraft from at least {FEWEST_SCENES} scenes in each set, or from the same scenes"
        )
    probe_tells = probe["value"] is not None and probe["low"] > CHANCE
    # MMD sees what a linear probe cannot, such as too little variety.
    mmd_tells = gap["value"] is not None and floor["value"] is not None and gap["low"] > max(floor["high"], 0)
    if probe_tells or mmd_tells:
        return Finding("distinguishable")
    if min(len(real), len(drawn)) >= FEWEST_FOR_CLOSE and probe["value"] is not None and floor["value"] is not None:
        floor_width = floor["high"] - floor["low"]
        if probe["high"] < NEAR_CHANCE and gap["high"] <= max(floor["high"], 0) + floor_width:
            return Finding("close")
    return Finding("inconclusive", _more_crops(len(real), len(drawn), probe))


def _refining(removed: Figure, gap: Figure) -> str:
    share = abs(removed["value"]) / max(gap["value"], 1e-9)
    if removed["low"] > 0:
        return f"Refining closes {min(share, 1):.0%} of the gap."
    return f"Refining widens the gap by {share:.0%}." if removed["high"] < 0 else "Refining makes no clear difference."


def verdict(finding: Finding, figures: dict[str, dict[str, Figure]], refiner_has_seen_them: bool) -> str:
    sentences = {
        "distinguishable": ["The synthetic aircraft can be told from the real ones."],
        "close": ["The synthetic aircraft are close to the real ones, as these features see them."],
        "inconclusive": [
            "There is too little evidence to say how real the synthetic aircraft are.",
            f"It would take {finding.needs}.",
        ],
    }[finding.name]
    if (probe := figures["probe"]["synthetic_real"])["value"] is not None:
        value, low, high = (round(100 * probe[key]) for key in ("value", "low", "high"))
        sentences.append(f"A probe tells them apart {value} times in 100 ({low} to {high}), where 50 is chance.")
    precision, recall = (figures[name]["synthetic_real"]["value"] for name in ("precision", "recall"))
    if precision is not None and finding.name != "inconclusive":
        sentences.append(
            f"{precision:.0%} of them look like some real aircraft, and they cover {recall:.0%} of the real ones."
        )
    if removed := figures["mmd"].get("removed_by_refining"):
        sentences.append(_refining(removed, figures["mmd"]["synthetic_real"]))
    if refiner_has_seen_them:
        sentences.append("The refiner was trained on these real scenes, which flatters it.")
    return " ".join([*sentences, "Whether they help a detector is another question, which `atss evaluate` answers."])
