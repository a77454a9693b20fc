"""Which of a user's classes are aircraft, and what they are to be called."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from atss.errors import AtssError, suggestion
from atss.labels.label import DOUBTFUL_CLASS

Choice = dict[str, str]  # the classes to keep, in order, each with its new name
ClassesGiven = str | Sequence[str] | Mapping[str, str] | None

# The vocabularies of DOTA, xView, DIOR, FAIR1M, NWPU and OpenStreetMap. A name with none of these words is an aircraft.
AREAS = frozenset({
    "aerodrome", "airfield", "airport", "apron", "area", "baseballfield", "basketballcourt", "court", "diamond",
    "field", "golffield", "groundtrackfield", "harbor", "harbour", "helipad", "intersection", "lot", "roundabout",
    "runway", "site", "stand", "taxiway", "tenniscourt",
})  # fmt: skip
OBJECTS = frozenset({
    "barge", "bicycle", "boat", "bridge", "building", "bulldozer", "bus", "car", "chimney", "container", "crane",
    "dam", "excavator", "facility", "ferry", "grader", "hangar", "hut", "loader", "locomotive", "mixer",
    "motorboat", "motorcycle", "oil", "overpass", "person", "pool", "pylon", "sailboat", "shed", "ship", "stacker",
    "stadium", "station", "storagetank", "straddle", "tank", "tent", "terminal", "tower", "tractor", "trailer",
    "train", "trainstation", "truck", "tugboat", "van", "vehicle", "vessel", "warship", "windmill", "yacht",
})  # fmt: skip
AIRCRAFT = frozenset(
    ["aerial", "aeroplane", "aircraft", "airliner", "airplane", "drone", "flying", "helicopter", "jet", "plane"]
)
# These outweigh a word for aircraft, as in "Aircraft Hangar" and "jet bridge".
BESIDE_AIRCRAFT = re.compile(r"(aircraft|airplane|plane|jet|helicopter) (hangar|shelter|carrier|bridge|tug|stand|pad)$")


@cache
def _words(name: str) -> tuple[str, ...]:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return tuple(word[:-1] if word.endswith("s") and word != "bus" else word for word in words)


def is_aircraft(name: str) -> bool:
    words = _words(name)
    if BESIDE_AIRCRAFT.search(" ".join(words)):
        return False
    return not AIRCRAFT.isdisjoint(words) or (AREAS.isdisjoint(words) and OBJECTS.isdisjoint(words))


def is_area(name: str) -> bool:
    """Such a label says nothing of whether the ground in it is free."""
    return not is_aircraft(name) and not AREAS.isdisjoint(_words(name))


def choice_of(given: ClassesGiven) -> Choice | None:
    """From a list, a mapping, or text such as "plane=aircraft,helicopter"."""
    if not given:
        return None
    if isinstance(given, Mapping):
        return {str(old): str(new) for old, new in given.items()}
    if not isinstance(given, str):
        return {str(name): str(name) for name in given}
    pairs = (part.partition("=") for part in given.split(",") if part.strip())
    return {old.strip(): new.strip() or old.strip() for old, _, new in pairs}


def renamed(name: str, choice: Choice | None) -> str | None:
    """None for a class that is not kept."""
    if name == DOUBTFUL_CLASS:
        return None
    if not choice:
        return name if is_aircraft(name) else None
    return choice.get(name, name if name in choice.values() else None)


def check_known(choice: Choice | None, known: Iterable[str]) -> None:
    """A misspelt class would lose all its labels."""
    known = list(known)
    for old in choice or ():
        if old not in known:
            raise AtssError(f"classes: nothing is labelled '{old}'. {suggestion(old, known)}")
