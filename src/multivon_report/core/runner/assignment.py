"""A request that a worker has been given, and the Trial put together from its messages."""

from collections.abc import Sequence

from attrs import define, field

from multivon_report.core.model.suite import EvaluatorId
from multivon_report.core.model.trial import ERROR, Failure, Grade, Trial, TrialRequest, Usage
from multivon_report.core.worker import protocol

_NEEDS_A_FIELD = "[skipped] Requires"  # how the engine's own evaluators say so


def unanswered(request: TrialRequest, failure: Failure) -> Trial:
    return Trial(request, {}, failure=failure)


@define
class Assignment:
    request: TrialRequest
    started: bool = False
    seconds: float = 0.0  # since it started, without the time in our queues
    answered: protocol.Answered | None = None
    grades: list[protocol.GradeData] = field(factory=list)

    @property
    def complete(self) -> bool:
        return self.answered is not None and (
            bool(self.answered.error) or len(self.grades) == len(self.request.evaluators)
        )

    def trial(self, evaluators: Sequence[EvaluatorId], cut_short: Failure | None = None) -> Trial:
        """`evaluators` are the worker's, by position. `cut_short` says why the rest is missing."""
        answered = self.answered
        if answered is None:
            assert cut_short
            return unanswered(self.request, cut_short)
        usage = Usage(answered.calls, answered.usd, answered.input_tokens, answered.output_tokens)
        if answered.error:
            failure = Failure(answered.error, answered.crashed)
            return Trial(self.request, {}, failure=failure, cost=usage.usd, usage=usage)
        grades = {}
        if cut_short:
            grades = dict.fromkeys(self.request.evaluators, Grade(ERROR, reason=cut_short.text))
        cost = usage.usd
        for grade in self.grades:
            reason, usd = grade["reason"], grade["usd"]
            grades[evaluators[grade["evaluator"]]] = Grade(
                grade["outcome"], grade["score"], reason, reason.startswith(_NEEDS_A_FIELD)
            )
            cost = None if cost is None or usd is None else cost + usd
        output = answered.output
        return Trial(
            self.request,
            grades,
            output["text"],
            latency_ms=output["latency_ms"],
            cost=cost,
            usage=usage,
            tools=answered.tools,
            trace=output["trace"],
        )
