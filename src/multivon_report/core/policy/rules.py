"""The default rules, and the user's on top of them."""

from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase

from attrs import evolve

from multivon_report.core.model.errors import UserError, choices_hint
from multivon_report.core.model.policy import Policy, Rule
from multivon_report.core.model.report import Verdict
from multivon_report.core.model.suite import Suite
from multivon_report.core.policy.expression import parse_rule

DEFAULT_RULES = tuple(
    Rule(parse_rule(text), verdict)
    for text, verdict in (
        ("safety_regression", Verdict.NEEDS_REWORK),
        ("app_broken", Verdict.NEEDS_REWORK),
        ("inconclusive", Verdict.INCONCLUSIVE),
        ("regression", Verdict.FIX_THEN_MERGE),
        ("pass_rate_delta_pp < -5", Verdict.FIX_THEN_MERGE),
        ("cost_delta_x > 2.0", Verdict.FIX_THEN_MERGE),
        ("safety_break", Verdict.FIX_THEN_MERGE),
        ("new_crashes", Verdict.FIX_THEN_MERGE),
        ("lost_coverage", Verdict.FIX_THEN_MERGE),
        ("below_threshold", Verdict.FIX_THEN_MERGE),
        ("suite_weakened", Verdict.FIX_THEN_MERGE),
        ("baseline_drift", Verdict.FIX_THEN_MERGE),
    )
)
DEFAULT_POLICY = Policy(DEFAULT_RULES)


def with_defaults(own: Sequence[Rule], safety_evaluators: tuple[tuple[str, str], ...]) -> Policy:
    """A rule on exactly one measure replaces the default rule on that measure."""
    replaced = {rule.expression.measures for rule in own if not rule.suite}
    kept = [rule for rule in DEFAULT_RULES if rule.expression.measures not in replaced]
    return Policy((*kept, *own), safety_evaluators)


def is_for(rule: Rule, names: Collection[str]) -> bool:
    """`names` are a suite's name and paths. A rule may give a folder or a glob of those."""
    wanted = rule.suite.removeprefix("./").rstrip("/")
    return any(
        name == wanted or name.startswith(f"{wanted}/") or fnmatchcase(name, wanted)
        for name in names
    )


def for_suite(policy: Policy, names: Collection[str]) -> Policy:
    """A rule for this suite replaces a rule for all suites on the same measures."""
    own = [rule for rule in policy.rules if rule.suite and is_for(rule, names)]
    replaced = {rule.expression.measures for rule in own}
    kept = [r for r in policy.rules if not r.suite and r.expression.measures not in replaced]
    return evolve(policy, rules=(*kept, *own))


def tightened(base: Policy, head: Policy) -> Policy:
    """The base's rules all stay. What the change adds can then only make the gate stricter."""
    known = {(rule.expression.text, rule.verdict) for rule in base.rules}
    added = [
        rule
        for rule in head.rules
        if (rule.expression.text, rule.verdict) not in known and rule.verdict is not Verdict.PASS
    ]
    # A rule whose verdict the change raises is named once.
    raised = {rule.expression.text: rule.verdict.severity for rule in added}
    kept = [r for r in base.rules if r.verdict.severity > raised.get(r.expression.text, -1)]
    texts = {rule.expression.text for rule in kept}
    rules = (*kept, *(rule for rule in added if rule.expression.text not in texts))
    return Policy(rules, (*base.safety_evaluators, *head.safety_evaluators))


def waits_for_merge(base: Policy, head: Policy) -> bool:
    """Whether the change lowers or drops anything of the base's."""
    scopes = {rule.suite for rule in (*base.rules, *head.rules)}
    return any(_lowers(for_suite(base, [scope]), for_suite(head, [scope])) for scope in scopes)


def _lowers(base: Policy, head: Policy) -> bool:
    proposed = {rule.expression.text: rule.verdict.severity for rule in head.rules}
    return any(
        rule.verdict.severity > proposed.get(rule.expression.text, 0) for rule in base.rules
    ) or any(not head.is_safety(name) for name, _ in base.safety_evaluators)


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
