"""What a sampler is, and the step that every one of them is made of."""

from collections.abc import Iterator, Sequence

from multivon_report.core.model.suite import EvaluatorId, Side
from multivon_report.core.model.trial import ERROR, Runs, Trial, TrialRequest
from multivon_report.core.model.trial_log import TrialLog

Sampler = Iterator[Sequence[TrialRequest]]
"""Reads a log and yields the next requests. Their trials are in the log when it is resumed.

A sampler does no I/O, so the calibration drives the real ones.
"""


def ensure(wanted: Sequence[TrialRequest], log: TrialLog) -> Sampler:
    """Gets these trials into the log, graded by either side's evaluators, with one retry each."""
    while wanted:
        batch: list[TrialRequest] = []
        unfinished = []
        for request in wanted:
            if steps := _next_steps(
                request, log.runs(request.purpose, request.side, request.case.key)
            ):
                batch += steps
                unfinished.append(request)
        if batch:
            yield batch
        wanted = unfinished


def _next_steps(request: TrialRequest, runs: Runs) -> list[TrialRequest]:
    trial = runs.numbered(request.run)
    if trial is None:
        return [_on_own_side(request)]
    if trial.failure:
        # A case that crashed in each of several runs has had its second chance.
        tried = None in trial.retried or (len(runs) > 1 and all(t.crashed for t in runs))
        hopeless = tried or trial.failure.unfit or not trial.raw
        return [] if hopeless else [_on_own_side(request)._replace(retry=True)]
    missing = [evaluator for evaluator in request.evaluators if evaluator not in trial.grades]
    if not trial.raw:
        return [_on_own_side(request)] if missing else []
    return [] if not missing and trial.complete else _regrades(request, trial, missing)


def _on_own_side(request: TrialRequest) -> TrialRequest:
    own = tuple([ev for ev in request.evaluators if ev.side is request.side])
    return request if own == request.evaluators else request._replace(evaluators=own)


def _regrades(
    request: TrialRequest, trial: Trial, missing: list[EvaluatorId]
) -> list[TrialRequest]:
    """The output is kept, so that a retry cannot swap a bad one for a good one."""
    erred = [e for e in request.evaluators if trial.outcome(e) == ERROR and e not in trial.retried]
    return [
        request._replace(evaluators=evaluators, regrade=trial, retry=not missing)
        for side in Side
        if (evaluators := tuple(e for e in missing or erred if e.side is side))
    ]
