"""The real labels of a job's scenes: how many of each class in each split, and what looks wrong about them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from atss.labels.ledger import Ledger, describe
from atss.labels.read import Reading
from atss.pipeline.job.scenes import Scene

NEAR_DUPLICATE = 0.7  # intersection over union; two labellings of one aircraft reach about 0.85
AIRCRAFT_METRES = (3, 130)  # the longer side of a box, from a microlight's to that of the largest on the diagonal
MOST_ODD = 0.2  # a larger share of odd sizes is not a few slips


def _near_duplicates(scene: Scene) -> int:
    """Along x in order, so that each box is compared only with those that it could overlap."""
    labels, count = sorted(scene.labels, key=lambda label: label.bbox[0]), 0
    for index, label in enumerate(labels):
        reach = label.bbox[0] + (1 - NEAR_DUPLICATE) * label.bbox[2]
        other = index + 1
        while other < len(labels) and labels[other].bbox[0] <= reach:
            if label.overlap(labels[other]) >= NEAR_DUPLICATE:
                count += 1
                break
            other += 1
    return count


def _notes(
    scenes: Sequence[Scene], counts: dict[str, Counter[str]], classes: Sequence[str], drawn: set[str]
) -> Iterator[str]:
    for name in classes:
        has = [split for split, found in counts.items() if found[name]] + ["train"] * (name in drawn)
        if not has:
            yield f"The class '{name}' has no labels."
        elif lacking := [split for split in counts if split not in has and (split == "train" or counts[split])]:
            yield f"The class '{name}' has no labels in {' or '.join(lacking)}."
    if doubled := {scene.name: count for scene in scenes if (count := _near_duplicates(scene))}:
        worst = max(doubled, key=doubled.__getitem__)
        yield f"{sum(doubled.values()):,} boxes nearly repeat another, as in {worst}. All are kept."
    sized = [
        (scene, max(one.bbox[2:]) * scene.gsd)
        for scene in scenes
        for one in scene.labels
        if one.visible == 1 and not one.crowd
    ]
    if odd := [(scene, metres) for scene, metres in sized if not AIRCRAFT_METRES[0] <= metres <= AIRCRAFT_METRES[1]]:
        typical = np.median([metres for _, metres in odd])
        advice = "Check `gsd`." if len(odd) > MOST_ODD * len(sized) else "Check them, and that scene's `gsd`."
        yield (
            f"{len(odd):,} of {len(sized):,} boxes have a size that no aircraft has, about {typical:.3g} m, "
            f"as in {odd[0][0].name}. {advice}"
        )


def class_order(reading: Reading, scenes: Sequence[Scene], drawn: set[str]) -> list[str]:
    """The user's order first, then other real classes, then those that are only synthetic."""
    real = {label.category for scene in scenes for label in scene.labels}
    return list(dict.fromkeys([*reading.order, *sorted(real), *sorted(drawn)]))


def census(scenes: Sequence[Scene], ledger: Ledger, classes: Sequence[str], drawn: set[str]) -> dict[str, Any]:
    """`drawn` are the classes that have synthetic aircraft."""
    counts: dict[str, Counter[str]] = {}
    for scene in scenes:
        counts.setdefault(str(scene.split), Counter()).update(label.category for label in scene.labels)
    kept = {split: {name: own[name] for name in classes if own[name]} for split, own in counts.items()}
    found = {
        "found": sum(label.score is not None for scene in scenes for label in scene.labels),
        "doubtful": sum(len(scene.doubtful) for scene in scenes),
    }
    return {
        "kept": kept,
        **(found if any(scene.has_found for scene in scenes) else {}),
        **ledger.as_record(),
        "notes": list(_notes(scenes, counts, classes, drawn)),
    }


def census_lines(record: dict[str, Any]) -> list[str]:
    """What was kept."""
    lines = []
    for split, found in record.get("kept", {}).items():
        listed = ", ".join(f"{count:,} {name!r}" for name, count in found.items())
        lines.append(f"Real labels in {split}: {listed or 'none'}")
    if "found" in record:
        lines.append(
            f"A detector found {record['found']:,} of them; {record['doubtful']:,} doubtful ones are painted out"
        )
    return lines


def doubts(record: dict[str, Any]) -> list[str]:
    return [*map(describe, record["set_aside"]), *record["notes"]]
