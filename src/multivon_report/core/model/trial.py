"""A trial: one run of one case on one side's app, with its grades."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

from multivon_report.core.model.suite import Case, EvaluatorId, Side

# An outcome is one letter, so that the runs of a case read as a word: "PPF".
PASSED, FAILED, SKIPPED, ERROR = "PFSE"
NOT_ASKED = "-"  # a rerun is graded only by the evaluators in question


@lru_cache(maxsize=4096)
def measured(outcomes: str) -> str:
    """The passes and failures among these outcomes. Errors and skips are neither."""
    return outcomes.replace(SKIPPED, "").replace(ERROR, "").replace(NOT_ASKED, "")


class Purpose(StrEnum):
    FIRST_PASS = "first pass"
    STORED = "stored"  # the first pass of an earlier job, from the cache or a saved file
    PROBE = "probe"  # shows the audit which files the app opens
    CONTROL = "control"  # shows whether an evaluator needs the app's state
    FOLLOW_UP = "follow-up"  # more runs where the first pass leaves doubt
    CONFIRMATION = "confirmation"

    @property
    def is_rerun(self) -> bool:
        """Then it must be a new draw, for the app and for its judges."""
        return self in (Purpose.FOLLOW_UP, Purpose.CONFIRMATION)


class Grade(NamedTuple):
    """What one evaluator made of one output."""

    outcome: str
    score: float = 0.0
    reason: str = ""  # empty for a pass
    inapplicable: bool = False  # skipped because the case lacks a field that the evaluator needs
    outage: bool = False  # an error that is the provider's fault


class Failure(NamedTuple):
    """Why a trial has no output."""

    text: str
    crashed: bool = False  # the app's own fault, unlike an outage
    fatal: bool = False  # a hang or a death, which costs the worker
    unfit: bool = False  # the side cannot take a case from the other side's suite
    handled: bool = False  # a request was refused, and the app answered all the same
    late: bool = False  # the app's own client gave up waiting


class Usage(NamedTuple):
    """The app's own model calls in one trial."""

    calls: int = 0
    usd: float | None = 0.0
    input_tokens: int = 0
    output_tokens: int = 0


class TrialRequest(NamedTuple):
    """A trial that a sampler wants. With `regrade`, the app is not called again."""

    suite: str  # its path
    side: Side
    case: Case
    run: int  # from 0, within its purpose
    evaluators: tuple[EvaluatorId, ...]
    purpose: Purpose = Purpose.FIRST_PASS
    retry: bool = False
    regrade: "Trial | None" = None  # the trial whose output is to be graded
    anew: bool = False  # use no reply that an earlier job bought

    @property
    def worker_side(self) -> Side:
        """An output is graded by the side that defines the evaluator."""
        return self.evaluators[0].side if self.regrade else self.side


class Trial(NamedTuple):
    """The result of a TrialRequest. Its text is raw until `redaction` has been over it."""

    request: TrialRequest
    grades: Mapping[EvaluatorId, Grade]
    output: str = ""
    failure: Failure | None = None
    latency_ms: float | None = None
    cost: float | None = None  # dollars for app and judges, with shared calls at their price
    usage: Usage | None = None  # None where a saved file does not tell
    tools: Sequence[str] = ()
    trace: str = ""  # packed by the worker, for grading the output again
    raw: bool = True  # False once it has been in a file, which keeps too little to grade it again
    retried: frozenset[EvaluatorId | None] = frozenset()  # None stands for the app
    mended: Failure | None = None  # of the first attempt, if a retry has given this output
    output_type: str = ""  # if the app returned something other than text
    requests: str = ""  # a digest of what the app asked its models
    sent: Sequence[Sequence[str]] = ()  # those requests, each as lines; never stored

    def outcome(self, evaluator: EvaluatorId) -> str:
        if grade := self.grades.get(evaluator):
            return grade.outcome
        return ERROR if self.failure else NOT_ASKED

    def reason(self, evaluator: EvaluatorId) -> str:
        grade = self.grades.get(evaluator)
        return grade.reason if grade else ""

    @property
    def first_failure(self) -> Failure | None:
        return self.mended or self.failure

    @property
    def crashed(self) -> bool:
        return bool(self.failure and self.failure.crashed)

    @property
    def erred(self) -> list[EvaluatorId]:
        """The evaluators that ended in an error on this output."""
        return [evaluator for evaluator, grade in self.grades.items() if grade.outcome == ERROR]

    @property
    def complete(self) -> bool:
        return not self.failure and ERROR not in [grade.outcome for grade in self.grades.values()]


class Runs(tuple[Trial, ...]):
    """The trials of one case on one side, in the order of their run numbers."""

    @cached_property
    def _letters(self) -> dict[EvaluatorId, str]:
        if self and all(trial.grades == self[0].grades for trial in self):  # the usual case
            return {ev: grade.outcome * len(self) for ev, grade in self[0].grades.items()}
        return {}

    @property
    def answers(self) -> str:
        """One letter for each run's first attempt: a crash fails, and an outage is an error."""
        return self.answers_beside(self)

    def answers_beside(self, head: "Runs") -> str:
        """The same, but a refusal that was handled is an answer if the head does not handle it."""
        head_handles = any(t.first_failure and t.first_failure.handled for t in head)
        return "".join(
            PASSED
            if not f or (f.handled and not head_handles)
            else FAILED
            if f.crashed or f.late
            else ERROR
            for f in (trial.first_failure for trial in self)
        )

    @property
    def sound(self) -> bool:
        """Whether every run was answered at once, and got a verdict from every evaluator."""
        for trial in self:
            if trial.failure or trial.mended:
                return False
            for grade in trial.grades.values():
                if grade.outcome in (ERROR, SKIPPED):
                    return False
        return True

    @property
    def used_tools(self) -> bool:
        return any(trial.tools for trial in self)

    @property
    def all_text(self) -> bool:
        return not any(trial.output_type for trial in self)

    def numbered(self, run: int) -> Trial | None:
        if run < len(self) and self[run].request.run == run:
            return self[run]
        return next((trial for trial in self if trial.request.run == run), None)

    def outcomes(self, evaluator: EvaluatorId) -> str:
        """One letter for each run."""
        if (letters := self._letters.get(evaluator)) is None:
            letters = self._letters[evaluator] = "".join([t.outcome(evaluator) for t in self])
        return letters

    def scores(self, evaluator: EvaluatorId) -> list[float]:
        """Of the runs that it passed or failed."""
        if self.outcomes(evaluator) == PASSED * len(self):  # the usual case
            return [trial.grades[evaluator].score for trial in self]
        grades = (trial.grades.get(evaluator) for trial in self)
        return [grade.score for grade in grades if grade and grade.outcome in (PASSED, FAILED)]

    def overall(self, evaluators: Sequence[EvaluatorId]) -> str:
        """One letter for each run, on these evaluators taken together as the engine does it."""
        if len(evaluators) == 1:
            return self.outcomes(evaluators[0])
        return _together(tuple(map(self.outcomes, evaluators)))


NO_RUNS = Runs()


@lru_cache(maxsize=4096)
def _together(columns: tuple[str, ...]) -> str:
    runs = zip(*columns, strict=True)
    return "".join(next((o for o in (ERROR, FAILED, PASSED) if o in run), SKIPPED) for run in runs)
