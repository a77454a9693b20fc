import numpy as np
import pytest
from scipy import linalg
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.neighbors import NearestNeighbors

from atss.reports import statistics
from atss.reports.statistics import SIGMAS, Sample


@pytest.fixture
def sets(rng):
    return rng.normal(size=(90, 6)), rng.normal(0.5, 1.3, (70, 6))


def unbiased(kernel, x, y):
    within = [(kernel(a, a).sum() - kernel(a, a).trace()) / len(a) / (len(a) - 1) for a in (x, y)]
    return sum(within) - 2 * kernel(x, y).mean()


def test_mmd_and_kid_against_scikit_learn(sets):
    def mixture(a, b):
        return np.mean([rbf_kernel(a, b, gamma=0.5 / sigma**2) for sigma in SIGMAS], axis=0)

    x, y = map(Sample.of, sets)
    assert len(SIGMAS) == 16 and SIGMAS[[0, -1]] == pytest.approx([1e-6, 1e6])
    assert statistics.mmd(x, y).value == pytest.approx(unbiased(mixture, *sets), abs=1e-6)
    assert statistics.kid(x, y).value == pytest.approx(unbiased(polynomial_kernel, *sets), rel=1e-6)
    assert statistics.mmd(x, y).without_first[0] == pytest.approx(
        unbiased(mixture, sets[0][x.kept[1]], sets[1]), abs=1e-6
    )


def test_both_mmds_cover_the_closed_form_for_gaussians(rng):
    width = SIGMAS**2 + 2  # unit Gaussians in two dimensions, 1.5 apart
    exact = np.mean(2 * SIGMAS**2 / width * (1 - np.exp(-(1.5**2) / 2 / width)))
    x, y = (Sample.of(rng.normal(size=(20_000, 2)) + np.array([shift, 0])) for shift in (0, 1.5))
    some = np.arange(20_000) < 800
    for figure in (statistics.linear_mmd(x, y, rng), statistics.mmd(x.part(some), y.part(some)).interval()):
        assert exact / 2 < figure["low"] < exact < figure["high"]


@pytest.mark.parametrize("rows", [5, 70])
def test_fid_against_the_matrix_root(sets, rows):
    x, y = (points[:rows] for points in sets)
    a, b = np.cov(x.T), np.cov(y.T)
    expected = ((x.mean(0) - y.mean(0)) ** 2).sum() + np.trace(a + b) - 2 * (linalg.eigvals(a @ b) ** 0.5).real.sum()
    assert statistics.fid(Sample.of(x), Sample.of(y)).value == pytest.approx(expected, rel=1e-5)


def test_precision_against_scikit_learn_and_recall_exposes_collapse(sets, rng):
    x, y = sets
    radii = NearestNeighbors(n_neighbors=3).fit(y).kneighbors()[0][:, -1]
    expected = (np.linalg.norm(x[:, None] - y, axis=2) <= radii).any(1).mean()
    assert statistics.share_within(Sample.of(x), Sample.of(y))["value"] == pytest.approx(expected)
    real, collapsed = Sample.of(x), Sample.of(rng.normal(0, 0.01, (90, 6)))
    assert (
        statistics.share_within(collapsed, real)["value"] == 1
        and statistics.share_within(real, collapsed)["value"] == 0
    )


def test_two_halves_of_one_set_show_no_gap_though_its_scenes_differ(rng):
    figures = []
    for _ in range(40):
        scenes = rng.integers(24, size=200)
        features = rng.normal(size=(24, 4))[scenes] + rng.normal(size=(200, 4))
        figures.append(statistics.mmd(*Sample.of(features, scenes).halves()).interval())
    values = [figure["value"] for figure in figures]
    assert abs(np.mean(values)) < 2.5 * np.std(values) / 40**0.5
    assert np.mean([figure["low"] < 0 < figure["high"] for figure in figures]) >= 0.9
