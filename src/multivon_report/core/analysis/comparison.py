"""The figures of a head against its baseline, from their first pass."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from attrs import frozen

from multivon_report.core.analysis import statistics
from multivon_report.core.analysis.pairing import Pair
from multivon_report.core.analysis.plan import Plan, Ruler
from multivon_report.core.model.report import Rate
from multivon_report.core.model.suite import Case, Side
from multivon_report.core.model.trial import FAILED, PASSED, Runs, measured
from multivon_report.core.model.trial_log import TrialLog


class Scope(NamedTuple):
    """One evaluator's runs or, with none named, whole cases: all of them, or those with a tag."""

    evaluator: str | None = None
    tag: str | None = None


OVERALL = Scope()


class PairedTrials(NamedTuple):
    """One case's trials on each side."""

    pair: Pair
    base: Runs
    head: Runs

    def outcomes(self, rulers: Sequence[Ruler]) -> tuple[str, str]:
        """Each side's outcomes, run by run, on these evaluators taken together."""
        if len(rulers) == 1:
            return self.base.outcomes(rulers[0].base), self.head.outcomes(rulers[0].head)
        return (
            self.base.overall([ruler.base for ruler in rulers]),
            self.head.overall([ruler.head for ruler in rulers]),
        )


class CaseDifference(NamedTuple):
    """One case's passing runs on each side, out of equally many measured runs."""

    trials: PairedTrials
    before: int
    after: int
    runs: int


@frozen
class Difference:
    """How the head differs from the baseline in one Scope."""

    cases: list[CaseDifference]
    p_value: float
    delta_pp: float
    net: int  # passing runs gained; the test's statistic

    @property
    def fell(self) -> list[CaseDifference]:
        return [case for case in self.cases if case.after < case.before]

    @property
    def rose(self) -> list[CaseDifference]:
        return [case for case in self.cases if case.after > case.before]

    @property
    def significant(self) -> bool:
        return self.p_value < statistics.ALPHA


@lru_cache(maxsize=4096)
def aligned(before: str, after: str) -> tuple[str, str]:
    """Equally many measured runs from each side."""
    before, after = measured(before), measured(after)
    return before[: len(after)], after[: len(before)]


class Comparison:
    """Pass rates and differences over the cases that the head has run."""

    def __init__(self, plan: Plan, log: TrialLog) -> None:
        self.plan, self.log = plan, log
        ran = ((case, log.results(Side.HEAD, case.key)) for case in plan.head.cases)
        self.head_trials = {case.key: trials for case, trials in ran if trials}
        self.cases = [case for case in plan.head.cases if case.key in self.head_trials]
        self.pairs = [
            PairedTrials(pair, log.results(Side.BASELINE, pair.base.key), trials)
            for pair in plan.cases.pairs
            if (trials := self.head_trials.get(pair.head.key))
        ]
        self._head_outcomes: dict[Scope, list[tuple[Case, str]]] = {}
        self._differences: dict[Scope, Difference | None] = {}

    def rulers_in(self, scope: Scope) -> list[Ruler]:
        return [ruler for ruler in self.plan.rulers if scope.evaluator in (None, ruler.name)]

    def head_outcomes(self, scope: Scope) -> list[tuple[Case, str]]:
        if scope not in self._head_outcomes:
            ids = [e for e in self.plan.head.evaluator_ids if scope.evaluator in (None, e.name)]
            self._head_outcomes[scope] = [
                (case, self.head_trials[case.key].overall(ids))
                for case in self.cases
                if scope.tag is None or scope.tag in case.tags
            ]
        return self._head_outcomes[scope]

    def rate(self, scope: Scope) -> Rate | None:
        """The head's pass rate."""
        shares = []
        for _, letters in self.head_outcomes(scope):
            if runs := measured(letters):
                share = runs.count(PASSED) / len(runs)
                shares.append(share if scope.evaluator else math.floor(share))
        return statistics.wilson(shares)

    def difference(self, scope: Scope) -> Difference | None:
        if scope not in self._differences:
            self._differences[scope] = self._difference(scope)
        return self._differences[scope]

    def _difference(self, scope: Scope) -> Difference | None:
        rulers = self.rulers_in(scope)
        cases = []
        for trials in self.pairs if rulers else ():
            if scope.tag is not None and scope.tag not in trials.pair.head.tags:
                continue
            before, after = aligned(*trials.outcomes(rulers))
            if before and scope.evaluator:
                passes = before.count(PASSED), after.count(PASSED)
                cases.append(CaseDifference(trials, *passes, len(before)))
            elif before:
                cases.append(CaseDifference(trials, FAILED not in before, FAILED not in after, 1))
        if not cases:
            return None
        changes = [case.after - case.before for case in cases]
        total = math.fsum(change / case.runs for change, case in zip(changes, cases, strict=True))
        # Rounded, so that a drop of exactly 5 points is not below -5 by a floating-point hair.
        delta_pp = round(100 * total / len(cases), 9) + 0.0
        return Difference(cases, statistics.sign_flip_p(changes), delta_pp, sum(changes))

    @property
    def paired_count(self) -> int:
        found = (self.difference(Scope(ruler.name)) for ruler in self.plan.rulers)
        return max((len(difference.cases) for difference in found if difference), default=0)

    @cached_property
    def new_crashes(self) -> list[PairedTrials]:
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
