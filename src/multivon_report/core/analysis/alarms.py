"""What in the trials so far would make a rule fire, unless it was chance."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from multivon_report.core.analysis.amounts import CaseAmounts, values_of
from multivon_report.core.analysis.comparison import CaseDifference, Comparison, Difference
from multivon_report.core.analysis.doubt import Tallies, tallies
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.analysis.scope import ANSWERS, Aspect, Scope
from multivon_report.core.analysis.statistics import ALPHA
from multivon_report.core.model.report import BaselineKind
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import FAILED

CERTAIN_P = 0.0003  # a first pass below this needs no rerun
MOST_HIDDEN_BREAKS = 0.05  # of the cases, as in the default rule on the overall pass rate
_MOST_AMOUNT_SUSPECTS = 20


class AlarmKind(Enum):
    REGRESSION = auto()  # an evaluator's drop is significant
    DROP = auto()  # a smaller drop that a rule is about
    FIRST_FAILURES = auto()  # a safety evaluator that never failed on the baseline now does
    BREAK = auto()  # one case went from always passing to always failing
    FIX = auto()  # or the other way
    LESS = auto()  # a score, latency or tokens that a rule is about went down
    MORE = auto()


class Alarm(NamedTuple):
    kind: AlarmKind
    scope: Scope
    case: str = ""  # the head's key, for BREAK and FIX


class Suspect(NamedTuple):
    """A case behind an alarm, and the evaluators to grade its reruns with."""

    case: CaseDifference
    rulers: tuple[Ruler, ...]


class Grounds(NamedTuple):
    suspects: Sequence[Suspect]
    p_value: float
    settled: bool = False  # so clear that nothing is run again
    followed_up: bool = False  # the first pass alone does not show it
    # Against a saved baseline: every case that has failed on either side.
    witnesses: Sequence[Suspect] = ()
    strictness: float = (
        1  # divides the levels, since each of a job's suites may raise a false alarm
    )


Alarms = Mapping[Alarm, Grounds]


def raise_alarms(
    comparison: Comparison, drops: Iterable[Scope], amounts: Iterable[Scope] = ()
) -> Alarms:
    """`drops` and `amounts` are the scopes that the policy's rules are about."""
    plan = comparison.plan
    # A provider may have drifted since a stored result, so that settles nothing.
    trusted = plan.baseline is not BaselineKind.CACHED and not plan.stored_replies
    alarms: dict[Alarm, Grounds] = {}

    def watch(kind: AlarmKind, scope: Scope) -> None:
        if (difference := comparison.difference(scope)) and difference.fell:
            suspects = [_suspect(case, scope, comparison) for case in difference.fell]
            p = difference.p_value if difference.net < 0 else 1.0
            certain = p < CERTAIN_P or (scope == ANSWERS and _hangs_or_dies(difference))
            failing = (
                []
                if plan.runnable
                else [c for c in difference.cases if min(c.before, c.after) < c.runs]
            )
            witnesses = [_suspect(case, scope, comparison) for case in failing]
            alarms[Alarm(kind, scope)] = Grounds(suspects, p, trusted and certain, False, witnesses)

    for ruler, difference in comparison.by_evaluator():
        if not difference.fell:
            continue
        scope, cases = Scope(ruler), tallies(comparison, ruler)
        first_p = difference.p_value if difference.net < 0 else 1.0
        weighted_p = cases.p_of_a_loss if plan.runnable and first_p >= CERTAIN_P else 1.0
        if weighted_p < ALPHA and weighted_p <= first_p:
            suspects = [Suspect(tally.case, (ruler,)) for tally in cases if tally.weight < 0]
            grounds = Grounds(suspects, weighted_p, followed_up=first_p >= ALPHA)
            alarms[Alarm(AlarmKind.REGRESSION, scope)] = grounds
        elif first_p < ALPHA:
            watch(AlarmKind.REGRESSION, scope)
        elif ruler.safety and never_failed(comparison, ruler):
            watch(AlarmKind.FIRST_FAILURES, scope)
        regression = alarms.get(Alarm(AlarmKind.REGRESSION, scope))
        hidden = not regression and hides_a_break(comparison, difference)
        for kind, case in _flips(ruler, cases, hidden):
            alone = [Suspect(case, (ruler,))]
            grounds = Grounds(alone, 1.0, bool(regression and regression.settled), False, alone)
            alarms[Alarm(kind, scope, case.trials.pair.head.key)] = grounds
    for scope in (*drops, ANSWERS):
        watch(AlarmKind.DROP, scope)
    for ruler in plan.rulers:
        watch(AlarmKind.DROP, Scope(ruler, former=True))
        watch(AlarmKind.DROP, Scope(ruler, aspect=Aspect.GRADE))
    for scope in amounts:
        alarms |= _amount_alarm(comparison, scope, trusted)
    return alarms


