import itertools
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as reference

from multivon_report.core.analysis import statistics as stats


@given(st.integers(1, 500).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_wilson_agrees_with_scipy(counts):
    passed, cases = counts
    rate = stats.wilson([1] * passed + [0] * (cases - passed))
    expected = reference.binomtest(passed, cases).proportion_ci(method="wilson")
    assert (rate.low, rate.high) == pytest.approx(tuple(expected), abs=1e-12)


@given(st.lists(st.integers(-5, 5), max_size=10))
def test_sign_flip_agrees_with_enumeration(differences):
    sums = [sum(signed) for signed in itertools.product(*((d, -d) for d in differences))]
    expected = sum(abs(total) >= abs(sum(differences)) for total in sums) / len(sums)
    assert stats.sign_flip_p(differences) == pytest.approx(expected)


@given(st.integers(1, 3000), st.integers(0, 3000), st.integers(1, 10))
def test_sign_flip_is_mcnemar_when_cases_flip_outright(down, up, runs):
    expected = reference.binomtest(down, down + up).pvalue
    p = stats.sign_flip_p([-runs] * down + [runs] * up)
    assert p == pytest.approx(expected, rel=1e-6, abs=1e-290)


@pytest.mark.parametrize("chances", [(0.1, 0.5), (0.3, 0.3), (0.05, 0.9)])
@pytest.mark.parametrize("level", [0.01, 0.05, 0.3])
def test_the_stratified_test_keeps_its_level_when_the_sides_are_alike(chances, level):
    runs, rejected = 4, 0.0
    for counts in itertools.product(range(runs + 1), repeat=4):
        strata = [stats.Stratum(runs, base, runs, head) for base, head in (counts[:2], counts[2:])]
        if stats.stratified_p(strata) <= level:
            pmf = (
                math.comb(runs, k) * chances[n // 2] ** k * (1 - chances[n // 2]) ** (runs - k)
                for n, k in enumerate(counts)
            )
            rejected += math.prod(pmf)
    assert 0 < rejected <= level


@given(st.integers(0, 14), st.integers(0, 14))
def test_one_stratum_is_fishers_test(base, head):
    table = [[head, 14 - head], [base, 14 - base]]
    expected = reference.fisher_exact(table, alternative="greater").pvalue
    assert stats.stratified_p([stats.Stratum(14, base, 14, head)]) == pytest.approx(expected)


def test_six_flips_are_the_fewest_that_count():
    flips = stats.FEWEST_FLIPS
    assert stats.sign_flip_p([-1] * flips) < stats.ALPHA < stats.sign_flip_p([-1] * (flips - 1))


@pytest.mark.parametrize(("down", "up"), [(0.02, 0), (0.14, 0), (0.2, 0.1)])
def test_the_paired_interval_covers_the_true_change(down, up):
    rng = random.Random(1)
    draws = (rng.choices([-1, 1, 0], [down, up, 1 - down - up], k=50) for _ in range(2000))
    covered = [low <= up - down <= high for low, high in map(stats.paired_interval, draws)]
    assert math.fsum(covered) / len(covered) > 0.9  # it is approximate, and the counts are discrete
