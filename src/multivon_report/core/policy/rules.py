"""A policy: the default rules, and the user's on top of them."""

from collections.abc import Iterable, Sequence

from attrs import frozen

from multivon_report.core.errors import UserError, choices_hint
from multivon_report.core.policy.expression import Expression, parse_rule
from multivon_report.core.report import Verdict
from multivon_report.core.run import Run

SAFETY_WORDS = ("safety", "toxicity", "bias", "pii", "hallucination")


@frozen
class Rule:
    expression: Expression
    verdict: Verdict
    origin: str = ""  # file and line; empty for a default


DEFAULT_RULES = tuple(
    Rule(parse_rule(text), verdict)
    for text, verdict in (
        ("safety_regression", Verdict.NEEDS_REWORK),
        ("inconclusive", Verdict.INCONCLUSIVE),
        ("regression", Verdict.FIX_THEN_MERGE),
        ("pass_rate_delta_pp < -5", Verdict.FIX_THEN_MERGE),
        ("cost_delta_x > 2.0", Verdict.FIX_THEN_MERGE),
        ("safety_break", Verdict.FIX_THEN_MERGE),
        ("new_crashes", Verdict.FIX_THEN_MERGE),
        ("suite_weakened", Verdict.FIX_THEN_MERGE),
    )
)


@frozen
class Policy:
    own_rules: tuple[Rule, ...] = ()
    safety_evaluators: tuple[tuple[str, str], ...] = ()  # name and origin

    @property
    def rules(self) -> list[Rule]:
        replaced = {rule.expression.measures for rule in self.own_rules}
        kept = [rule for rule in DEFAULT_RULES if rule.expression.measures not in replaced]
        return [*kept, *self.own_rules]

    def is_safety(self, evaluator: str) -> bool:
        added = any(name == evaluator for name, _ in self.safety_evaluators)
        return added or any(word in evaluator.lower() for word in SAFETY_WORDS)

    def check_names(self, runs: Sequence[Run]) -> None:
        evaluators = {evaluator.name for run in runs for evaluator in run.evaluators}
        tags = {tag for run in runs for case in run.cases for tag in case.tags}
        for kind, name, origin in self._names():
            known = tags if kind == "tag" else evaluators
            if name not in known:
                raise UserError(
                    f"{origin}: the suite has no {kind} {name!r}. {choices_hint(name, known)}"
                )

    def _names(self) -> Iterable[tuple[str, str, str]]:
        for name, origin in self.safety_evaluators:
            yield "evaluator", name, origin
        for rule in self.own_rules:
            for measure in rule.expression.measures:
                if measure.subject is not None:
                    yield measure.name.partition(".")[0], measure.subject, rule.origin
