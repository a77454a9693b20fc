"""Choosing among a family's types as the real aircraft do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from atss.pipeline.job.fleets import Fleet
from atss.pipeline.survey.neighbours import Neighbour

FEWEST_REAL = 30
LIKE_REAL = 0.6  # of the aircraft. The rest keep the family's own mix, since the next airport will have other types
LENGTH_ERROR = 0.1  # of a length that is taken from a box, as a share
STEP = 0.02  # to which the logarithms of lengths are rounded, so that thousands are quick to compare


def sized_like(fleet: Fleet, real: Sequence[Neighbour]) -> Fleet:
    """With odds that favour the lengths of the real aircraft of its class."""
    sizes, lengths = fleet.sizes, [one.length for one in real if one.category == fleet.category and one.length > 0]
    if fleet.length or len(lengths) < FEWEST_REAL:
        return fleet
    seen, counts = np.unique(np.rint(np.log(lengths) / STEP), return_counts=True)
    usual = sizes.odds / sizes.odds.sum()
    fits = usual * np.exp(-0.5 * ((seen[:, None] * STEP - np.log(sizes.lengths)) / LENGTH_ERROR) ** 2)
    # Each real aircraft shares one vote among the types that it could be. One that is like none has next to no vote.
    votes = counts @ (fits / (fits.sum(1, keepdims=True) + 1e-3)) / len(lengths)
    odds = LIKE_REAL * votes + (1 - LIKE_REAL * votes.sum()) * usual
    return replace(fleet, sizes=replace(sizes, odds=odds))
