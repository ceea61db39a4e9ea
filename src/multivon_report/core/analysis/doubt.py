"""What the first pass and the follow-up runs together say of each case, on one evaluator."""

import math
from typing import NamedTuple

from multivon_report.core.analysis.comparison import CaseDifference, Comparison
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.analysis.scope import Scope, paired_runs
from multivon_report.core.analysis.statistics import p_of_a_loss
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import FAILED, Purpose

# benchmarks/calibration.py measures what these give.
_STEADY_WEIGHT, _BROKEN_WEIGHT = 4, 8
_RUNS_TO_SEE_A_BREAK = 5
_SMALLEST_LOSS = 0.01  # of runs; a smaller one is not worth running the whole suite for
_CLEAR_P = 0.002  # by then there are enough suspects for fresh runs to confirm a small loss


class Tally(NamedTuple):
    """One case's failures in equally many runs a side. Its properties treat the sides alike."""

    case: CaseDifference
    runs: int
    base_failures: int
    head_failures: int

    @property
    def gain(self) -> int:
        return self.base_failures - self.head_failures

    @property
    def steady(self) -> bool:
        """Whether its better side has never failed."""
        return not (self.base_failures and self.head_failures)

    @property
    def flipped(self) -> bool:
        """Whether it is steady, and its worse side mostly fails."""
        return self.steady and 2 * abs(self.gain) > self.runs

    @property
    def unclear(self) -> bool:
        outright = abs(self.gain) == self.runs >= _RUNS_TO_SEE_A_BREAK
        return self.steady and bool(self.gain) and not outright

    @property
    def weight(self) -> int:
        """Below zero for a fall. A case that is flaky on its better side counts little."""
        if self.steady:
            size = _BROKEN_WEIGHT if self.flipped else _STEADY_WEIGHT
        else:
            size = int(2 * abs(self.gain) >= self.runs)
        return size * ((self.gain > 0) - (self.gain < 0))


class Tallies(list[Tally]):
    """One evaluator's cases."""

    @property
    def p_of_a_loss(self) -> float:
        return p_of_a_loss([tally.weight for tally in self])

    @property
    def leans_down(self) -> bool:
        return sum(tally.weight for tally in self) < 0

    def keeps_falling(self, runs: int) -> bool:
        """Whether stray failures, in so many runs of the whole suite, point to a small loss."""
        stray = [t.gain for t in self if t.steady and t.gain and 3 * abs(t.gain) <= t.runs]
        excess = sum(1 if gain < 0 else -1 for gain in stray)
        enough = max(0.5 + _SMALLEST_LOSS * len(self) * runs, 0.9 * math.sqrt(len(stray)))
        return excess >= enough and self.p_of_a_loss >= _CLEAR_P


def tallies(comparison: Comparison, ruler: Ruler) -> Tallies:
    scope, log, found = Scope(ruler), comparison.log, Tallies()
    difference = comparison.difference(scope)
    for case in difference.cases if difference else ():
        pair, before, after = case.trials.pair, "", ""
        if head := log.runs(Purpose.FOLLOW_UP, Side.HEAD, pair.head.key):
            base = log.runs(Purpose.FOLLOW_UP, Side.BASELINE, pair.base.key)
            before, after = scope.outcomes(paired_runs(pair, base, head, [ruler]), [ruler])
        base_failures = case.runs - case.before + before.count(FAILED)
        head_failures = case.runs - case.after + after.count(FAILED)
        found.append(Tally(case, case.runs + len(after), base_failures, head_failures))
    return found
