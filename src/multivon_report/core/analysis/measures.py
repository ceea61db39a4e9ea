"""The one table of the measures that a rule may name."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from multivon_report.core.analysis import conditions, suite_rules
from multivon_report.core.analysis.alarms import Alarm, AlarmKind
from multivon_report.core.analysis.amounts import Amounts
from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.confirmation import stands
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.analysis.scope import APP_AMOUNTS, OVERALL, Aspect, Scope
from multivon_report.core.model import findings
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.policy import Measure
from multivon_report.core.model.report import Confirmation
from multivon_report.core.model.suite import EvaluatorId, Side


class Kind(Enum):
    CONDITION = auto()
    COUNT = auto()
    SHARE = auto()  # from 0 to 1
    CHANGE = auto()  # in a share, so from -1 to 1
    NUMBER = auto()


class Reading(NamedTuple):
    """A measure's value, or None if it is unknown, and the findings behind it."""

    value: float | None
    findings: Sequence[Finding] = ()


class Definition(NamedTuple):
    kind: Kind
    read: Callable[[Evidence, Measure], Reading]
    # The scopes whose drop must reproduce before it counts.
    drops: Callable[[Comparison, Measure], Sequence[Scope]] = lambda comparison, measure: ()
    # The same for a change in a score, in latency or in tokens, in either direction.
    amounts: Callable[[Comparison, Measure], Sequence[Scope]] = lambda comparison, measure: ()
    compared_once: bool = False  # it uses the baseline's results, and has no reruns of its own
    needs_every_case: bool = False  # a case that erred has not passed


def read(evidence: Evidence, measure: Measure) -> Reading:
    return MEASURES[measure.name].read(evidence, measure)


def _truth(found: Sequence[Finding] | None) -> Reading:
    return Reading(None) if found is None else Reading(bool(found), found)


def _condition(find: Callable[[Evidence], Sequence[Finding] | None], **flags: Any) -> Definition:
    return Definition(Kind.CONDITION, lambda evidence, _: _truth(find(evidence)), **flags)


def _figure(
    kind: Kind, compute: Callable[[Evidence, Measure], float | None], **flags: Any
) -> Definition:
    def reading(evidence: Evidence, measure: Measure) -> Reading:
        value = compute(evidence, measure)
        return Reading(value, [] if value is None else [findings.Figure(*measure, value)])

    return Definition(kind, reading, **flags)


def _scopes(comparison: Comparison, measure: Measure) -> list[Scope]:
    """Under the head's definitions, and under the base's where those differ."""
    if not measure.name.startswith("evaluator."):
        return comparison.whole_cases(measure.subject)
    pair = comparison.plan.named(measure.subject or "")
    return [Scope(ruler) for ruler in comparison.plan.rulers_of(pair)] if pair else []


def _graders(comparison: Comparison, measure: Measure) -> list[EvaluatorId]:
    """The definitions of the named evaluator that grade the head's outputs."""
    pair = comparison.plan.named(measure.subject or "")
    ids = [ruler.head for ruler in comparison.plan.rulers_of(pair)] if pair else []
    return ids + ([comparison.plan.head.id_of(pair.head)] if pair and pair.head else [])


def _pass_rate(evidence: Evidence, measure: Measure) -> float | None:
    """The lower one, if the change has redefined the evaluator."""
    comparison = evidence.comparison
    if not measure.name.startswith("evaluator."):
        rates = [comparison.rate(tag=measure.subject)]
    else:
        rates = list(map(comparison.rate, _graders(comparison, measure)))
    return min((round(rate.value, 12) for rate in rates if rate), default=None)


def _p_value(evidence: Evidence, measure: Measure) -> float | None:
    found = map(evidence.comparison.difference, _scopes(evidence.comparison, measure))
    return min((difference.p_value for difference in found if difference), default=None)


def _change_in_points(evidence: Evidence, measure: Measure) -> Reading:
    """The worst under any definition. A drop that did not reproduce reads as 0."""
    readings = []
    for scope in _scopes(evidence.comparison, measure):
        if difference := evidence.comparison.difference(scope):
            drop = evidence.confirmations.get(Alarm(AlarmKind.DROP, scope), Confirmation.NOT_NEEDED)
            by_base = (
                scope.ruler.as_base_defines_it if scope.ruler else scope.suite is Side.BASELINE
            )
            found = findings.PassRateChange(
                measure.subject, difference.delta_pp, len(difference.cases), drop, by_base
            )
            readings.append(Reading(difference.delta_pp if stands(drop) else 0.0, [found]))
    return min(readings, key=lambda reading: reading.value or 0, default=Reading(None))


