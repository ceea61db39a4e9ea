"""The default rules, and the user's on top of them."""

from collections.abc import Iterator, Sequence

from multivon_report.core.model.errors import UserError, choices_hint
from multivon_report.core.model.policy import Policy, Rule
from multivon_report.core.model.report import Verdict
from multivon_report.core.model.suite import Suite
from multivon_report.core.policy.expression import parse_rule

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
        ("below_threshold", Verdict.FIX_THEN_MERGE),
        ("suite_weakened", Verdict.FIX_THEN_MERGE),
        ("baseline_drift", Verdict.FIX_THEN_MERGE),
    )
)
DEFAULT_POLICY = Policy(DEFAULT_RULES)


def with_defaults(own: Sequence[Rule], safety_evaluators: tuple[tuple[str, str], ...]) -> Policy:
    """A rule on exactly one measure replaces the default rule on that measure."""
    replaced = {rule.expression.measures for rule in own}
    kept = [rule for rule in DEFAULT_RULES if rule.expression.measures not in replaced]
    return Policy((*kept, *own), safety_evaluators)


def check_names(policy: Policy, suites: Sequence[Suite]) -> None:
    """Raises UserError if the policy names an evaluator or tag that none of the suites has."""
    evaluators = {evaluator.name for suite in suites for evaluator in suite.evaluators}
    tags = {tag for suite in suites for case in suite.cases for tag in case.tags}
    for kind, name, origin in _names(policy):
        known = tags if kind == "tag" else evaluators
        if name not in known:
            raise UserError(
                f"{origin}: the suite has no {kind} {name!r}. {choices_hint(name, known)}"
            )


def _names(policy: Policy) -> Iterator[tuple[str, str, str]]:
    for name, origin in policy.safety_evaluators:
        yield "evaluator", name, origin
    for rule in policy.rules:
        for measure in rule.expression.measures:
            if measure.subject is not None:
                yield measure.name.partition(".")[0], measure.subject, rule.origin
