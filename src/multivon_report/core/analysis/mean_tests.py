"""Tests and intervals for paired means. scipy is slow to import, so each imports it when needed."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from multivon_report.core.analysis.statistics import ALPHA

_RESAMPLES = 19_999
_MOST_FOR_EVERY_PERMUTATION = 14


def permutation_p(
    gains: Sequence[float], alternative: Literal["two-sided", "greater"] = "two-sided"
) -> float:
    """How often the sides, swapped at random within pairs, give so large a sum. It is seeded."""
    moved = np.array([gain for gain in gains if gain])
    if len(moved) < 2:
        return 0.5 if alternative == "greater" and moved.sum() > 0 else 1.0
    from scipy import stats

    options: dict[str, Any] = {"alternative": alternative, "vectorized": True, "batch": 500}
    if len(moved) <= _MOST_FOR_EVERY_PERMUTATION:
        options |= {"permutation_type": "samples", "n_resamples": math.inf}
        return float(stats.permutation_test((moved,), np.sum, **options).pvalue)
    generator = np.random.default_rng(0)

    def swapped(size: tuple[int, ...]) -> Any:  # twenty times faster than permuting each pair
        return (2 * generator.integers(2, size=size, dtype=np.int8) - 1) * moved

    result = stats.monte_carlo_test(moved, swapped, np.sum, n_resamples=_RESAMPLES, **options)
    return float(result.pvalue)


def _reach(values: Sequence[float]) -> float:
    """Half the width of Student's 95% interval for their mean."""
    if (spread := float(np.std(values, ddof=1))) < 1e-12:
        return 0.0
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, 1 - ALPHA / 2)) * spread / math.sqrt(len(values))


def t_interval(gains: Sequence[float]) -> tuple[float, float] | None:
    """Of the mean change in a score, which lies between -1 and 1."""
    if len(gains) < 2:
        return None
    mean, reach = math.fsum(gains) / len(gains), _reach(gains)
    return max(-1.0, round(mean - reach, 9)), min(1.0, round(mean + reach, 9))


def ratio_interval(pairs: Sequence[tuple[float, float]]) -> tuple[float, float] | None:
    """Of the second mean over the first, by the delta method on the ratio's logarithm."""
    if len(pairs) < 2:
        return None
    before, after = (math.fsum(side) / len(pairs) for side in zip(*pairs, strict=True))
    factor = math.exp(min(10.0, _reach([new / after - old / before for old, new in pairs])))
    return round(after / before / factor, 6), round(after / before * factor, 6)