def _amount_alarm(comparison: Comparison, scope: Scope, trusted: bool) -> Alarms:
    amounts = comparison.amounts(scope)
    if not (amounts and amounts.delta) or amounts.too_quick_to_time:
        return {}
    kind, sign = (AlarmKind.MORE, 1) if amounts.delta > 0 else (AlarmKind.LESS, -1)

    def suspect(case: CaseAmounts) -> Suspect:
        return Suspect(
            CaseDifference(case.trials, 0, 0, case.runs), tuple(comparison.rulers_in(scope))
        )

    def varies(case: CaseAmounts) -> bool:
        _, base, head = case.trials
        return len({*values_of(scope, Side.BASELINE, base), *values_of(scope, Side.HEAD, head)}) > 1

    furthest = sorted((c for c in amounts.moved if sign * c.gain > 0), key=lambda c: -abs(c.gain))
    witnesses = [] if comparison.plan.runnable else list(filter(varies, amounts.cases))
    # A slow spell of the machine or the provider hits many cases at once, so it is never settled.
    settled = trusted and scope.aspect is not Aspect.LATENCY and amounts.p_value < CERTAIN_P
    suspects = list(map(suspect, furthest[:_MOST_AMOUNT_SUSPECTS]))
    grounds = Grounds(suspects, 0.0, settled, witnesses=list(map(suspect, witnesses)))
    return {Alarm(kind, scope): grounds}


def never_failed(comparison: Comparison, ruler: Ruler) -> bool:
    """On the baseline."""
    return not any(
        tally.base_failures or FAILED in tally.case.trials.base.outcomes(ruler.base)
        for tally in tallies(comparison, ruler)
    )


def hides_a_break(comparison: Comparison, difference: Difference) -> bool:
    """Whether a case broke that already failed another evaluator, which no overall rate shows."""
    return any(
        FAILED in case.trials.base.outcomes(other.base)
        for case in difference.fell
        if case.outright
        for other in comparison.plan.rulers
    )


def _flips(
    ruler: Ruler, cases: Tallies, hidden: bool
) -> Iterator[tuple[AlarmKind, CaseDifference]]:
    """Single cases count on a safety evaluator, as half of a small suite, or if hidden."""
    flipped = [tally for tally in cases if tally.case.outright and tally.flipped]
    broke = [tally.case for tally in flipped if tally.gain < 0]
    many = hidden and 2 * len(broke) - len(flipped) > MOST_HIDDEN_BREAKS * len(cases)
    if broke and (ruler.safety or many or 2 * len(broke) >= len(cases)):
        yield from ((AlarmKind.BREAK, case) for case in broke)
        if not ruler.pii:  # no fix makes up for a leak
            yield from ((AlarmKind.FIX, tally.case) for tally in flipped if tally.gain > 0)


def _hangs_or_dies(answers: Difference) -> bool:
    """In every run of some case, which would take long to see again."""
    return not answers.rose and any(
        case.outright
        and case.runs > 1
        and all(t.failure and t.failure.fatal for t in case.trials.head)
        for case in answers.fell
    )


def _suspect(case: CaseDifference, scope: Scope, comparison: Comparison) -> Suspect:
    """Only the evaluators that failed are paid for again."""
    rulers = comparison.rulers_in(scope)
    if scope.aspect is Aspect.QUALITY and not scope.ruler:
        rulers = [ruler for ruler in rulers if FAILED in case.trials.head.outcomes(ruler.head)]
    return Suspect(case, tuple(rulers))
