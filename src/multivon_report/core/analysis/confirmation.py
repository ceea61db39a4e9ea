"""An alarm must reproduce: the cases behind it run again, and the fresh runs alone are tested."""

from multivon_report.core.analysis.alarms import Alarm, AlarmKind, Grounds, Suspect
from multivon_report.core.analysis.scope import PairedRuns, paired_runs
from multivon_report.core.analysis.statistics import Stratum, stratified_p
from multivon_report.core.model.report import Confirmation
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Purpose, Runs
from multivon_report.core.model.trial_log import TrialLog

# Fresh runs a side at each look, and the mid-p above which an alarm is given up there.
# benchmarks/calibration.py measures what these and the levels below give.
LOOKS = ((3, 0.6), (7, 0.35), (14, 0.15), (28, 0.0))
_LEVELS = {
    AlarmKind.REGRESSION: 0.004,
    AlarmKind.DROP: 0.002,
    AlarmKind.FIRST_FAILURES: 0.001,
    AlarmKind.BREAK: 0.0003,
    AlarmKind.FIX: 0.0003,
}


def stands(confirmation: Confirmation | None) -> bool:
    return confirmation in (
        Confirmation.NOT_NEEDED,
        Confirmation.REPRODUCED,
        Confirmation.UNCONFIRMED,
    )


def fresh_runs(suspect: Suspect, log: TrialLog, runs: int | None = None) -> PairedRuns:
    pair = suspect.case.trials.pair
    base, head = (
        Runs(log.runs(Purpose.CONFIRMATION, side, pair.on(side).key)[:runs])
        for side in (Side.BASELINE, Side.HEAD)
    )
    return paired_runs(pair, base, head, suspect.rulers)


def confirmation_of(alarm: Alarm, grounds: Grounds, log: TrialLog) -> Confirmation | int:
    """What the fresh runs in the log say of the alarm, or how many a side it needs to tell."""
    if grounds.settled:
        return Confirmation.NOT_NEEDED
    for runs, hopeless in LOOKS:
        fresh = [fresh_runs(suspect, log, runs) for suspect in grounds.suspects]
        if any(len(trials) < runs for _, *sides in fresh for trials in sides):
            return runs
        strata = [_stratum(alarm, *both) for both in zip(grounds.suspects, fresh, strict=True)]
        if confirmation := _look(_LEVELS[alarm.kind] / grounds.strictness, strata, runs, hopeless):
            return confirmation
    return Confirmation.NOT_REPRODUCED


def mostly_erred(strata: list[Stratum], runs: int) -> bool:
    """Such reruns cannot clear the change."""
    return 2 * sum(stratum.head_runs for stratum in strata) < runs * len(strata)


def _stratum(alarm: Alarm, suspect: Suspect, fresh: PairedRuns) -> Stratum:
    before, after = alarm.scope.outcomes(fresh, suspect.rulers)
    if alarm.kind is AlarmKind.FIX:
        before, after = after, before
    return Stratum.of(before, after)


def _look(level: float, strata: list[Stratum], runs: int, hopeless: float) -> Confirmation | None:
    p = stratified_p(strata)
    if p < level:
        return Confirmation.REPRODUCED
    if mostly_erred(strata, runs):
        return Confirmation.FAILED
    # The mid-p is a half when no run failed, which is too early to clear a small drop.
    mirrored = (Stratum(*s[2:], *s[:2]) for s in strata)
    mid_p = (p + 1 - stratified_p(mirrored)) / 2
    return Confirmation.NOT_REPRODUCED if mid_p >= hopeless else None
