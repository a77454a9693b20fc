"""The rounds of `atss bootstrap`: in each, a detector learns from the last one's labels, within the time left."""

import logging
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from atss.commands.generate import generate
from atss.commands.train.detector import train_detector
from atss.manifest import Manifest
from atss.pipeline.job.load import Job, load_job
from atss.pipeline.job.scenes import Scene
from atss.storage.files import read_json, write_json
from atss.workers import Workers

ROUNDS = 3
SETTLED = 0.02  # the share of the aircraft that a round may gain or lose
SAME = 0.5  # intersection over union of one aircraft in two rounds
SHORTEST_TRAINING = 0.1  # of the time allowed; with less left than this, no further round begins
SPARE = 1.3  # times what generating and finding have taken, which is kept back for doing so again

log = logging.getLogger(__name__)


def _changed(before: Sequence[Scene], after: Sequence[Scene]) -> int:
    count = 0
    for old, new in zip(before, after, strict=True):
        kept = sum(any(label.overlap(other) >= SAME for other in old.labels) for label in new.labels)
        count += max(len(old.labels) - kept, 0) + len(new.labels) - kept
    return count


class Rounds:
    """Their datasets and detectors are kept in the cache until the run ends, so that it can resume."""

    def __init__(self, manifest: Manifest, folder: Path, minutes: float, started: float, **machine: Any) -> None:
        self.manifest, self.folder, self.allowed, self.machine = manifest, folder, 60 * minutes, machine
        path = folder / "rounds.json"
        self.record: dict[str, Any] = (
            read_json(path) if path.is_file() else {"rounds": [], "seconds": 0, "finding": 0, "generating": 0}
        )
        self._began = started - self.record["seconds"]
        self._note("finding", started)

    def _note(self, task: str | None = None, started: float = 0) -> None:
        if task:
            self.record[task] = max(self.record[task], time.monotonic() - started)
        self.record["seconds"] = time.monotonic() - self._began
        write_json(self.folder / "rounds.json", self.record)

    def detector(self, number: int) -> Path | None:
        return self.folder / f"detector-{number}" if number else self.manifest.detector

    def _manifest(self, number: int) -> Manifest:
        """With the labels of that round's detector, and tiles that are quick to write."""
        output = self.manifest.output.model_copy(update={"image": "jpg", "formats": ["coco"]})
        return self.manifest.model_copy(update={"detector": self.detector(number), "output": output})

    def _find(self, number: int) -> Job:
        started = time.monotonic()
        with Workers(self.machine["workers"]) as workers:
            job = load_job(self._manifest(number), self.machine["device"], workers)
        self._note("finding", started)
        return job

    def _training_seconds(self, rounds: int) -> float:
        """For each of that many more rounds, leaving time to write the results."""
        chores = SPARE * (self.record["finding"] + self.record["generating"])
        return (self.allowed - (time.monotonic() - self._began) - chores) / rounds - chores

    def _train(self, number: int, most_rounds: int) -> None:
        dataset, started = self.folder / f"dataset-{number}", time.monotonic()
        generate(self._manifest(number - 1), dataset, **self.machine)
        self._note("generating", started)
        fitting = (self._training_seconds(left) for left in range(most_rounds - number + 1, 0, -1))
        shortest = SHORTEST_TRAINING * self.allowed
        seconds = next((one for one in fitting if one >= shortest), shortest)
        seconds = self.record.setdefault(f"training-{number}", seconds)  # a resumed round keeps its budget
        self._note()
        log.info("Round %d: training for %.1f minutes", number, seconds / 60)
        start, device = self.detector(number - 1), self.machine["device"]
        train_detector(
            dataset, self.folder / f"detector-{number}", start=start, minutes=seconds / 60, seed=number, device=device
        )

    def _count(self, job: Job, before: Job) -> None:
        counts = {key: job.census.get(key, 0) for key in ("found", "doubtful")}
        self.record["rounds"].append(counts | {"changed": _changed(before.scenes, job.scenes)})
        self._note()
        log.info("%(found)d aircraft are found, and %(doubtful)d more are doubtful", counts)

    @property
    def is_settled(self) -> bool:
        rounds = self.record["rounds"]
        return len(rounds) > 1 and rounds[-1]["changed"] <= SETTLED * rounds[-1]["found"]

    def run(self, first: Job) -> int:
        """Returns the number of the last round."""
        if not (rounds := self.record["rounds"]):
            self._count(first, first)
        most_rounds = ROUNDS if any(scene.rest == "auto" for scene in first.scenes) else 1
        job = self._find(len(rounds) - 1)
        while (number := len(rounds)) <= most_rounds and not self.is_settled:
            is_begun = number == 1 or f"training-{number}" in self.record
            if not is_begun and self._training_seconds(1) < SHORTEST_TRAINING * self.allowed:
                break
            self._train(number, most_rounds)
            before, job = job, self._find(number)
            self._count(job, before)
            shutil.rmtree(self.folder / f"dataset-{number}")
        return len(rounds) - 1
