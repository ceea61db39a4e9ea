"""Scores, latency and tokens: how their means differ between the sides."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import fmean, median
from typing import NamedTuple

from multivon_report.core.analysis import mean_tests, statistics
from multivon_report.core.analysis.scope import Aspect, PairedRuns, Scope
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Runs

# Below this a latency is that of our own threads, so all shorter ones count as equal.
SHORTEST_LATENCY_MS = 1.0
_SCORE_ROUNDING = 0.00051  # saved runs of format 1 keep three decimals


def values_of(scope: Scope, side: Side, runs: Runs) -> list[float]:
    """One for each run in which it was measured."""
    if scope.ruler:
        return runs.scores(scope.ruler.on(side))
    answered = [trial for trial in runs if not trial.failure]
    if scope.aspect is Aspect.LATENCY:
        latencies = (trial.latency_ms for trial in answered)
        return [max(ms, SHORTEST_LATENCY_MS) for ms in latencies if ms is not None]
    usages = [trial.usage for trial in answered if trial.usage]
    return [
        u.input_tokens if scope.aspect is Aspect.INPUT_TOKENS else u.output_tokens for u in usages
    ]


def typical(scope: Scope, values: Sequence[float]) -> float:
    """For latency the median, since a process's first call pays for its imports and connection."""
    return median(values) if scope.aspect is Aspect.LATENCY else math.fsum(values) / len(values)


def mean_over_cases(scope: Scope, cases: Iterable[Runs]) -> float | None:
    """On the head."""
    found = [
        typical(scope, values) for runs in cases if (values := values_of(scope, Side.HEAD, runs))
    ]
    return round(fmean(found), 9) if found else None


class CaseAmounts(NamedTuple):
    """One case's typical value on each side, over equally many runs."""

    trials: PairedRuns
    before: float
    after: float
    runs: int

    @property
    def gain(self) -> float:
        return self.after - self.before


class Amounts:
    """One evaluator's scores, or the app's latency or tokens, over the paired cases."""

    def __init__(self, scope: Scope, pairs: Iterable[PairedRuns]) -> None:
        self._scope = scope
        self.cases: list[CaseAmounts] = []
        for trials in pairs:
            before = values_of(scope, Side.BASELINE, trials.base)
            after = values_of(scope, Side.HEAD, trials.head)
            if before and before == after:
                value = typical(scope, after)
                self.cases.append(CaseAmounts(trials, value, value, len(after)))
            elif runs := min(len(before), len(after)):
                old, new = typical(scope, before[:runs]), typical(scope, after[:runs])
                same = scope.ruler and abs(new - old) < _SCORE_ROUNDING
                self.cases.append(CaseAmounts(trials, new if same else old, new, runs))
        self.moved = [case for case in self.cases if case.gain]

    @cached_property
    def before(self) -> float:
        return round(fmean(case.before for case in self.cases), 9)

    @cached_property
    def after(self) -> float:
        return round(fmean(case.after for case in self.cases), 9)

    @property
    def delta(self) -> float:
        return round(math.fsum(case.gain for case in self.moved) / len(self.cases), 9) + 0.0

    @property
    def ratio(self) -> float | None:
        """None if the baseline has none of it, as when its calls are not seen."""
        if self.too_quick_to_time:
            return 1.0
        return round(self.after / self.before, 6) if self.before else None

    @property
    def too_quick_to_time(self) -> bool:
        quick = max(self.before, self.after) < 2 * SHORTEST_LATENCY_MS
        return quick and self._scope.aspect is Aspect.LATENCY

    @cached_property
    def _whole_runs(self) -> list[int] | None:
        """The gains in passing runs, if the scores are mere passes and failures."""
        sums = [case.gain * case.runs for case in self.moved]
        whole = self._scope.ruler and all(abs(gain - round(gain)) < 0.01 for gain in sums)
        return list(map(round, sums)) if whole else None

    @cached_property
    def p_value(self) -> float:
        if self._whole_runs is not None:
            return statistics.sign_flip_p(self._whole_runs)
        return mean_tests.permutation_p([case.gain for case in self.moved])

    @property
    def clearly_moved(self) -> bool:
        """Of scores: by the test or, since a small suite can never pass that, by the interval."""
        if not self.moved or self._whole_runs is not None:  # the pass rate tells of those
            return False
        low, high = self.interval or (self.delta, self.delta)
        return self.p_value < statistics.ALPHA or low * high > 0

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """95%, of a score's change or of another amount's ratio."""
        gains = [case.gain for case in self.cases]
        if self._scope.ruler:
            whole = self._whole_runs and any(self._whole_runs)
            return statistics.paired_interval(gains) if whole else mean_tests.t_interval(gains)
        if self.too_quick_to_time or not self.ratio:
            return None
        return mean_tests.ratio_interval([(case.before, case.after) for case in self.cases])
