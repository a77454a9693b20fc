"""The loop that every model trains in: budgets, checkpoints, resuming, curves and sample sheets."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from atss.errors import AtssError
from atss.models import checkpoint
from atss.models.budget import Budget
from atss.pictures import save_picture
from atss.progress import progress
from atss.storage.ownership import Outbox

STATE = "checkpoint.safetensors"
SAVE_SECONDS = 45
STEPS_PER_POINT = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage:
    name: str
    share: float  # of the budget
    step: Callable[[int, float], dict[str, Tensor]]  # the step's number and the stage's progress, to losses


class Trainer(Protocol):
    parts: dict[str, Any]  # the modules and optimisers that a checkpoint holds
    stages: list[Stage]

    def sheet(self) -> np.ndarray: ...


def run(trainer: Trainer, outbox: Outbox, budget: Budget, seed: int) -> dict[str, Any]:
    """Train, or go on from the folder's checkpoint, and return the steps and seconds of each stage.

    Each step is seeded from its number, so a resumed run ends where an undisturbed one does.
    """
    record: dict[str, Any] = {"stages": {}, "losses": {}}
    if (outbox.folder / STATE).is_file():
        record = checkpoint.read_record(outbox.folder / STATE)
        checkpoint.load_state(outbox.folder / STATE, trainer.parts)
        log.info("Resuming from %s", outbox.folder / STATE)
    saved = time.monotonic()
    for number, stage in enumerate(trainer.stages):
        done = record["stages"].setdefault(stage.name, {"steps": 0, "seconds": 0.0})
        recent = defaultdict(list)
        with progress(f"Training the {stage.name}", 1) as advance:
            shown = 0.0
            while (spent := budget.spent(**done) / stage.share) < 1 - 1e-9:
                started = time.monotonic()
                _forget(record, trainer.stages[number + 1 :])
                torch.manual_seed(int(np.random.SeedSequence([seed, number, done["steps"]]).generate_state(1)[0]))
                for name, loss in stage.step(done["steps"], spent).items():
                    recent[f"{stage.name}: {name}"].append(loss.detach())
                done["steps"] += 1
                if done["steps"] % STEPS_PER_POINT == 0:
                    _note_losses(record, recent, done["steps"])
                done["seconds"] += time.monotonic() - started
                advance(spent - shown)
                shown = spent
                if time.monotonic() - saved > SAVE_SECONDS:
                    _save(trainer, outbox, record)
                    saved = time.monotonic()
        _note_losses(record, recent, done["steps"])
    _save(trainer, outbox, record)
    return record["stages"]


def _forget(record: dict[str, Any], later: Sequence[Stage]) -> None:
    """A longer budget reopens an earlier stage, which makes what later ones learnt stale."""
    for stage in later:
        if record["stages"].pop(stage.name, None):
            record["losses"] = {key: line for key, line in record["losses"].items() if not key.startswith(stage.name)}


def _note_losses(record: dict[str, Any], recent: dict[str, list[Tensor]], step: int) -> None:
    for name, losses in recent.items():
        mean = torch.stack(losses).mean().item()
        if not np.isfinite(mean):
            raise AtssError(f"training diverged at step {step} ({name} is {mean}). Try another --seed.")
        record["losses"].setdefault(name, []).append([step, mean])
    recent.clear()


def _save(trainer: Trainer, outbox: Outbox, record: dict[str, Any]) -> None:
    with outbox.staged() as folder:
        checkpoint.save_state(folder / STATE, trainer.parts, record)
        save_picture(folder / "samples.png", trainer.sheet())
        _plot_losses(trainer, record, folder / "losses.png")
    log.debug("Saved at %s", record["stages"])


def _plot_losses(trainer: Trainer, record: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.5 * len(trainer.stages), 3.2), layout="constrained")
    for stage, axes in zip(trainer.stages, figure.subplots(1, len(trainer.stages), squeeze=False)[0], strict=True):
        axes.set(title=stage.name, xlabel="step", ylabel="loss")
        for name, points in record["losses"].items():
            if name.startswith(f"{stage.name}: "):
                axes.plot(*zip(*points, strict=True), label=name.partition(": ")[2])
                axes.legend()
    figure.savefig(path)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor, rate: float | Tensor) -> None:
    """One step that computes gradients for the optimiser's own parameters and no others."""
    (group,) = optimiser.param_groups
    group["lr"] = rate
    optimiser.zero_grad()
    loss.backward(inputs=group["params"])
    optimiser.step()


def pull(keep: float, step: int) -> float:
    """How far a running average of weights moves in a step. Its memory is short at first."""
    return 1 - min(keep, step / (step + 10))


@torch.no_grad()
def follow(average: nn.Module, live: nn.Module, share: float | Tensor) -> None:
    averaged: list[Tensor] = list(average.parameters())
    latest: list[Tensor] = list(live.parameters())
    gaps = torch._foreach_sub(latest, averaged)
    torch._foreach_mul_(gaps, share)
    torch._foreach_add_(averaged, gaps)
