"""What the report concludes, on features whose truth is known. benchmarks/finding.py does the same on real aircraft."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from atss.reports import statistics
from atss.reports.finding import conclude
from atss.reports.probe import told_apart

FEATURES = 24


def crops(rng, count, scenes, shift=0.0):
    """Crops of one scene are alike, whichever set they are in."""
    chosen = rng.choice(scenes, count)
    looks = np.array([np.random.default_rng(scene).normal(0, 0.5, FEATURES) for scene in chosen])
    found = [SimpleNamespace(scene=str(scene), position=rng.uniform(0, 2500, 2)) for scene in chosen]
    return found, looks + rng.normal(shift, 1, (count, FEATURES))


def finding(real, drawn):
    x, y = (statistics.Sample.of(features, [one.scene for one in found]) for found, features in (real, drawn))
    probe = told_apart(real[0], drawn[0], np.concatenate([real[1], drawn[1]]))
    return conclude(real[0], drawn[0], probe, statistics.mmd(y, x).interval(), statistics.mmd(*x.halves()).interval())


@pytest.mark.parametrize("count", [30, 100, 500])
def test_halves_of_one_set_are_seldom_distinguishable_and_unlike_sets_always(rng, count):
    alike, unlike = Counter(), Counter()
    for _ in range(20):
        first, second = rng.permutation(1000)[:60].reshape(2, 30)
        alike[finding(crops(rng, count, first), crops(rng, count, second)).name] += 1
        unlike[finding(crops(rng, count, first), crops(rng, count, second, 1.2)).name] += 1
    assert alike["distinguishable"] <= 3 and unlike == {"distinguishable": 20}
    assert {30: alike["close"] == 0, 100: True, 500: alike["close"] >= 8}[count]


def test_few_crops_are_never_close_and_the_report_says_what_it_needs(rng):
    found = finding(crops(rng, 36, range(12)), crops(rng, 500, range(12)))
    assert found.name == "inconclusive" and "real (there are 36)" in found.needs and "synthetic" not in found.needs


def test_a_few_scenes_settle_it_only_if_both_sets_have_them(rng):
    assert finding(crops(rng, 150, [1]), crops(rng, 150, [1], 0.8)).name == "distinguishable"
    apart = finding(crops(rng, 150, [1]), crops(rng, 150, [2]))
    assert apart.name == "inconclusive" and "at least 4 scenes" in apart.needs


def test_too_little_variety_is_a_gap_though_no_line_separates_the_sets(rng):
    found, features = crops(rng, 300, range(40))
    assert finding(crops(rng, 300, range(40)), (found, 0.3 * features)).name == "distinguishable"
