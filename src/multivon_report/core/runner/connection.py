"""The command's end of the conversation with one worker."""

import itertools
from collections import deque
from enum import Enum, auto

from multivon_report.core.model.suite import Case, EvaluatorId
from multivon_report.core.model.trial import Failure, Trial, TrialRequest
from multivon_report.core.runner.assignment import Assignment
from multivon_report.core.runner.description import Description
from multivon_report.core.runner.host import Process
from multivon_report.core.worker import protocol

# A worker is sent as many trials ahead as it started in this time, so that it never runs dry and
# little is under way when the job has to stop.
_LOOKAHEAD_SECONDS = 0.05


class State(Enum):
    SETTING_UP = auto()  # it runs a shell command, and then exits
    LOADING = auto()
    LOADED = auto()
    PREPARING = auto()
    READY = auto()
    SCANNING = auto()
    DRAINING = auto()  # a trial hung; a thread cannot be stopped, so the worker must go
    QUITTING = auto()


class Connection:
    """One worker's state and open trials. It turns identities into the worker's positions."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.state = State.LOADING
        self.silence = 0.0  # seconds in this state with no trial under way
        self.open: dict[int, Assignment] = {}
        self.answered_cases: set[str] = set()
        self.spare = False  # started beside a worker that runs, to share its work
        self._numbers = itertools.count()
        self._unstarted = 0
        self._starts: deque[float] = deque()
        self._lanes = 1
        self._cases: dict[str, tuple[int, tuple[str, ...]]] = {}  # position and tags
        self._recorded = False
        self._printed: list[tuple[TrialRequest | None, str]] = []
        self._evaluators: tuple[EvaluatorId, ...] = ()

    def enter(self, state: State, message: protocol.ToWorker | None = None) -> None:
        self.state, self.silence = state, 0.0
        if message:
            self.process.send(message)

    def loaded(self, description: Description) -> None:
        self._lanes, self._recorded = description.lanes, description.recorded
        self._cases = {case.key: (n, case.tags) for n, case in enumerate(description.suite.cases)}
        self._evaluators = description.suite.evaluator_ids
        self.enter(State.LOADED)

    def can_take(self, case: Case) -> bool:
        return bool(case.packed) or case.key in self._cases

    def _reference(self, case: Case) -> int | str:
        """The worker's own copy of the case if it has an equal one, else the packed case."""
        position, tags = self._cases.get(case.key, (None, ()))
        if position is not None and (tags == case.tags or self._recorded or not case.packed):
            return position
        return case.packed

    def room(self, now: float) -> int:
        """How many more trials to send."""
        while self._starts and self._starts[0] < now - _LOOKAHEAD_SECONDS:
            self._starts.popleft()
        return self._lanes + len(self._starts) - self._unstarted

    def assign(self, request: TrialRequest) -> None:
        number = next(self._numbers)
        self.open[number] = Assignment(request)
        self.open[number].first_of_its_case = request.case.key not in self.answered_cases
        self._unstarted += 1
        output: protocol.OutputData | None = None
        if given := request.regrade:
            output = {"text": given.output, "trace": given.trace, "latency_ms": given.latency_ms}
        else:
            self.answered_cases.add(request.case.key)
        evaluators = list(map(self._evaluators.index, request.evaluators))
        fresh = request.retry or request.purpose.is_rerun
        draw = f"{request.case.key} {request.purpose} {request.run} {request.retry}"
        case = self._reference(request.case)
        self.process.send(protocol.RunTrial(number, case, evaluators, fresh, output, draw))

    def note(
        self, message: protocol.Started | protocol.Answered | protocol.Graded, now: float
    ) -> Trial | None:
        """The trial, if this message completes it."""
        if (assignment := self.open.get(message.trial)) is None:
            return None  # it timed out
        if isinstance(message, protocol.Started):
            assignment.started, self.silence = True, 0.0
            self._unstarted -= 1
            self._starts.append(now)
        elif isinstance(message, protocol.Answered):
            assignment.answered = message
            assignment.grades += message.grades
        else:
            assignment.grades.append(message.grade)
        return self.finish(message.trial) if assignment.complete else None

    def finish(self, number: int, cut_short: Failure | None = None) -> Trial:
        assignment = self.open.pop(number)
        if assignment.printed:
            self._printed.append((assignment.request, "".join(assignment.printed)))
        return assignment.trial(self._evaluators, cut_short)

    def note_printed(self, message: protocol.Printed) -> None:
        if assignment := self.open.get(message.trial):
            assignment.printed.append(message.text)

    def take_printed(self) -> list[tuple[TrialRequest | None, str]]:
        """By finished trial, so that no secret is cut in two before it is masked."""
        printed, self._printed = [(None, self.process.printed()), *self._printed], []
        return printed

    @property
    def under_way(self) -> dict[int, Assignment]:
        return {number: trial for number, trial in self.open.items() if trial.started}
