"""The names that a rule may use."""

from typing import NamedTuple

from multivon_report.core.analysis.comparison import Scope


class Measure(NamedTuple):
    name: str  # a key of KINDS
    subject: str | None = None  # the evaluator or tag

    @property
    def scope(self) -> Scope:
        if self.name.startswith("tag."):
            return Scope(tag=self.subject)
        return Scope(evaluator=self.subject)

    def __str__(self) -> str:
        owner, _, attribute = self.name.partition(".")
        return self.name if self.subject is None else f"{owner}({self.subject!r}).{attribute}"


CONDITION, COUNT, SHARE, NUMBER = "condition", "count", "share", "number"

KINDS = {
    "safety_regression": CONDITION,
    "inconclusive": CONDITION,
    "regression": CONDITION,
    "safety_break": CONDITION,
    "new_crashes": CONDITION,
    "suite_weakened": CONDITION,
    "lock_drift": CONDITION,
    "pass_rate": SHARE,
    "pass_rate_delta_pp": NUMBER,
    "cost_usd": NUMBER,
    "cost_delta_x": NUMBER,
    "staleness.changed": COUNT,
    "staleness.added": COUNT,
    "staleness.removed": COUNT,
    "evaluator.pass_rate": SHARE,
    "evaluator.delta_pp": NUMBER,
    "evaluator.p_value": SHARE,
    "evaluator.regressed": CONDITION,
    "tag.pass_rate": SHARE,
    "tag.delta_pp": NUMBER,
}
