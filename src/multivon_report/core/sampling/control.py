"""Finds the evaluators that cannot grade the other side's outputs, since they read the app's state.

A worker that has never called the app grades its own side's outputs again. An evaluator that then
says something else did not go by the output alone.
"""

from collections.abc import Collection

from multivon_report.core.model.suite import EvaluatorId
from multivon_report.core.model.trial import ERROR, PASSED, Purpose, Trial
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.sampling.sampler import Sampler

# An evaluator that pays for a model's opinion may disagree with itself now and then.
_JUDGE_NOISE = 0.25


def control_grades(evaluators: Collection[EvaluatorId], log: TrialLog) -> Sampler:
    """Each case's first run, and every run that did not pass."""
    requests = [
        trial.request._replace(
            evaluators=asked, purpose=Purpose.CONTROL, regrade=trial, retry=False
        )
        for trial in log
        if trial.request.purpose is Purpose.FIRST_PASS and trial.raw and not trial.failure
        if (asked := tuple(e for e in evaluators if _worth_checking(trial, e)))
    ]
    if requests:
        yield requests


def _worth_checking(trial: Trial, evaluator: EvaluatorId) -> bool:
    outcome = trial.outcome(evaluator)
    telling = trial.request.run == 0 or outcome != PASSED
    return evaluator.side is trial.request.side and outcome != ERROR and telling


def stateful(evaluators: Collection[EvaluatorId], log: TrialLog) -> set[EvaluatorId]:
    found = set()
    for evaluator in evaluators:
        controls = [
            (trial, trial.request.regrade)
            for trial in log
            if trial.request.purpose is Purpose.CONTROL and evaluator in trial.request.evaluators
            if trial.request.regrade
        ]
        differing = sum(new.outcome(evaluator) != old.outcome(evaluator) for new, old in controls)
        paid = any(control.cost != 0 for control, _ in controls)
        if differing > (_JUDGE_NOISE * len(controls) if paid else 0):
            found.add(evaluator)
    return found
