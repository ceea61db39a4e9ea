"""A change in a score, in latency or in tokens must reproduce before a rule fires on it."""

from multivon_report.core.analysis.alarms import Alarm, AlarmKind, Grounds, Suspect
from multivon_report.core.analysis.amounts import values_of
from multivon_report.core.analysis.confirmation import LOOKS, fresh_runs
from multivon_report.core.analysis.mean_tests import permutation_p
from multivon_report.core.analysis.scope import Scope
from multivon_report.core.model.report import Confirmation
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial_log import TrialLog

# For a baseline that can run again, and for a saved one, whose few runs allow only one look.
_LEVEL, _SAVED_LEVEL = 0.002, 0.01


def amount_confirmation(
    alarm: Alarm, grounds: Grounds, log: TrialLog, runnable: bool
) -> Confirmation | int:
    """What the fresh runs say of the alarm, or how many a side it needs to tell."""
    if grounds.settled:
        return Confirmation.NOT_NEEDED
    suspects = grounds.suspects if runnable else grounds.witnesses
    sign = 1 if alarm.kind is AlarmKind.MORE else -1
    for runs, hopeless in LOOKS if runnable else LOOKS[:1]:
        fresh = [fresh_runs(suspect, log, runs) for suspect in suspects]
        if any(len(t.head) < runs or (runnable and len(t.base) < runs) for t in fresh):
            return runs
        gains = [sign * g for s in suspects for g in _gains(alarm.scope, s, log, runs, runnable)]
        if 2 * len(gains) < len(suspects) * (runs if runnable else 1):
            return Confirmation.FAILED if runnable else Confirmation.UNCONFIRMED
        p = permutation_p(gains, "greater")
        if p < (_LEVEL if runnable else _SAVED_LEVEL) or (not runnable and min(gains) > 0):
            return Confirmation.REPRODUCED
        if p >= hopeless:
            break
    return Confirmation.NOT_REPRODUCED


def _gains(scope: Scope, suspect: Suspect, log: TrialLog, runs: int, runnable: bool) -> list[float]:
    """Run by run: the head's fresh value less the baseline's fresh or saved one."""
    fresh = fresh_runs(suspect, log, runs)
    before = values_of(scope, Side.BASELINE, fresh.base if runnable else suspect.case.trials.base)
    after = values_of(scope, Side.HEAD, fresh.head)
    return [round(new - old, 9) for old, new in zip(before, after, strict=False)]
