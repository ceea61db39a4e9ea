"""The record of a suite's trials in one job."""

from collections.abc import Callable, Iterable, Iterator

from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import ERROR, NO_RUNS, Grade, Purpose, Runs, Trial


class TrialLog:
    """Append-only. The runner adds to it; the cache, shards and a saved baseline preload it.

    A retry or a regrade is folded into the run that it belongs to, so readers see one trial a run.
    """

    def __init__(self, trials: Iterable[Trial] = ()) -> None:
        self._runs: dict[tuple[Purpose, Side, str], Runs] = {}
        self.extend(trials)

    def __iter__(self) -> Iterator[Trial]:
        return (trial for runs in self._runs.values() for trial in runs)

    def append(self, trial: Trial) -> None:
        request = trial.request
        place = (request.purpose, request.side, request.case.key)
        runs = self._runs.get(place, NO_RUNS)
        if not runs or runs[-1].request.run < request.run:
            self._runs[place] = Runs((*runs, trial))
            return
        by_number = {earlier.request.run: earlier for earlier in runs}
        earlier = by_number.get(request.run)
        by_number[request.run] = _folded(earlier, trial) if earlier else trial
        self._runs[place] = Runs(by_number[number] for number in sorted(by_number))

    def extend(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self.append(trial)

    def runs(self, purpose: Purpose, side: Side, case: str) -> Runs:
        """The trials of the case with this key."""
        return self._runs.get((purpose, side, case), NO_RUNS)

    def results(self, side: Side, case: str) -> Runs:
        """The case's first pass: from this job if it has run here, else as it was stored."""
        return self.runs(Purpose.FIRST_PASS, side, case) or self.runs(Purpose.STORED, side, case)

    def mapped(self, change: Callable[[Trial], Trial]) -> "TrialLog":
        log = TrialLog()
        for place, runs in self._runs.items():
            changed = Runs(map(change, runs))
            log._runs[place] = runs if changed == runs else changed
        return log


def _folded(earlier: Trial, later: Trial) -> Trial:
    request = later.request
    if request.regrade:
        grades = later.grades
        if later.failure:
            grades = dict.fromkeys(
                request.evaluators,
                Grade(ERROR, reason=later.failure.text, outage=not later.crashed),
            )
        again = earlier.retried.union(request.evaluators if request.retry else ())
        return earlier._replace(grades={**earlier.grades, **grades}, retried=again)
    if not request.retry:
        return later
    retried = frozenset([None])
    if later.failure:
        return earlier._replace(retried=retried)
    return later._replace(retried=retried, mended=earlier.failure)
