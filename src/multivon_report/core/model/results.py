"""One side's suite together with its first pass: what the manual calls a saved run."""

from collections.abc import Iterator, Mapping

from attrs import frozen

from multivon_report.core.model.suite import Suite
from multivon_report.core.model.trial import Purpose, Runs, Trial
from multivon_report.core.model.trial_log import TrialLog


@frozen
class Results:
    """What the cache, a shard and --save-report keep of one side."""

    suite: Suite
    trials: Mapping[str, Runs]  # by the case's key; empty if the case did not run

    @classmethod
    def from_log(cls, suite: Suite, log: TrialLog) -> "Results":
        return cls(suite, {case.key: log.results(suite.side, case.key) for case in suite.cases})

    def trials_as(self, purpose: Purpose) -> Iterator[Trial]:
        """For preloading a log."""
        for trials in self.trials.values():
            for trial in trials:
                request = trial.request
                same = request.purpose is purpose
                yield trial if same else trial._replace(request=request._replace(purpose=purpose))
