"""An alarm must reproduce: the cases behind it run again, and the fresh runs alone are tested."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from multivon_report.core.analysis.comparison import CaseDifference, Comparison
from multivon_report.core.analysis.pairing import Pair
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.analysis.scope import PairedRuns, Scope
from multivon_report.core.analysis.statistics import Stratum, stratified_p
from multivon_report.core.model.report import Confirmation
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import FAILED, Purpose, Runs
from multivon_report.core.model.trial_log import TrialLog

CERTAIN_P = 0.001  # a first pass below this needs no rerun


class AlarmKind(Enum):
    REGRESSION = auto()
    DROP = auto()  # a rule on a change in points fired, or cases that only the base has fell
    BREAK = auto()  # one safety case went from always passing to always failing
    FIX = auto()  # or the other way


# Fresh runs a side at each look, and the mid-p above which an alarm is given up there.
# benchmarks/calibration.py measures what these and the levels below give.
_LOOKS = ((3, 0.6), (7, 0.35), (14, 0.15), (28, 0.0))
_LEVELS = {
    AlarmKind.REGRESSION: 0.01,
    AlarmKind.DROP: 0.005,
    AlarmKind.BREAK: 0.0003,
    AlarmKind.FIX: 0.0003,
}


class Alarm(NamedTuple):
    """Something in the first pass that would make a rule fire, unless it was chance."""

    kind: AlarmKind
    scope: Scope
    case: str = ""  # the head's key, for BREAK and FIX


class Suspect(NamedTuple):
    """A case behind an alarm, and the evaluators to grade its reruns with."""

    pair: Pair
    rulers: tuple[Ruler, ...]


Alarms = Mapping[Alarm, Sequence[Suspect]]
"""An alarm that the first pass has settled has no suspects."""


def stands(confirmation: Confirmation | None) -> bool:
    return confirmation not in (None, Confirmation.NOT_REPRODUCED, Confirmation.FAILED)


def raise_alarms(comparison: Comparison, drops: Iterable[Scope], trusted: bool) -> Alarms:
    """Only a `trusted` first pass can settle an alarm."""
    alarms: dict[Alarm, list[Suspect]] = {}

    def watch(kind: AlarmKind, scope: Scope) -> None:
        difference = comparison.difference(scope)
        if difference and difference.fell:
            settled = trusted and difference.p_value < CERTAIN_P
            rulers = comparison.rulers_in(scope)
            alarms[Alarm(kind, scope)] = (
                [] if settled else [_suspect(case, rulers) for case in difference.fell]
            )

    for ruler, difference in comparison.by_evaluator():
        if difference.significant and difference.net < 0:
            watch(AlarmKind.REGRESSION, Scope(ruler))
    for scope in (*drops, *(Scope(ruler, former=True) for ruler in comparison.plan.rulers)):
        watch(AlarmKind.DROP, scope)
    for ruler, difference in comparison.by_evaluator():
        scope = Scope(ruler)
        flips = [case for case in (*difference.fell, *difference.rose) if case.outright]
        if ruler.safety and any(case.before for case in flips):
            settled = alarms.get(Alarm(AlarmKind.REGRESSION, scope)) == []
            for case in flips:
                kind, pair = AlarmKind.BREAK if case.before else AlarmKind.FIX, case.trials.pair
                alarms[Alarm(kind, scope, pair.head.key)] = (
                    [] if settled else [Suspect(pair, (ruler,))]
                )
    return alarms


def _suspect(case: CaseDifference, rulers: Sequence[Ruler]) -> Suspect:
    """Only the evaluators that failed are paid for again."""
    failing = (ruler for ruler in rulers if FAILED in case.trials.head.outcomes(ruler.head))
    return Suspect(case.trials.pair, tuple(failing) or tuple(rulers))


def confirmation_of(alarm: Alarm, suspects: Sequence[Suspect], log: TrialLog) -> Confirmation | int:
    """What the fresh runs in the log say of the alarm, or how many a side it needs to tell."""
    if not suspects:
        return Confirmation.NOT_NEEDED
    fresh = [
        [log.runs(Purpose.CONFIRMATION, side, pair.on(side).key) for side in _BOTH]
        for pair, _ in suspects
    ]
    for runs, hopeless in _LOOKS:
        if any(len(trials) < runs for sides in fresh for trials in sides):
            return runs
        strata = [
            _stratum(
                alarm,
                PairedRuns(suspect.pair, Runs(base[:runs]), Runs(head[:runs])),
                suspect.rulers,
            )
            for suspect, (base, head) in zip(suspects, fresh, strict=True)
        ]
        if confirmation := _look(alarm, strata, runs, hopeless):
            return confirmation
    return Confirmation.NOT_REPRODUCED


_BOTH = (Side.BASELINE, Side.HEAD)


def _stratum(alarm: Alarm, trials: PairedRuns, rulers: Sequence[Ruler]) -> Stratum:
    before, after = alarm.scope.outcomes(trials, rulers)
    if alarm.kind is AlarmKind.FIX:
        before, after = after, before
    return Stratum(len(before), before.count(FAILED), after.count(FAILED))


def _look(alarm: Alarm, strata: list[Stratum], runs: int, hopeless: float) -> Confirmation | None:
    p = stratified_p(strata)
    if p < _LEVELS[alarm.kind]:
        return Confirmation.REPRODUCED
    # Reruns that mostly erred cannot clear the change.
    if 2 * sum(stratum.runs for stratum in strata) < runs * len(strata):
        return Confirmation.FAILED
    # The mid-p is a half when no run failed, which is too early to clear a small drop.
    mirrored = (Stratum(s.runs, s.head_failures, s.base_failures) for s in strata)
    mid_p = (p + 1 - stratified_p(mirrored)) / 2
    return Confirmation.NOT_REPRODUCED if mid_p >= hopeless else None
