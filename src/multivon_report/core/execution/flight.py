"""Trials that a worker has started, put together from its messages."""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import define, field

from multivon_report.core.execution.process import Message
from multivon_report.core.run import ERROR, NOT_ASKED, Trial


class Order(NamedTuple):
    """One run of one case."""

    key: str
    evaluators: Sequence[int]


@define
class Flight:
    order: Order
    seconds: float = 0.0  # without the time in our queues
    answer: Message | None = None
    grades: dict[int, Message] = field(factory=dict)

    def note(self, message: Message) -> None:
        if message["kind"] == "answered":
            self.answer = message
        self.grades |= {int(index): grade for index, grade in message["grades"].items()}

    @property
    def complete(self) -> bool:
        return self.answer is not None and (
            bool(self.answer["error"]) or len(self.grades) == len(self.order.evaluators)
        )

    def trial(self, width: int, problem: str = "", crashed: bool = False) -> Trial:
        """Whatever is missing becomes an error, with `problem` as its reason."""
        answer = self.answer or {"error": problem, "crashed": crashed, "output": "", "cost": None}
        verdicts, scores, reasons = [NOT_ASKED] * width, [0.0] * width, {}
        costs = [answer["cost"]]
        for index in self.order.evaluators:
            grade = self.grades.get(index) or {"verdict": ERROR, "score": 0.0, "reason": problem}
            verdicts[index], scores[index] = grade["verdict"], grade["score"]
            costs.append(grade.get("cost", 0.0))
            if grade["reason"] and not answer["error"]:
                reasons[index] = grade["reason"]
        return Trial(
            verdicts="".join(verdicts),
            output="" if answer["error"] else answer["output"],
            reasons=reasons,
            scores=tuple(scores),
            error=answer["error"],
            crashed=answer["crashed"],
            cost=None if None in costs else sum(costs),
            latency_ms=answer.get("latency_ms") or 0.0,
            tools=tuple(answer.get("tools", ())),
        )
