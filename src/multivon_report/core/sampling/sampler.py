"""What a sampler is, and the step that every one of them ends with."""

from collections.abc import Iterator, Sequence

from multivon_report.core.model.trial import Trial, TrialRequest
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
    wanted = {(r.purpose, r.side, r.case.key, r.run) for r in requests}
    retries = []
    for purpose, side, case in dict.fromkeys((r.purpose, r.side, r.case.key) for r in requests):
        trials = log.runs(purpose, side, case)
        # A case that crashed in each of several runs has had its second chance.
        if len(trials) > 1 and all(trial.crashed for trial in trials):
            continue
        retries += [
            _retry(trial)
            for trial in trials
            if not trial.complete and (purpose, side, case, trial.request.run) in wanted
        ]
    if retries:
        yield retries


def _retry(trial: Trial) -> TrialRequest:
    """An output is kept and graded again, so that a retry cannot swap a bad one for a good one."""
    if trial.failure:
        return trial.request._replace(retry=True)
    return trial.request._replace(retry=True, evaluators=tuple(trial.erred), regrade=trial)
