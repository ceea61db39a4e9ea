"""A request that a worker has been given, and the Trial put together from its messages."""

import sys
from functools import lru_cache

from attrs import define, field

from multivon_report.core.model.suite import EvaluatorId
from multivon_report.core.model.trial import ERROR, Failure, Grade, Trial, TrialRequest, Usage
from multivon_report.core.worker import protocol

_NEEDS_A_FIELD = "[skipped] Requires"  # how the engine's own evaluators say so


def unanswered(request: TrialRequest, failure: Failure) -> Trial:
    return Trial(request, {}, failure=failure)


@lru_cache(maxsize=256)  # most trials are graded alike, and can share one mapping
def _grades(
    evaluators: tuple[EvaluatorId, ...], data: tuple[protocol.GradeData, ...]
) -> tuple[dict[EvaluatorId, Grade], float | None]:
    """The grades, and what they cost."""
    grades = {
        evaluators[index]: Grade(outcome, score, reason, reason.startswith(_NEEDS_A_FIELD), outage)
        for index, outcome, score, reason, outage, _ in data
    }
    costs = [usd for *_, usd in data if usd is not None]
    return grades, sum(costs) if len(costs) == len(data) else None


@define
class Assignment:
    request: TrialRequest
    first_of_its_case: bool = True  # in this worker
    started: bool = False
    seconds: float = 0.0  # since it started, without the time in our queues
    answered: protocol.Answered | None = None
    grades: list[protocol.GradeData] = field(factory=list)
    printed: list[str] = field(factory=list)

    @property
    def complete(self) -> bool:
        return self.answered is not None and (
            bool(self.answered.error) or len(self.grades) == len(self.request.evaluators)
        )

    def trial(self, evaluators: tuple[EvaluatorId, ...], cut_short: Failure | None = None) -> Trial:
        """`evaluators` are the worker's, by position. `cut_short` says why the rest is missing."""
        answered = self.answered
        if answered is None:
            assert cut_short
            return unanswered(self.request, cut_short)
        usage = Usage(answered.calls, answered.usd, answered.input_tokens, answered.output_tokens)
        # Most lines are a prompt's, which all trials can share.
        sent = [tuple(map(sys.intern, lines)) for lines in answered.sent] or ()
        if answered.error:
            failure = Failure(
                answered.error,
                answered.crashed,
                False,
                answered.unfit,
                answered.handled,
                answered.late,
            )
            return Trial(self.request, {}, failure=failure, cost=usage.usd, usage=usage, sent=sent)
        grades, judges_usd = _grades(evaluators, tuple(map(tuple, self.grades)))
        if cut_short:
            missing = Grade(ERROR, reason=cut_short.text, outage=not cut_short.crashed)
            grades = dict.fromkeys(self.request.evaluators, missing) | grades
        cost = None if usage.usd is None or judges_usd is None else usage.usd + judges_usd
        output = answered.output
        return Trial(
            self.request,
            grades,
            output["text"],
            latency_ms=output["latency_ms"],
            cost=cost,
            usage=usage,
            tools=answered.tools,
            output_type=answered.output_type,
            trace=output["trace"],
            requests=answered.requests,
            sent=sent,
        )
