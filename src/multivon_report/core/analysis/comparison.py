"""The figures of a head against its baseline, from their first pass."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import frozen

from multivon_report.core.analysis import statistics
from multivon_report.core.analysis.pairing import Pair
from multivon_report.core.analysis.plan import Plan, Ruler
from multivon_report.core.analysis.scope import PairedRuns, Scope
from multivon_report.core.model.report import Rate
from multivon_report.core.model.suite import EvaluatorId, Side
from multivon_report.core.model.trial import FAILED, PASSED, Runs, measured
from multivon_report.core.model.trial_log import TrialLog


class CaseDifference(NamedTuple):
    """One case's passing runs on each side, out of equally many measured runs."""

    trials: PairedRuns
    before: int
    after: int
    runs: int

    @property
    def outright(self) -> bool:
        """Whether it always passes on one side and always fails on the other."""
        return abs(self.after - self.before) == self.runs


@frozen
class Difference:
    """How the head differs from the baseline in one Scope."""

    cases: list[CaseDifference]
    fell: list[CaseDifference]
    rose: list[CaseDifference]
    p_value: float
    delta_pp: float
    net: int  # passing runs gained; the test's statistic

    @property
    def significant(self) -> bool:
        return self.p_value < statistics.ALPHA

    @property
    def rates(self) -> tuple[float, float]:
        """The pass rates of the baseline and the head over these cases."""
        before = math.fsum(case.before / case.runs for case in self.cases) / len(self.cases)
        return round(before, 9), round(before + self.delta_pp / 100, 9)


def difference_over(
    pairs: Iterable[PairedRuns], scope: Scope, rulers: Sequence[Ruler]
) -> Difference | None:
    cases = []
    for trials in pairs if rulers else ():
        before, after = scope.outcomes(trials, rulers)
        if before and scope.ruler:
            passes = before.count(PASSED), after.count(PASSED)
            cases.append(CaseDifference(trials, *passes, len(before)))
        elif before:
            cases.append(CaseDifference(trials, FAILED not in before, FAILED not in after, 1))
    if not cases:
        return None
    moved = [case for case in cases if case.after != case.before]
    changes = [case.after - case.before for case in moved]
    total = math.fsum((case.after - case.before) / case.runs for case in moved)
    return Difference(
        cases,
        [case for case in moved if case.after < case.before],
        [case for case in moved if case.after > case.before],
        statistics.sign_flip_p(changes),
        # Rounded, so that a drop of exactly 5 points is not below -5 by a floating-point hair.
        round(100 * total / len(cases), 9) + 0.0,
        sum(changes),
    )


class Comparison:
    """Pass rates and differences over the cases that the head has run."""

    def __init__(self, plan: Plan, log: TrialLog) -> None:
        self.plan, self.log = plan, log
        ran = ((case, log.results(Side.HEAD, case.key)) for case in plan.head.cases)
        self.head_trials = {case.key: trials for case, trials in ran if trials}
        self.cases = [case for case in plan.head.cases if case.key in self.head_trials]
        self.pairs = [runs for runs in self._paired(plan.pairs) if not self._unfit(runs)]
        self.former = self._paired(Pair(case, case) for case in plan.former)
        self._head_outcomes: dict[
            tuple[EvaluatorId | None, str | None], list[tuple[Runs, str]]
        ] = {}
        self._differences: dict[Scope, Difference | None] = {}

    def _paired(self, pairs: Iterable[Pair]) -> list[PairedRuns]:
        return [
            PairedRuns(pair, self.log.results(Side.BASELINE, pair.base.key), trials)
            for pair in pairs
            if (trials := self.log.results(Side.HEAD, pair.head.key))
        ]

    def _unfit(self, runs: PairedRuns) -> bool:
        """Whether this is a new case that the baseline's app cannot take."""
        failures = (trial.failure for trial in runs.base)
        refused = bool(runs.base) and all(f and (f.crashed or f.unfit) for f in failures)
        return refused and runs.pair.head.key in self.plan.new_cases

    @cached_property
    def unpaired(self) -> list[Runs]:
        """The head's trials of the cases that have no baseline result to set them against."""
        paired = {runs.pair.head.key for runs in self.pairs}
        alone = [runs for key, runs in self.head_trials.items() if key not in paired]
        return alone if self.plan.base else []

    def rulers_in(self, scope: Scope) -> list[Ruler]:
        if scope.ruler:
            return [scope.ruler]
        return [ruler for ruler in self.plan.rulers if ruler.belongs_to(scope.suite)]

    def whole_cases(self, tag: str | None = None) -> list[Scope]:
        """By the head's evaluators, and also by the base's if those are not the same."""
        head, base = (Scope(tag=tag, suite=side) for side in Side)
        return [head] if self.rulers_in(head) == self.rulers_in(base) else [head, base]

    def head_outcomes(
        self, evaluator: EvaluatorId | None = None, tag: str | None = None
    ) -> list[tuple[Runs, str]]:
        """For each case: its trials, and their outcomes on one evaluator or on all the head's."""
        if (evaluator, tag) not in self._head_outcomes:
            ids = [evaluator] if evaluator else self.plan.head.evaluator_ids
            keys = self.head_trials if tag is None else sorted(self.plan.tagged(tag))
            found = (self.log.results(Side.HEAD, key) for key in keys)
            self._head_outcomes[evaluator, tag] = [(r, r.overall(ids)) for r in found if r]
        return self._head_outcomes[evaluator, tag]

    def rate(self, evaluator: EvaluatorId | None = None, tag: str | None = None) -> Rate | None:
        """The head's pass rate."""
        shares = []
        for _, letters in self.head_outcomes(evaluator, tag):
            if runs := measured(letters):
                share = runs.count(PASSED) / len(runs)
                shares.append(share if evaluator else math.floor(share))
        return statistics.wilson(shares)

    def difference(self, scope: Scope) -> Difference | None:
        if scope not in self._differences:
            pairs = self.former if scope.former else self.pairs
            if scope.tag is not None:
                tagged = self.plan.tagged(scope.tag)
                pairs = [runs for runs in pairs if runs.pair.head.key in tagged]
            self._differences[scope] = difference_over(pairs, scope, self.rulers_in(scope))
        return self._differences[scope]

    def by_evaluator(self, former: bool = False) -> list[tuple[Ruler, Difference]]:
        found = ((r, self.difference(Scope(r, former=former))) for r in self.plan.rulers)
        return [(ruler, difference) for ruler, difference in found if difference]

    @property
    def paired_count(self) -> int:
        return max((len(difference.cases) for _, difference in self.by_evaluator()), default=0)

    @cached_property
    def new_crashes(self) -> list[PairedRuns]:
        return [
            trials
            for trials in self.pairs
            if all(trial.crashed for trial in trials.head)
            and any(not trial.failure for trial in trials.base)
        ]

    @cached_property
    def cost_ratio(self) -> float | None:
        totals = [0.0, 0.0]
        counted = False
        for _, *sides in self.pairs:
            whole = [[trial.cost for trial in trials if trial.complete] for trials in sides]
            if not all(whole):
                continue
            counted = True
            for side, costs in enumerate(whole):
                known = [cost for cost in costs if cost is not None]
                if len(known) < len(costs):
                    return None
                totals[side] += math.fsum(known) / len(known)
        before, after = totals
        if not before:
            return 1.0 if counted and not after else None
        return round(after / before, 6)
