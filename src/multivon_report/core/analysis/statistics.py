"""Intervals and exact tests. The case is the unit throughout."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from multivon_report.core.model.report import Rate
from multivon_report.core.model.trial import FAILED

ALPHA = 0.05
FEWEST_FLIPS = 6  # 2 * 0.5**6 is the first two-sided p below ALPHA
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)


def wilson(shares: Sequence[float]) -> Rate | None:
    """The mean of each case's share of passing runs, with an interval on the number of cases."""
    if not shares:
        return None
    cases = len(shares)
    mean = math.fsum(shares) / cases
    centre = (cases * mean + _Z**2 / 2) / (cases + _Z**2)
    reach = _Z * math.sqrt(cases * mean * (1 - mean) + _Z**2 / 4) / (cases + _Z**2)
    return Rate(
        mean, max(0.0, min(mean, centre - reach)), min(1.0, max(mean, centre + reach)), cases
    )


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Agresti and Min's 95% interval: two added pseudo-cases keep it honest when few cases move."""
    cases = len(differences) + 2
    mean = math.fsum(differences) / cases
    variance = (math.fsum(d * d for d in differences) + 1) / cases - mean**2
    reach = _Z * math.sqrt(variance / cases)
    observed = math.fsum(differences) / len(differences)
    return max(-1.0, min(observed, mean - reach)), min(1.0, max(observed, mean + reach))


def sign_flip_p(differences: Iterable[int]) -> float:
    """Exact and two-sided: how often random signs give a sum at least as far from zero."""
    moved = [difference for difference in differences if difference]
    # The sum of the differences that get a plus sign, up to the observed tail.
    tail = min(sum(d for d in moved if d > 0), -sum(d for d in moved if d < 0))
    chances = np.zeros(tail + 1)
    chances[0] = 1.0
    for size in map(abs, moved):
        if size <= tail:
            chances[size:] += chances[:-size]
        chances *= 0.5
    return min(1.0, 2 * float(chances.sum()))


def p_of_a_loss(gains: Sequence[int]) -> float:
    """The sign-flip test, or 1 unless the gains lean down."""
    return sign_flip_p(gains) if sum(gains) < 0 else 1.0


class Stratum(NamedTuple):
    """One case's fresh runs."""

    base_runs: int
    base_failures: int
    head_runs: int
    head_failures: int

    @classmethod
    def of(cls, before: str, after: str) -> "Stratum":
        return cls(len(before), before.count(FAILED), len(after), after.count(FAILED))


def stratified_p(strata: Iterable[Stratum]) -> float:
    """Exact and one-sided: given each case's failures, would the head get this many by chance?

    A failure on a case that nearly always passes counts double. The weight depends only on the
    case's total, which the test holds fixed, and it keeps flaky cases from drowning out a small
    drop that is spread over all the steady ones.
    """
    chances = np.ones(1)
    observed = 0
    for (base_runs, base_failures, head_runs, head_failures), repeats in Counter(strata).items():
        runs, failures = base_runs + head_runs, base_failures + head_failures
        weight = 2 if 4 * failures <= runs else 1
        observed += weight * head_failures * repeats
        split = np.zeros(weight * failures + 1)
        split[::weight] = [
            math.comb(head_runs, k) * math.comb(base_runs, failures - k) / math.comb(runs, failures)
            for k in range(failures + 1)
        ]
        for _ in range(repeats if failures else 0):
            chances = np.convolve(chances, split)
    return min(1.0, float(chances[observed:].sum()))
