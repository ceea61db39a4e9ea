"""What a sampler is, and the step that every one of them ends with."""

from collections.abc import Iterator, Sequence

from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Purpose, Trial, TrialRequest
from multivon_report.core.model.trial_log import TrialLog

Sampler = Iterator[Sequence[TrialRequest]]
"""Reads a log and yields the next requests. Their trials are in the log when it is resumed.

A sampler does no I/O, so the calibration drives the real ones.
"""


def with_retry(requests: Sequence[TrialRequest], log: TrialLog) -> Sampler:
    """The requests, and then once more whatever erred."""
    if not requests:
        return
    yield requests
    wanted: dict[tuple[Purpose, Side, str], set[int]] = {}
    for request in requests:
        wanted.setdefault((request.purpose, request.side, request.case.key), set()).add(request.run)
    retries: list[TrialRequest] = []
    for place, numbers in wanted.items():
        trials = log.runs(*place)
        erred = [trial for trial in trials if not trial.complete and trial.request.run in numbers]
        # A case that crashed in each of several runs has had its second chance.
        if erred and not (len(trials) > 1 and all(trial.crashed for trial in trials)):
            retries += map(_retry, erred)
    if retries:
        yield retries


def _retry(trial: Trial) -> TrialRequest:
    """An output is kept and graded again, so that a retry cannot swap a bad one for a good one."""
    if trial.failure:
        return trial.request._replace(retry=True)
    return trial.request._replace(retry=True, evaluators=tuple(trial.erred), regrade=trial)
