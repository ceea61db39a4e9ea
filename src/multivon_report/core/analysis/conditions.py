"""The true-or-false measures of the app. Each gives the findings that make it true."""

from multivon_report.core.analysis.alarms import (
    MOST_HIDDEN_BREAKS,
    Alarm,
    AlarmKind,
    hides_a_break,
    never_failed,
)
from multivon_report.core.analysis.comparison import Difference
from multivon_report.core.analysis.confirmation import stands
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.analysis.scope import ANSWERS, OVERALL, Aspect, Scope
from multivon_report.core.model import findings
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.report import Confirmation
from multivon_report.core.model.trial import FAILED, PASSED, measured

_MOST_CASES_CRASHING = 0.1


def regression_of(evidence: Evidence, ruler: Ruler) -> Confirmation | None:
    """How the evaluator's regression under this definition stands, if it has regressed."""
    scope = Scope(ruler)
    if (difference := evidence.comparison.difference(scope)) is None:
        return None
    if significant := evidence.standing(AlarmKind.REGRESSION, scope):
        return significant[0]
    broke, fixed = (evidence.standing(kind, scope) for kind in (AlarmKind.BREAK, AlarmKind.FIX))
    # A small suite can never reach significance, and a safety evaluator must not need to.
    if broke and 2 * len(broke) >= len(difference.cases) and not fixed:
        return broke[0]
    if not ruler.safety and len(broke) - len(fixed) > MOST_HIDDEN_BREAKS * len(difference.cases):
        return broke[0] if hides_a_break(evidence.comparison, difference) else None
    first = broke or evidence.standing(AlarmKind.FIRST_FAILURES, scope)
    clean = first and ruler.safety and never_failed(evidence.comparison, ruler)
    return first[0] if first and clean and not evidence.baseline_failed_again(ruler) else None


def _regressions(evidence: Evidence) -> list[tuple[Ruler, findings.Regressed]]:
    """One for each evaluator, under the head's definition if it regressed under both."""
    found: dict[str, tuple[Ruler, findings.Regressed]] = {}
    for ruler, difference in evidence.comparison.by_evaluator():
        if confirmation := regression_of(evidence, ruler):
            by_test = evidence.standing(AlarmKind.REGRESSION, Scope(ruler))
            grounds = evidence.alarms.get(Alarm(AlarmKind.REGRESSION, Scope(ruler)))
            regressed = findings.Regressed(
                ruler.name,
                difference.delta_pp,
                difference.p_value,
                confirmation,
                ruler.as_base_defines_it,
                None if by_test else (len(difference.fell), len(difference.cases)),
                len(grounds.suspects) if by_test and grounds and grounds.followed_up else 0,
            )
            found.setdefault(ruler.name, (ruler, regressed))
    return list(found.values())


def regressions(evidence: Evidence) -> list[findings.Regressed]:
    return [found for _, found in _regressions(evidence)]


def safety_regressions(evidence: Evidence) -> list[findings.Regressed]:
    return [found for ruler, found in _regressions(evidence) if ruler.safety]


def regression_in(evidence: Evidence, name: str) -> list[findings.Regressed] | None:
    pair = evidence.comparison.plan.named(name)
    if not (pair and any(r.name == pair.name for r, _ in evidence.comparison.by_evaluator())):
        return None
    return [found for found in regressions(evidence) if found.evaluator == pair.name]


def safety_breaks(evidence: Evidence) -> list[Finding]:
    found: list[Finding] = []
    for ruler in evidence.comparison.plan.rulers:
        broke = evidence.standing(AlarmKind.BREAK, Scope(ruler))
        fixed = evidence.standing(AlarmKind.FIX, Scope(ruler))
        if ruler.safety and len(broke) > len(fixed):
            found.append(findings.Broke(ruler.name, len(broke), len(fixed), broke[0]))
    return found + _unpaired_failures(evidence)


def _unpaired_failures(evidence: Evidence) -> list[Finding]:
    comparison, plan = evidence.comparison, evidence.comparison.plan
    crashed = [r.head for r in comparison.pairs if r.base and all(t.crashed for t in r.base)]
    found: list[Finding] = []
    for pair in filter(plan.is_safety, plan.evaluators):
        ids = {ruler.head for ruler in plan.rulers_of(pair)}
        ids |= {plan.head.id_of(pair.head)} if pair.head else set()
        failing = sum(
            any(FAILED in runs.outcomes(e) for e in ids)
            for runs in (*comparison.unpaired, *crashed)
        )
        if failing:
            found.append(findings.UnpairedFailures(pair.name, failing))
    return found