def _score_scopes(comparison: Comparison, measure: Measure) -> list[Scope]:
    return [scope._replace(aspect=Aspect.SCORE) for scope in _scopes(comparison, measure)]


def _score(evidence: Evidence, measure: Measure) -> float | None:
    """The lower one, if the change has redefined the evaluator."""
    comparison = evidence.comparison
    scores = (comparison.score(evaluator) for evaluator in _graders(comparison, measure))
    return min((score for score in scores if score is not None), default=None)


def _baseline_score(evidence: Evidence, measure: Measure) -> float | None:
    found = map(evidence.comparison.amounts, _score_scopes(evidence.comparison, measure))
    return next((amounts.before for amounts in found if amounts), None)


def _amount(
    kind: Kind,
    scopes: Callable[[Comparison, Measure], Sequence[Scope]],
    figure: Callable[[Amounts], float | None],
    unchanged: float,
) -> Definition:
    """The lowest under any definition. A change that did not reproduce reads as `unchanged`."""

    def reading(evidence: Evidence, measure: Measure) -> Reading:
        readings = []
        for scope in scopes(evidence.comparison, measure):
            amounts = evidence.comparison.amounts(scope)
            if amounts and (value := figure(amounts)) is not None:
                outcomes = (
                    c for alarm, c in evidence.confirmations.items() if alarm.scope == scope
                )
                outcome = next(outcomes, Confirmation.NOT_NEEDED)
                found = findings.AmountChange(
                    *measure, value, amounts.before, amounts.after, outcome
                )
                readings.append(Reading(value if stands(outcome) else unchanged, [found]))
        return min(readings, key=lambda reading: reading.value or 0, default=Reading(None))

    return Definition(kind, reading, amounts=scopes)


def _app_ratio(scope: Scope) -> Definition:
    return _amount(Kind.NUMBER, lambda *_: [scope], lambda amounts: amounts.ratio, unchanged=1)


def _stale_prompts(how: str) -> Definition:
    return _figure(Kind.COUNT, lambda evidence, _: getattr(evidence.facts.staleness, how, None))


_DELTA_PP = Definition(Kind.NUMBER, _change_in_points, drops=_scopes)

MEASURES: dict[str, Definition] = {
    "safety_regression": _condition(conditions.safety_regressions),
    "inconclusive": _condition(lambda evidence: evidence.facts.problems),
    "regression": _condition(conditions.regressions),
    "safety_break": _condition(conditions.safety_breaks),
    "new_crashes": _condition(conditions.new_crashes),
    "app_broken": _condition(conditions.app_broken),
    "lost_coverage": _condition(conditions.lost_coverage),
    "suite_weakened": _condition(suite_rules.weakenings),
    "below_threshold": _condition(conditions.below_threshold, drops=lambda *_: [OVERALL]),
    "baseline_drift": _condition(suite_rules.baseline_drift),
    "lock_drift": _condition(lambda evidence: evidence.facts.lock_drift),
    "pass_rate": _figure(Kind.SHARE, _pass_rate),
    "pass_rate_delta_pp": _DELTA_PP,
    "cost_usd": _figure(Kind.NUMBER, lambda evidence, _: evidence.facts.cost_usd),
    "cost_delta_x": _figure(
        Kind.NUMBER, lambda evidence, _: evidence.comparison.cost_ratio, compared_once=True
    ),
    **{f"{name}_delta_x": _app_ratio(scope) for name, scope in APP_AMOUNTS.items()},
    "staleness.changed": _stale_prompts("changed"),
    "staleness.added": _stale_prompts("added"),
    "staleness.removed": _stale_prompts("removed"),
    "evaluator.pass_rate": _figure(Kind.SHARE, _pass_rate),
    "evaluator.delta_pp": _DELTA_PP,
    "evaluator.p_value": _figure(Kind.SHARE, _p_value, compared_once=True),
    "evaluator.score": _figure(Kind.SHARE, _score),
    "evaluator.baseline_score": _figure(Kind.SHARE, _baseline_score, compared_once=True),
    "evaluator.score_delta": _amount(Kind.CHANGE, _score_scopes, lambda a: a.delta, unchanged=0),
    "evaluator.score_p_value": _amount(Kind.SHARE, _score_scopes, lambda a: a.p_value, unchanged=1),
    "evaluator.regressed": Definition(
        Kind.CONDITION,
        lambda evidence, measure: _truth(conditions.regression_in(evidence, measure.subject or "")),
    ),
    "tag.pass_rate": _figure(Kind.SHARE, _pass_rate, needs_every_case=True),
    "tag.delta_pp": _DELTA_PP,
}
