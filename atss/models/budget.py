"""How long a model may train."""

from dataclasses import dataclass

from atss.options import TRAINING_MINUTES


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first."""

    steps: int | None = None
    minutes: float | None = None

    @classmethod
    def of(cls, steps: int | None, minutes: float | None) -> Budget:
        return cls(steps, minutes or (None if steps else TRAINING_MINUTES))

    def spent(self, steps: int, seconds: float) -> float:
        return max(steps / self.steps if self.steps else 0, seconds / 60 / self.minutes if self.minutes else 0)
