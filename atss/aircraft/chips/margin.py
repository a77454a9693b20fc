"""How much looser than the aircraft this user draws boxes."""

from typing import NamedTuple

import numpy as np

from atss.aircraft.chips.cut import ChipSet

MOST_MARGIN = 1.2
FEWEST_EXAMPLES = 3
TIGHT = 1.02  # under this, the difference is rounding


class Margin(NamedTuple):
    value: float
    origin: str
    examples: int = 0


def measure_margin(examples: ChipSet) -> Margin:
    if (count := len(examples.margins) // 2) < FEWEST_EXAMPLES:
        return Margin(1.0, "default")
    low, high = np.percentile(examples.margins, (15, 85))  # a mask that leaks or lacks a wing is far off
    margin = float(np.clip(examples.margins, low, high).mean())
    return Margin(round(min(margin, MOST_MARGIN), 3) if margin > TIGHT else 1.0, "examples", count)
