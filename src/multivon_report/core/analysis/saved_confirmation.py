"""An alarm against a saved baseline. Only the head can run again, and the saved runs had luck."""

from collections.abc import Sequence

from multivon_report.core.analysis.alarms import Alarm, AlarmKind, Grounds, Suspect
from multivon_report.core.analysis.confirmation import fresh_runs, mostly_erred
from multivon_report.core.analysis.scope import Aspect, paired_runs
from multivon_report.core.analysis.statistics import ALPHA, Stratum, p_of_a_loss, stratified_p
from multivon_report.core.model.report import Confirmation
from multivon_report.core.model.trial import Runs, measured
from multivon_report.core.model.trial_log import TrialLog

# The head's fresh runs at each look, and the p above which an alarm is given up there.
_LOOKS = ((3, 0.2), (14, 0.0))
_LEVEL, _STRAY_LEVEL = 0.001, 0.01
# The share of fresh runs that a case must fail to count as broken, where the saved runs passed.
_BROKEN, _BROKEN_IF_NEVER_BEFORE = 0.9, 0.5
_REVERSED = str.maketrans("PF", "FP")


def without_reruns(alarm: Alarm, grounds: Grounds) -> Confirmation:
    """Where no app can be run, an alarm stands. But one stray failure is not an alarm then."""
    if grounds.settled:
        return Confirmation.NOT_NEEDED
    clear = grounds.p_value < ALPHA or any(suspect.case.outright for suspect in grounds.suspects)
    stray = _any_fall_raises(alarm) and not clear
    return Confirmation.NOT_REPRODUCED if stray else Confirmation.UNCONFIRMED


def against_saved(alarm: Alarm, grounds: Grounds, log: TrialLog) -> Confirmation | int:
    """What the head's fresh runs say of the alarm, or how many of each witness it needs to tell."""
    if (so_far := without_reruns(alarm, grounds)) is not Confirmation.UNCONFIRMED:
        return so_far
    share = _BROKEN_IF_NEVER_BEFORE if _any_fall_raises(alarm) else _BROKEN
    share = 1 - (1 - share) / grounds.strictness
    for runs, hopeless in _LOOKS:
        fresh = [fresh_runs(witness, log, runs).head for witness in grounds.witnesses]
        if any(len(trials) < runs for trials in fresh):
            return runs
        strata = [_stratum(alarm, *both) for both in zip(grounds.witnesses, fresh, strict=True)]
        if mostly_erred(strata, runs):
            return Confirmation.UNCONFIRMED
        p, stray_p = stratified_p(strata), _p_of_stray_failures(grounds.witnesses, strata)
        broken = any(_is_broken(stratum, share) for stratum in strata)
        level, stray_level = _LEVEL / grounds.strictness, _STRAY_LEVEL / grounds.strictness
        if p < level or (not hopeless and (broken or stray_p < stray_level)):
            return Confirmation.REPRODUCED
        if min(p, stray_p) > hopeless and not broken:
            break
    return Confirmation.NOT_REPRODUCED


def _is_broken(runs: Stratum, share: float) -> bool:
    """One or two saved passes may well be a flaky case's, so then every fresh run must fail."""
    needed = runs.head_runs * (share if runs.base_runs > 2 else 1)
    return bool(runs.base_runs) and not runs.base_failures and runs.head_failures >= needed > 0


def _p_of_stray_failures(witnesses: Sequence[Suspect], strata: Sequence[Stratum]) -> float:
    """The first pass's own test, without the cases that the fresh runs show to be flaky."""
    gains = [
        witness.case.after - witness.case.before
        for witness, fresh in zip(witnesses, strata, strict=True)
        if 3 * fresh.head_failures <= fresh.head_runs
    ]
    return p_of_a_loss(gains)


def _any_fall_raises(alarm: Alarm) -> bool:
    return alarm.kind is AlarmKind.FIRST_FAILURES or alarm.scope.aspect is not Aspect.QUALITY


def _stratum(alarm: Alarm, witness: Suspect, fresh: Runs) -> Stratum:
    pair, saved, _ = witness.case.trials
    # A judge is asked once about equal outputs, so its verdicts on them are one draw.
    if any(ruler.judged for ruler in witness.rulers):
        saved = Runs({trial.output: trial for trial in saved}.values())
    runs = paired_runs(pair, saved, fresh, witness.rulers)
    before, after = map(measured, alarm.scope.letters(runs, witness.rulers))
    if alarm.kind is AlarmKind.FIX:
        before, after = (letters.translate(_REVERSED) for letters in (before, after))
    return Stratum.of(before, after)
