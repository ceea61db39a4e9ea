"""A policy as data. `core/policy` reads one, and `core/analysis` applies it."""

from collections.abc import Callable
from typing import NamedTuple

from attrs import frozen

from multivon_report.core.model.report import Verdict

SAFETY_WORDS = ("safety", "toxicity", "bias", "pii", "hallucination")


class Measure(NamedTuple):
    """A figure as a rule names it, such as `cost_usd` or `tag('vip').pass_rate`."""

    name: str  # a key of analysis.measures.MEASURES
    subject: str | None = None  # the evaluator or tag

    def __str__(self) -> str:
        owner, _, attribute = self.name.partition(".")
        return self.name if self.subject is None else f"{owner}({self.subject!r}).{attribute}"


Figures = Callable[[Measure], float | None]
"""Gives each measure's value. None is "unknown", which `and`, `or` and `not` carry as in SQL."""


@frozen
class Expression:
    text: str
    measures: tuple[Measure, ...]
    evaluate: Callable[[Figures], float | None]


@frozen
class Rule:
    expression: Expression
    verdict: Verdict
    origin: str = ""  # file and line; empty for a default
    suite: str = ""  # the name or path of the suites that it is for; empty for all


@frozen
class Policy:
    """The rules in force: the user's, and the defaults that those do not replace."""

    rules: tuple[Rule, ...]
    safety_evaluators: tuple[tuple[str, str], ...] = ()  # name and origin

    @property
    def own_rules(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.origin]

    def is_safety(self, evaluator: str) -> bool:
        added = any(name == evaluator for name, _ in self.safety_evaluators)
        return added or any(word in evaluator.lower() for word in SAFETY_WORDS)
