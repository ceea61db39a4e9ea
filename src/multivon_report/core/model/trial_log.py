"""The record of a suite's trials in one job."""

from collections.abc import Callable, Iterable, Iterator

from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Purpose, Trial


class TrialLog:
    """Append-only. The runner adds to it; the cache, shards and a saved baseline preload it.

    A retry or a regrade is folded into the run that it belongs to, so readers see one trial a run.
    """

    def __init__(self, trials: Iterable[Trial] = ()) -> None:
        self._runs: dict[tuple[Purpose, Side, str], dict[int, Trial]] = {}
        self.extend(trials)

    def __iter__(self) -> Iterator[Trial]:
        return (trial for runs in self._runs.values() for trial in runs.values())

    def append(self, trial: Trial) -> None:
        request = trial.request
        runs = self._runs.setdefault((request.purpose, request.side, request.case.key), {})
        earlier = runs.get(request.run)
        runs[request.run] = trial if earlier is None else _folded(earlier, trial)

    def extend(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self.append(trial)

    def runs(self, purpose: Purpose, side: Side, case: str) -> list[Trial]:
        """The trials of the case with this key, in the order of their run numbers."""
        runs = self._runs.get((purpose, side, case))
        return [runs[number] for number in sorted(runs)] if runs else []

    def results(self, side: Side, case: str) -> list[Trial]:
        """The case's first pass: from this job if it has run here, else as it was stored."""
        return self.runs(Purpose.FIRST_PASS, side, case) or self.runs(Purpose.STORED, side, case)

    def mapped(self, change: Callable[[Trial], Trial]) -> "TrialLog":
        log = TrialLog()
        log._runs = {
            place: {number: change(trial) for number, trial in runs.items()}
            for place, runs in self._runs.items()
        }
        return log


def _folded(earlier: Trial, later: Trial) -> Trial:
    if later.failure:
        return earlier
    if later.request.regrade:
        return earlier._replace(grades={**earlier.grades, **later.grades})
    return later
