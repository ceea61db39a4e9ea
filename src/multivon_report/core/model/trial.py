"""A trial: one run of one case on one side's app, with its grades."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from multivon_report.core.model.suite import Case, EvaluatorId, Side

# An outcome is one letter, so that the runs of a case read as a word: "PPF".
PASSED, FAILED, SKIPPED, ERROR = "PFSE"
NOT_ASKED = "-"  # a rerun is graded only by the evaluators in question


def measured(outcomes: str) -> str:
    """The passes and failures among these outcomes. Errors and skips are neither."""
    return outcomes.replace(SKIPPED, "").replace(ERROR, "").replace(NOT_ASKED, "")


class Purpose(StrEnum):
    FIRST_PASS = "first pass"
    STORED = "stored"  # the first pass of an earlier job, from the cache or a saved file
    PROBE = "probe"  # shows the audit which files the app opens
    CONFIRMATION = "confirmation"


class Grade(NamedTuple):
    """What one evaluator made of one output."""

    outcome: str
    score: float = 0.0
    reason: str = ""  # empty for a pass
    inapplicable: bool = False  # skipped because the case lacks a field that the evaluator needs


class Failure(NamedTuple):
    """Why a trial has no output."""

    text: str
    crashed: bool = False  # the app's own fault, unlike an outage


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

    def outcome(self, evaluator: EvaluatorId) -> str:
        if grade := self.grades.get(evaluator):
            return grade.outcome
        return ERROR if self.failure else NOT_ASKED

    def overall(self, evaluators: Sequence[EvaluatorId]) -> str:
        """The outcome of these evaluators taken together, as the engine gives it."""
        outcomes = [self.outcome(evaluator) for evaluator in evaluators]
        for outcome in (ERROR, FAILED, PASSED):
            if outcome in outcomes:
                return outcome
        return SKIPPED

    def reason(self, evaluator: EvaluatorId) -> str:
        grade = self.grades.get(evaluator)
        return grade.reason if grade else ""

    @property
    def crashed(self) -> bool:
        return bool(self.failure and self.failure.crashed)

    @property
    def erred(self) -> list[EvaluatorId]:
        """The evaluators that ended in an error on this output."""
        return [evaluator for evaluator, grade in self.grades.items() if grade.outcome == ERROR]

    @property
    def complete(self) -> bool:
        return not (self.failure or self.erred)


def outcomes(trials: Sequence[Trial], evaluators: Sequence[EvaluatorId]) -> str:
    """One letter for each trial, on these evaluators taken together."""
    if len(evaluators) == 1:
        return "".join([trial.outcome(evaluators[0]) for trial in trials])
    return "".join([trial.overall(evaluators) for trial in trials])
