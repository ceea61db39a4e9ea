"""Holds the head's scores to a saved baseline's lower threshold, which needs no evaluator."""

from multivon_report.core.analysis.pairing import threshold_of
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.model.suite import EvaluatorId, Side
from multivon_report.core.model.trial import FAILED, PASSED, Grade, Trial
from multivon_report.core.model.trial_log import TrialLog


def grades_at_base_thresholds(plan: Plan, log: TrialLog) -> tuple[list[Trial], set[EvaluatorId]]:
    """Regrades for the log, and the evaluators whose outcome does not follow from their score."""
    regrades: list[Trial] = []
    uncrossable = set()
    for pair in plan.evaluators if not plan.runnable else ():
        if not (pair.tightened and pair.base and pair.head):
            continue
        old, new = EvaluatorId(Side.BASELINE, pair.base.name), plan.head.id_of(pair.head)
        low, high = threshold_of(pair.base) or 0, threshold_of(pair.head) or 0
        for trial in log:
            if (grade := trial.grades.get(new)) is None:
                continue
            if grade.outcome in (PASSED, FAILED):
                if (grade.outcome == PASSED) != (grade.score >= high):
                    uncrossable.add(old)
                grade = Grade(PASSED, grade.score) if grade.score >= low else grade
            request = trial.request._replace(evaluators=(old,), regrade=trial, retry=False)
            regrades.append(Trial(request, {old: grade}))
    return regrades, uncrossable
