"""The mix of families that `init` proposes, from the sizes of the real aircraft."""

from collections.abc import Sequence

import numpy as np

from atss.aircraft.catalogue import types_named

# Shares of a civil airport's aircraft, with enough of the rare kinds for a detector to learn them.
USUAL = {"airliner": 0.8, "business": 0.07, "turboprop": 0.03, "light": 0.03, "transport": 0.03, "fighter": 0.02,
         "helicopter": 0.02}  # fmt: skip
FEWEST_REAL = 8
LIKE_REAL = (
    0.75  # of the aircraft. The rest keep the usual mix, since small and unusual ones are the first to be missed
)
SIZE_ERROR = 0.2  # of a size that is taken from a box, as a share


def _likelihood(family: str, sizes: np.ndarray) -> np.ndarray:
    own, odds = np.array([(max(one.length, one.span or 0), one.share) for one in types_named(family).values()]).T
    return np.exp(-0.5 * (np.log(sizes[:, None] / own) / SIZE_ERROR) ** 2) @ odds / odds.sum()


def fleet_mix(sizes: Sequence[float], shortest: float) -> dict[str, float]:
    """`sizes` are those of real aircraft, and `shortest` is the least that can be made out, both in metres."""
    families = [
        name
        for name in USUAL
        if name == "airliner" or all(one.length >= shortest for one in types_named(name).values())
    ]
    shares = np.array([USUAL[name] for name in families])
    shares /= shares.sum()
    if len(sizes) >= FEWEST_REAL:
        # Each real aircraft shares one vote among the families that it could be of.
        fits = shares * np.column_stack([_likelihood(name, np.array(sizes)) for name in families]) + 1e-9 * shares
        shares = LIKE_REAL * (fits / fits.sum(1, keepdims=True)).mean(0) + (1 - LIKE_REAL) * shares
    return dict(zip(families, shares.tolist(), strict=True))