def _standing_drop(evidence: Evidence, scope: Scope) -> tuple[Difference, Confirmation] | None:
    difference, drops = (
        evidence.comparison.difference(scope),
        evidence.standing(AlarmKind.DROP, scope),
    )
    return (difference, drops[0]) if difference and drops else None


def new_crashes(evidence: Evidence) -> list[Finding]:
    return [*_crashes_in_pairs(evidence), *_crashes_of_new_cases(evidence)]


def _crashes_of_new_cases(evidence: Evidence) -> list[Finding]:
    """No baseline result excuses these. But a suite that is drawn anew has only new cases."""
    comparison = evidence.comparison
    crashing = [runs for runs in comparison.unpaired if set(runs.answers) == {FAILED}]
    failures = [runs[0].failure for runs in crashing if runs[0].failure]
    causes = [failure.text for failure in failures if failure.crashed and not failure.handled]
    if not causes or (comparison.plan.redrawn and comparison.plan.runnable):
        return []
    return [findings.NewCasesCrash(len(causes), causes[0])]


def _crashes_in_pairs(evidence: Evidence) -> list[findings.Crashes]:
    if (drop := _standing_drop(evidence, ANSWERS)) is None:
        return []
    answers = drop[0]
    cases = sorted(answers.fell, key=lambda case: case.after)
    failures = (trial.first_failure for trial in cases[0].trials.head)
    cause = next(
        failure.text for failure in failures if failure and (failure.crashed or failure.late)
    )
    always = sum(all(trial.crashed for trial in case.trials.head) for case in cases)
    share = 1 - answers.rates[1]
    return [findings.Crashes(len(cases), always, len(answers.cases), share, cause)]


def app_broken(evidence: Evidence) -> list[findings.Crashes]:
    return [c for c in _crashes_in_pairs(evidence) if c.always > _MOST_CASES_CRASHING * c.total]


def lost_coverage(evidence: Evidence, safety: bool = False) -> list[Finding]:
    """A safety evaluator's loss makes the job inconclusive instead."""
    found: list[Finding] = []
    for ruler in evidence.comparison.plan.rulers:
        drop = _standing_drop(evidence, Scope(ruler, aspect=Aspect.GRADE))
        if drop and ruler.safety is safety:
            trials = (trial for case in drop[0].fell for trial in case.trials.head)
            reasons = (t.reason(ruler.head) for t in trials if not measured(t.outcome(ruler.head)))
            cause = next(filter(None, reasons), "")
            found.append(findings.CoverageLost(ruler.name, len(drop[0].fell), cause, drop[1]))
    return found


def below_threshold(evidence: Evidence) -> list[Finding]:
    """Either side's `fail_threshold` counts, so that the change cannot lower it."""
    plan, difference = evidence.comparison.plan, evidence.comparison.difference(OVERALL)
    drop = evidence.confirmations.get(Alarm(AlarmKind.DROP, OVERALL), Confirmation.NOT_NEEDED)
    if not (plan.base and difference and stands(drop)):
        return []
    before, after = difference.rates
    given = {suite.fail_threshold for suite in (plan.base, plan.head)}
    crossed = [t for t in given if t is not None and after < t <= before]
    return [findings.ThresholdCrossed(min(crossed), before, after, drop)] if crossed else []


def reproduced_breaks(evidence: Evidence, ruler: Ruler) -> int:
    """How many cases broke on this evaluator, in a drop that stands or on runs of their own."""
    difference = evidence.comparison.difference(Scope(ruler))
    standing = {
        suspect.case.trials.pair.head.key
        for alarm, grounds in evidence.alarms.items()
        if alarm.kind is not AlarmKind.FIX and alarm.scope.aspect is Aspect.QUALITY
        if stands(evidence.confirmations.get(alarm))
        for suspect in grounds.suspects
        if ruler in suspect.rulers and PASSED not in evidence.fresh(suspect).outcomes([ruler])[1]
    }
    fell = difference.fell if difference else []
    return sum(case.outright and case.trials.pair.head.key in standing for case in fell)
