"""From evidence to a verdict, and from a verdict to an exit code."""

from attrs import evolve, frozen

from multivon_report.core.analysis import coverage
from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.confirmation import Alarm, Kind, Target, raise_alarms
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.policy.rules import Policy, Rule
from multivon_report.core.render.words import quote
from multivon_report.core.report import Confirmation, FiredRule, Report, Status, Verdict
from multivon_report.core.settings import FailOn

# Measures that use the baseline's results and have no confirmation of their own.
_COMPARED_ONCE = {"cost_delta_x", "new_crashes", "evaluator.p_value"}


@frozen
class Ruling:
    verdict: Verdict
    fired: tuple[FiredRule, ...]
    unknown: tuple[str, ...]


def alarms_of(comparison: Comparison, policy: Policy, trusted: bool) -> dict[Alarm, list[Target]]:
    """Everything in the first pass that could make a rule fire and might be chance."""
    first_pass = Evidence(comparison, policy)
    drops = []
    for rule in policy.rules:
        falling = [
            measure
            for measure in rule.expression.measures
            if measure.name.endswith("delta_pp") and (first_pass.value(measure) or 0) < 0
        ]
        # With other measures beside it, the rule may yet fire on figures that are not in so far.
        could_fire = len(rule.expression.measures) > 1 or rule.expression.evaluate(first_pass.value)
        if could_fire and rule.verdict is not Verdict.PASS:
            drops += [measure.scope for measure in falling]
    safety = [column.name for column in comparison.comparable if policy.is_safety(column.name)]
    return raise_alarms(comparison, safety, drops, trusted)


def rests_on_baseline(comparison: Comparison, policy: Policy) -> bool:
    """Whether the baseline's results, as opposed to its suite, speak against the change."""
    first_pass = Evidence(comparison, policy)
    return bool(alarms_of(comparison, policy, trusted=False)) or any(
        rule.verdict is not Verdict.PASS and rule.expression.evaluate(first_pass.value)
        for rule in policy.rules
        if any(measure.name in _COMPARED_ONCE for measure in rule.expression.measures)
    )


def reasons_for_doubt(evidence: Evidence) -> list[str]:
    """What makes the job inconclusive, whatever verdict a policy gives that."""
    return [*evidence.circumstances.problems] or _gaps(evidence)


def rule_on(evidence: Evidence) -> Ruling:
    problems = reasons_for_doubt(evidence)
    evidence = evolve(evidence, circumstances=evolve(evidence.circumstances, problems=problems))
    fired, unknown = [], []
    for rule in evidence.policy.rules:
        expression = rule.expression
        holds = expression.evaluate(evidence.value)
        if holds:
            sentences = (evidence.figure(measure).sentence for measure in expression.measures)
            detail = " ".join(filter(None, sentences)) or "The rule holds."
            fired.append(FiredRule(expression.text, rule.verdict, detail))
        elif holds is None and (rule.origin or (evidence.comparison.pairs and not problems)):
            unknown.append(expression.text)
    fired.sort(key=lambda rule: -rule.verdict.severity)
    return Ruling(fired[0].verdict if fired else Verdict.PASS, tuple(fired), tuple(unknown))


def _gaps(evidence: Evidence) -> list[str]:
    gaps = coverage.gaps(evidence.comparison, evidence.circumstances.needs_pairs)
    if any(
        outcome is Confirmation.FAILED and alarm.kind is not Kind.FIX
        for alarm, outcome in evidence.outcomes.items()
    ):
        gaps.append("An alarm could be neither confirmed nor cleared: most of its reruns failed.")
    return gaps + [
        f"Cases that the rule {quote(rule.expression.text)} needs ended in errors."
        for rule in evidence.policy.own_rules
        if _blinded(rule, evidence)
    ]


def _blinded(rule: Rule, evidence: Evidence) -> bool:
    """A must-pass case that erred has not passed."""
    return (
        rule.verdict is not Verdict.PASS
        and not rule.expression.evaluate(evidence.value)
        and any(
            coverage.has_unmeasured_cases(evidence.comparison, measure.scope)
            for measure in rule.expression.measures
            if measure.name == "tag.pass_rate"
        )
    )


def exit_code(report: Report, fail_on: FailOn) -> int:
    if fail_on is FailOn.NEVER or report.accepted_by:
        return 0
    if report.verdict is Verdict.INCONCLUSIVE:
        return 3
    if fail_on is FailOn.PR_NEEDS_REWORK:
        return int(report.verdict is Verdict.NEEDS_REWORK)
    regressed = any(row.status is Status.REGRESSION for row in report.evaluators)
    return int(
        report.verdict is not Verdict.PASS or (fail_on is FailOn.ANY_REGRESSION and regressed)
    )
