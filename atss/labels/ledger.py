"""What became of every label file and record: kept, or set aside for a stated reason."""

import logging
from collections import Counter, defaultdict
from typing import Any

MOST_NAMED = 100  # places for each reason, in run.json
NAMED_ALOUD = 3

log = logging.getLogger(__name__)


class Ledger:
    def __init__(self) -> None:
        self.files: Counter[str] = Counter()  # by format
        self.declared: dict[str, None] = {}  # the classes that the files list, in their order
        self.met: set[str] = set()  # all that anything is labelled as, before renaming
        self._counts: Counter[str] = Counter()
        self._places: dict[str, list[str]] = defaultdict(list)
        self._faults: set[str] = set()

    def set_aside(self, reason: str, where: str, count: int = 1, *, is_fault: bool = True) -> None:
        """A fault may have cost an aircraft its label. A ship that is left out has not."""
        self._counts[reason] += count
        if len(self._places[reason]) < MOST_NAMED and where not in self._places[reason]:
            self._places[reason].append(where)
        if is_fault:
            self._faults.add(reason)

    def as_record(self) -> dict[str, Any]:
        set_aside = [
            {"reason": reason, "count": count, "is_fault": reason in self._faults, "where": self._places[reason]}
            for reason, count in self._counts.items()
        ]
        return {"files": dict(self.files), "set_aside": set_aside}

    def tell(self) -> None:
        for entry in self.as_record()["set_aside"]:
            log.log(logging.WARNING if entry["is_fault"] else logging.INFO, describe(entry))


def describe(entry: dict[str, Any]) -> str:
    """One of a ledger's reasons, as a line."""
    places = "; ".join(entry["where"][:NAMED_ALOUD]) + ("; …" if len(entry["where"]) > NAMED_ALOUD else "")
    return f"Set aside {entry['count']:,}: {entry['reason']}" + (f" ({places})" if entry["is_fault"] else "")
