"""A classifier two-sample test: how often a linear probe tells two sets apart, on ground that it was not fitted to."""

import math
from collections.abc import Sequence

import numpy as np

from atss.aircraft.sightings import Sighting
from atss.reports.gap_figures import Figure
from atss.reports.statistics import FEWEST_SCENES, around

FOLDS = 5
FEWEST_CROPS = 8
REGULARISATION = 100  # strong, since there are more features than crops
PATCH_SIDES = (math.inf, 512, 128)  # pixels: whole scenes, and where those are too few, parts of them
# The folds share most of their training crops, so their errors go together and vary more than independent ones.
SHARED_TRAINING = 1.4


def _places(first: Sequence[Sighting], second: Sequence[Sighting]) -> np.ndarray | None:
    """A number for each crop, equal for those of one place in either set."""
    for side in PATCH_SIDES:
        keys = [f"{one.scene} {one.position[0] // side} {one.position[1] // side}" for one in (*first, *second)]
        places = np.unique(keys, return_inverse=True)[1]
        if min(len(set(part)) for part in np.split(places, [len(first)])) >= FEWEST_SCENES:
            return places
    return None


def _folds(places: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each place goes, largest first, to the fold that has least of the sets that it adds to."""
    shares = np.stack([np.bincount(places, truth == kind) / (truth == kind).sum() for kind in (0, 1)], 1)
    filled, fold_of = np.zeros((FOLDS, 2)), np.zeros(len(shares), int)
    for place in np.argsort(-shares.sum(1), kind="stable"):
        fold_of[place] = (filled @ shares[place]).argmin()
        filled[fold_of[place]] += shares[place]
    return fold_of[places]


def told_apart(first: Sequence[Sighting], second: Sequence[Sighting], features: np.ndarray) -> Figure:
    """The mean over the two sets of the share named rightly, so 0.5 is chance. `features` has both sets in turn."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import PredefinedSplit, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    places = _places(first, second)
    if min(len(first), len(second)) < FEWEST_CROPS or places is None:
        note = f"each set needs {FEWEST_CROPS} crops, from {FEWEST_SCENES} places"
        return dict.fromkeys(("value", "low", "high")) | {"note": note}
    truth = np.repeat([0, 1], [len(first), len(second)])
    probe = make_pipeline(
        StandardScaler(), LogisticRegression(alpha=REGULARISATION, class_weight="balanced", max_iter=1000)
    )
    right = cross_val_predict(probe, features, truth, cv=PredefinedSplit(_folds(places, truth))) == truth
    counts = np.bincount(truth)
    shares = np.bincount(truth, right) / counts
    # What each place adds to the error. A perfect score shows none, so independent crops set the least there can be.
    by_place = np.bincount(places, (right - shares[truth]) / counts[truth] / 2)
    softened = (shares * counts + 1) / (counts + 2)
    fewest_places = min(len(set(places[truth == kind])) for kind in (0, 1))
    variance = max(
        (by_place**2).sum() * fewest_places / (fewest_places - 1), (softened * (1 - softened) / counts).sum() / 4
    )
    found = around(float(shares.mean()), math.sqrt(SHARED_TRAINING * variance), fewest_places - 1)
    return {key: min(max(value, 0.0), 1.0) for key, value in found.items()}
