"""Distances between two sets of features, each with a 95% interval.

Crops of one scene are alike, so intervals come from a jackknife that leaves out whole scenes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import stats

SIGMAS = np.logspace(-6, 6, 16)
FOLDS = 10
FEWEST_SCENES = 4  # with fewer, crops are treated as independent
NEIGHBOURS = 3
CACHED = 2**17  # distances at a time, which stay in the processor's cache for all 16 kernels


@dataclass(frozen=True)
class Sample:
    features: np.ndarray
    scenes: np.ndarray  # numbered from 0

    @classmethod
    def of(cls, features: np.ndarray, scenes: Sequence[object] | np.ndarray | None = None) -> Sample:
        numbers = np.arange(len(features)) if scenes is None else np.unique(np.asarray(scenes), return_inverse=True)[1]
        return cls(features, numbers if numbers.max(initial=0) + 1 >= FEWEST_SCENES else np.arange(len(features)))

    def __len__(self) -> int:
        return len(self.features)

    def part(self, chosen: np.ndarray) -> Sample:
        return Sample.of(self.features[chosen], self.scenes[chosen])

    def halves(self) -> tuple[Sample, Sample]:
        """With no scene in both, and as even as that allows."""
        by_size = np.argsort(-np.bincount(self.scenes), kind="stable")
        first = np.isin(np.argsort(by_size)[self.scenes] % 4, (0, 3))
        return self.part(first), self.part(~first)

    @property
    def kept(self) -> np.ndarray:
        """Which crops count: all in the first row, and all but one fold's in each of the others."""
        folds = self.scenes % FOLDS
        return np.vstack([np.ones(len(self), bool), folds != np.unique(folds)[:, None]])


class Estimate(NamedTuple):
    value: float
    without_first: np.ndarray  # the value with each fold of the first set left out
    without_second: np.ndarray

    @classmethod
    def from_table(cls, table: np.ndarray) -> Estimate:
        """Rows and columns follow the two sets' `kept`."""
        return cls(float(table[0, 0]), table[1:, 0], table[0, 1:])

    def minus(self, other: Estimate) -> Estimate:
        """Paired, so what the two have in common does not widen the interval."""
        return Estimate(
            self.value - other.value,
            self.without_first - other.without_first,
            self.without_second - other.without_second,
        )

    def interval(self) -> dict[str, float]:
        variance = sum((len(values) - 1) * values.var() for values in self[1:])
        return around(self.value, variance**0.5, min(map(len, self[1:])) - 1)


def around(value: float, error: float, freedom: int) -> dict[str, float]:
    reach = float(stats.t.ppf(0.975, max(freedom, 1)) * error)
    return {"value": value, "low": value - reach, "high": value + reach}


def squared_distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    middle = x.mean(0)  # keeps float32 exact enough
    x, y = ((points - middle).astype(np.float32) for points in (x, y))
    return np.maximum((x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T, 0)


def rbf_mixture(squared: np.ndarray) -> np.ndarray:
    """The second paper's kernel: the mean of 16 Gaussians."""
    distances, total = torch.from_numpy(squared).flatten(), torch.zeros(squared.size)
    for part, sums in zip(distances.split(CACHED), total.split(CACHED), strict=True):
        for sigma in SIGMAS:
            sums += (part * (-0.5 / sigma**2)).clamp_(min=-80).exp_()  # the floor avoids slow denormals
    return total.div_(len(SIGMAS)).numpy().reshape(squared.shape)


def _discrepancy(x: Sample, y: Sample, kernel: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Estimate:
    """The unbiased quadratic estimate. Pairs from one scene are left out, as pairs of a crop with itself are."""

    def mean_over(a: Sample, b: Sample, pairs: np.ndarray) -> np.ndarray:
        left, right = a.kept.astype(float), b.kept.astype(float)
        return (left @ (kernel(a.features, b.features) * pairs) @ right.T) / (left @ pairs @ right.T)

    within_x, within_y = (np.diag(mean_over(one, one, one.scenes[:, None] != one.scenes)) for one in (x, y))
    return Estimate.from_table(within_x[:, None] + within_y - 2 * mean_over(x, y, np.ones((len(x), len(y)), bool)))


def mmd(x: Sample, y: Sample) -> Estimate:
    """Squared maximum mean discrepancy. Being unbiased, it can fall a little below 0."""
    return _discrepancy(x, y, lambda a, b: rbf_mixture(squared_distances(a, b)))


def kid(x: Sample, y: Sample) -> Estimate:
    def cubic(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        base = a @ b.T / a.shape[1] + 1
        return base * base * base

    return _discrepancy(x, y, cubic)


def linear_mmd(x: Sample, y: Sample, rng: np.random.Generator) -> dict[str, float]:
    """The paper's linear-time estimate (Gretton et al. 2012, lemma 14), over disjoint pairs."""
    count = min(len(x), len(y)) // 2
    (x1, x2), (y1, y2) = (one.features[rng.permutation(len(one))[: 2 * count].reshape(2, count)] for one in (x, y))
    same_x, same_y, across, back = (
        rbf_mixture(((a - b) ** 2).sum(1)) for a, b in ((x1, x2), (y1, y2), (x1, y2), (x2, y1))
    )
    terms = same_x + same_y - across - back
    return around(float(terms.mean()), float(terms.std(ddof=1)) / count**0.5, count - 1)


def moments(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and a matrix R whose RᵀR is the covariance, with as few rows as it can have."""
    centred = (points - points.mean(0, dtype=float)) / (len(points) - 1) ** 0.5
    if len(points) <= points.shape[1]:
        return points.mean(0), centred
    values, vectors = np.linalg.eigh(centred.T @ centred)
    return points.mean(0), (vectors * values.clip(0) ** 0.5).T


def frechet(a: tuple[np.ndarray, np.ndarray], b: tuple[np.ndarray, np.ndarray]) -> float:
    shared = np.linalg.norm(a[1] @ b[1].T, "nuc")  # the trace of the root of the covariances' product
    return float(((a[0] - b[0]) ** 2).sum() + (a[1] ** 2).sum() + (b[1] ** 2).sum() - 2 * shared)


def fid(x: Sample, y: Sample) -> Estimate:
    whole_x, whole_y = moments(x.features), moments(y.features)
    without_x = [frechet(moments(x.features[kept]), whole_y) for kept in x.kept[1:]]
    without_y = [frechet(whole_x, moments(y.features[kept])) for kept in y.kept[1:]]
    return Estimate(frechet(whole_x, whole_y), np.array(without_x), np.array(without_y))


def share_within(x: Sample, y: Sample) -> dict[str, float]:
    """The share of x that lies within reach of some point of y: as near as that point's third neighbour.

    With y real this is precision, and with x real it is recall (Kynkäänniemi et al. 2019).
    """
    radii = np.partition(squared_distances(y.features, y.features), NEIGHBOURS, axis=1)[:, NEIGHBOURS]
    inside = (squared_distances(x.features, y.features) <= radii).any(1)
    shares = (x.kept * inside).sum(1) / x.kept.sum(1)
    found = Estimate(float(shares[0]), shares[1:], np.zeros(FOLDS)).interval()
    return {key: min(max(value, 0.0), 1.0) for key, value in found.items()}
