"""Takes each of a job's suites through the same steps, side by side."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from attrs import evolve, field, frozen

from multivon_report.core.analysis.suite_pairing import pair_suites
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.report import BaselineKind, Spend
from multivon_report.core.model.settings import SuiteFile
from multivon_report.core.model.suite import Side
from multivon_report.core.redaction.withholding import excerpt
from multivon_report.core.render.words import quote, quote_error
from multivon_report.core.stages.commons import Commons, Progress, open_commons
from multivon_report.core.stages.resolve import Inputs, Job, resolve
from multivon_report.core.stages.selection import NoCaseChosen
from multivon_report.core.stages.sources import Source, no_baseline, saved_baseline
from multivon_report.core.stages.testbed import NoSuite, SeveralCalls, Testbed, open_testbed
from multivon_report.core.worker.protocol import MOST_SUITES, Listed, RunCall

T = TypeVar("T")

MOST_AT_ONCE = 6  # each has a process a side


class Failed(NamedTuple):
    """A suite that could not be gated."""

    inputs: Inputs
    error: UserError


class Removed(NamedTuple):
    """A suite that only the base has."""

    inputs: Inputs
    name: str


@frozen
class Outcomes(Generic[T]):
    """What became of each suite, in the order given."""

    suites: list[T | Failed | Removed]
    spend: Spend  # of the whole job
    notes: list[str] = field(factory=list)

    @property
    def measured(self) -> list[T]:
        return [suite for suite in self.suites if not isinstance(suite, Failed | Removed)]


def each_suite(job: Job, progress: Progress, measure: Callable[[Testbed], T]) -> Outcomes[T]:
    """Raises UserError if not one of them can be measured."""
    inputs = [resolve(job, file) for file in job.files]  # finds each mistake that costs nothing
    with open_commons(job.settings, inputs, progress) as commons:
        return _Round(job, commons, measure).run(inputs)


class _Round(Generic[T]):
    def __init__(self, job: Job, commons: Commons, measure: Callable[[Testbed], T]) -> None:
        self._job, self._commons, self._measure = job, commons, measure
        self._tasks: deque[Callable[[], None]] = deque()
        self._outcomes: dict[tuple[int, int], T | Failed | Removed] = {}  # by file and call
        self._passed_over: list[UserError] = []
        self._notes: list[str] = []

    def run(self, suites: list[Inputs]) -> Outcomes[T]:
        for position, (file, inputs) in enumerate(zip(self._job.files, suites, strict=True)):
            if file.removed:
                self._outcomes[position, 0] = Removed(inputs, inputs.suite_path)
            else:
                self._queue((position, 0), inputs)
        # A setup command is watched through the files' access times, which any reader would move.
        setups = {(s.settings.baseline_setup, s.settings.project) for s in suites}
        alone = self._job.settings.serial or (len(setups) > 1 and any(c for c, _ in setups))
        self._commons.runner.side_by_side(self._tasks, 1 if alone else MOST_AT_ONCE)
        ordered = [
            outcome for _, outcome in sorted(self._outcomes.items(), key=lambda item: item[0])
        ]
        outcomes = Outcomes(ordered, self._commons.runner.budget.spend(), self._notes)
        if not outcomes.measured:
            errors = [suite.error for suite in ordered if isinstance(suite, Failed)]
            raise [*errors, *self._passed_over][0]
        return outcomes

    def _queue(self, place: tuple[int, int], inputs: Inputs, first: bool = False) -> None:
        try:
            task = partial(self._gate, place, open_testbed(inputs, self._commons))
        except UserError as error:
            self._outcomes[place] = Failed(inputs, error)
        else:
            (self._tasks.appendleft if first else self._tasks.append)(task)

    def _gate(self, place: tuple[int, int], testbed: Testbed) -> None:
        inputs = testbed.inputs
        try:
            try:
                if inputs.source.saved_runs and not inputs.source.saved:
                    testbed.load_head()  # only its name can tell which saved run is its own
                    raise SeveralCalls
                self._outcomes[place] = self._measure(testbed)
            except SeveralCalls:
                self._split(place[0], testbed)
        except NoCaseChosen as error:
            self._passed_over.append(error)
        except UserError as error:
            if isinstance(error, NoSuite) and self._is_a_helper(self._job.files[place[0]], testbed):
                self._passed_over.append(error)
                self._notes.append(
                    f"A file that a pattern matched is not gated: {quote_error(str(error))}"
                )
            else:
                self._outcomes[place] = Failed(inputs, error)
        testbed.close()

    def _is_a_helper(self, file: SuiteFile, testbed: Testbed) -> bool:
        """Not if it held a suite at the base."""
        kind = testbed.inputs.source.baseline.kind
        was_none = kind is BaselineKind.NONE or (
            kind is BaselineKind.RUN and testbed.calls(Side.BASELINE) == []
        )
        return file.matched and (
            was_none or (kind is BaselineKind.SAVED and not testbed.inputs.source.saved)
        )

    def _split(self, position: int, testbed: Testbed) -> None:
        """Queues a suite for each of the file's calls."""
        inputs, source = testbed.inputs, testbed.inputs.source
        head = testbed.calls(Side.HEAD) or []
        base = list(_base_suites(testbed, head))
        unplaced = any(not run.suite.path for run in source.saved_runs) and len(self._job.files) > 1
        partners = pair_suites(
            [(("", c["test"], c["name"])) for c, _ in base],
            [("", c["test"], c["name"]) for c in head],
            unplaced,
        )
        if source.saved_runs and len(partners) < len(head) and inputs.repo:
            # The saved run is older than one of these suites, which its commit may well have.
            file = self._job.files[position]
            settings = evolve(file.settings, baseline=None, audit=False)
            from_git = resolve(self._job, evolve(file, settings=settings)).source
            self._notes.append(
                f"{quote(source.baseline.label)} lacks a suite of {quote(inputs.suite_path)}."
            )
            testbed.close()
            self._queue((position, 0), evolve(inputs, source=from_git), first=True)
            return
        self._commons.suite_count += len(head) - 1
        if self._commons.suite_count > MOST_SUITES:
            raise UserError(f"A job may have {MOST_SUITES} suites. Split it.")
        new = no_baseline(f"the suite is new since {quote(source.baseline.label)}")
        for number, call in reversed(list(enumerate(head))):
            own = base[partners[number]][1] if number in partners else new
            own = source if source.baseline.kind is BaselineKind.NONE else own
            self._queue((position, number), evolve(inputs, call=call, source=own), first=True)
        listed = testbed.head.listed or Listed(head, [])
        self._notes += [
            f"pytest skipped {quote(excerpt(test))}, so it is not gated." for test in listed.skipped
        ]
        if listed.error:
            error = UserError(f"Cannot load all of {inputs.suite_path}: {excerpt(listed.error)}.")
            self._outcomes[position, len(head)] = Failed(inputs, error)
        elif not unplaced:
            for number in sorted({*range(len(base))} - {*partners.values()}):
                name = excerpt(base[number][0]["test"] or base[number][0]["name"])
                self._outcomes[position, len(head) + number] = Removed(inputs, name)


def _base_suites(testbed: Testbed, head: list[RunCall]) -> Iterator[tuple[RunCall, Source]]:
    source = testbed.inputs.source
    for saved in source.saved_runs:
        call: RunCall = {"test": saved.suite.test, "index": 0, "name": saved.suite.name}
        yield call, Source(saved_baseline(source.baseline.label, saved), saved)
    if source.baseline.kind is BaselineKind.RUN:
        calls = testbed.calls(Side.BASELINE)
        # A baseline that does not load will say so for each of the head's suites.
        yield from (
            (call, evolve(source, call=call)) for call in (head if calls is None else calls)
        )
