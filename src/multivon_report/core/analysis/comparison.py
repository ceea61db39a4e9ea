"""The figures of a head against its baseline, from their first pass."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import frozen

from multivon_report.core.analysis import statistics
from multivon_report.core.analysis.amounts import Amounts, mean_over_cases
from multivon_report.core.analysis.pairing import Pair
from multivon_report.core.analysis.plan import Plan, Ruler
from multivon_report.core.analysis.scope import Aspect, PairedRuns, Scope, paired_runs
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
    for trials in pairs if rulers or scope.by_run else ():
        before, after = scope.outcomes(trials, rulers)
        if before and scope.by_run:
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
        self.head_trials |= {runs.pair.head.key: runs.head for runs in self.pairs}
        self.former = self._paired(Pair(case, case) for case in plan.former)
        self._head_outcomes: dict[
            tuple[EvaluatorId | None, str | None], list[tuple[Runs, str]]
        ] = {}
        self._differences: dict[Scope, Difference | None] = {}
        self._amounts: dict[Scope, Amounts] = {}

    def _paired(self, pairs: Iterable[Pair]) -> list[PairedRuns]:
        results, rulers = self.log.results, self.plan.rulers
        return [
            paired_runs(pair, results(Side.BASELINE, pair.base.key), trials, rulers)
            for pair in pairs
            if (trials := results(Side.HEAD, pair.head.key))
        ]

    def _unfit(self, runs: PairedRuns) -> bool:
        """Whether this is a new case that the baseline's app cannot take."""
        if not (runs.base and runs.base[0].failure):
            return False
        refused = all(t.failure and (t.failure.crashed or t.failure.unfit) for t in runs.base)
        return refused and runs.pair.head.key in self.plan.new_cases

    @cached_property
    def unpaired(self) -> list[Runs]:
        """The head's trials of the cases that have no baseline result to set them against."""
        paired = {runs.pair.head.key for runs in self.pairs}
        alone = [runs for key, runs in self.head_trials.items() if key not in paired]
        return alone if self.plan.base else []

    @cached_property
    def _head_is_sound(self) -> bool:
        return all(runs.head.sound for runs in self.pairs)

    def rulers_in(self, scope: Scope) -> list[Ruler]:
        if scope.ruler:
            return [scope.ruler]
        if scope.aspect is not Aspect.QUALITY:
            return []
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
            found = (self.head_trials.get(k) or self.log.results(Side.HEAD, k) for k in keys)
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

    def score(self, evaluator: EvaluatorId) -> float | None:
        """The head's mean over cases."""
        ruler = Ruler(evaluator.name, evaluator, evaluator, safety=False, pii=False)
        return mean_over_cases(Scope(ruler, aspect=Aspect.SCORE), self.head_trials.values())

    def difference(self, scope: Scope) -> Difference | None:
        if scope not in self._differences:
            pairs = self.former if scope.former else self.pairs
            if scope.aspect is not Aspect.QUALITY and self._head_is_sound:
                pairs = []  # nothing can have fallen
            if scope.tag is not None:
                tagged = self.plan.tagged(scope.tag)
                pairs = [runs for runs in pairs if runs.pair.head.key in tagged]
            self._differences[scope] = difference_over(pairs, scope, self.rulers_in(scope))
        return self._differences[scope]

    def amounts(self, scope: Scope) -> Amounts | None:
        if scope not in self._amounts:
            self._amounts[scope] = Amounts(scope, self.pairs)
        return self._amounts[scope] if self._amounts[scope].cases else None

    def by_evaluator(self, former: bool = False) -> list[tuple[Ruler, Difference]]:
        found = ((r, self.difference(Scope(r, former=former))) for r in self.plan.rulers)
        return [(ruler, difference) for ruler, difference in found if difference]

    @property
    def paired_count(self) -> int:
        return max((len(difference.cases) for _, difference in self.by_evaluator()), default=0)

    @property
    def reached_count(self) -> int | None:
        """The cases on which the apps sent different requests in some run, if both sent any."""
        asked = [
            [
                (a.requests, b.requests)
                for a, b in zip(r.base, r.head, strict=False)
                if not (a.failure or b.failure)
            ]
            for r in self.pairs
        ]
        if not any(before and after for runs in asked for before, after in runs):
            return None
        return sum(any(before != after for before, after in runs) for runs in asked)

    @cached_property
    def cost_ratio(self) -> float | None:
        """Of the app's own calls. Judges enter it only if the app makes none."""
        sides = [
            [[t for t in trials if not t.failure] for trials in (runs.base, runs.head)]
            for runs in self.pairs
        ]
        sides = [both for both in sides if all(both)]
        usages = [trial.usage for both in sides for trials in both for trial in trials]
        apart = all(usages) and any(usage.calls for usage in usages if usage)
        totals = [0.0, 0.0]
        for both in sides:
            for side, trials in enumerate(both):
                whole = trials if apart else [t for t in trials if t.complete] or trials
                costs = [t.usage.usd if apart and t.usage else t.cost for t in whole]
                known = [cost for cost in costs if cost is not None]
                if len(known) < len(costs):
                    return None
                totals[side] += math.fsum(known) / len(known)
        before, after = totals
        if not before:
            return 1.0 if sides and not after else None
        return round(after / before, 6)
