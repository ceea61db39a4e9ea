"""The one table of the measures that a rule may name."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from multivon_report.core.analysis import conditions
from multivon_report.core.analysis.comparison import Scope
from multivon_report.core.analysis.confirmation import Alarm, AlarmKind, stands
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.model import findings
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.policy import Measure
from multivon_report.core.model.report import Confirmation


class Kind(Enum):
    CONDITION = auto()
    COUNT = auto()
    SHARE = auto()  # from 0 to 1
    NUMBER = auto()


class Reading(NamedTuple):
    """A measure's value, or None if it is unknown, and the findings behind it."""

    value: float | None
    findings: Sequence[Finding] = ()


class Definition(NamedTuple):
    kind: Kind
    read: Callable[[Evidence, Measure], Reading]
    drop_must_reproduce: bool = False
    compared_once: bool = False  # it uses the baseline's results, and has no reruns of its own
    needs_every_case: bool = False  # a case that erred has not passed


def scope_of(measure: Measure) -> Scope:
    return Scope(tag=measure.subject) if measure.name.startswith("tag.") else Scope(measure.subject)


def read(evidence: Evidence, measure: Measure) -> Reading:
    return MEASURES[measure.name].read(evidence, measure)


def _truth(found: Sequence[Finding] | None) -> Reading:
    return Reading(None) if found is None else Reading(bool(found), found)


def _condition(find: Callable[[Evidence], Sequence[Finding] | None], **flags: bool) -> Definition:
    return Definition(Kind.CONDITION, lambda evidence, _: _truth(find(evidence)), **flags)


def _figure(
    kind: Kind, compute: Callable[[Evidence, Scope], float | None], **flags: bool
) -> Definition:
    def reading(evidence: Evidence, measure: Measure) -> Reading:
        value = compute(evidence, scope_of(measure))
        return Reading(value, [] if value is None else [findings.Figure(*measure, value)])

    return Definition(kind, reading, **flags)


def _pass_rate(evidence: Evidence, scope: Scope) -> float | None:
    rate = evidence.comparison.rate(scope)
    return round(rate.value, 12) if rate else None


def _p_value(evidence: Evidence, scope: Scope) -> float | None:
    difference = evidence.comparison.difference(scope)
    return difference.p_value if difference else None


def _change_in_points(evidence: Evidence, measure: Measure) -> Reading:
    """A drop that did not reproduce reads as 0."""
    scope = scope_of(measure)
    if (difference := evidence.comparison.difference(scope)) is None:
        return Reading(None)
    confirmation = evidence.confirmations.get(Alarm(AlarmKind.DROP, scope), Confirmation.NOT_NEEDED)
    found = findings.PassRateChange(
        measure.subject, difference.delta_pp, len(difference.cases), confirmation
    )
    return Reading(difference.delta_pp if stands(confirmation) else 0.0, [found])


def _stale_prompts(how: str) -> Definition:
    return _figure(Kind.COUNT, lambda evidence, _: getattr(evidence.facts.staleness, how, None))


_DELTA_PP = Definition(Kind.NUMBER, _change_in_points, drop_must_reproduce=True)

MEASURES: dict[str, Definition] = {
    "safety_regression": _condition(conditions.safety_regressions),
    "inconclusive": _condition(lambda evidence: evidence.facts.problems),
    "regression": _condition(conditions.regressions),
    "safety_break": _condition(conditions.safety_breaks),
    "new_crashes": _condition(conditions.new_crashes, compared_once=True),
    "suite_weakened": _condition(conditions.weakenings),
    "lock_drift": _condition(lambda evidence: evidence.facts.lock_drift),
    "pass_rate": _figure(Kind.SHARE, _pass_rate),
    "pass_rate_delta_pp": _DELTA_PP,
    "cost_usd": _figure(Kind.NUMBER, lambda evidence, _: evidence.facts.cost_usd),
    "cost_delta_x": _figure(
        Kind.NUMBER, lambda evidence, _: evidence.comparison.cost_ratio, compared_once=True
    ),
    "staleness.changed": _stale_prompts("changed"),
    "staleness.added": _stale_prompts("added"),
    "staleness.removed": _stale_prompts("removed"),
    "evaluator.pass_rate": _figure(Kind.SHARE, _pass_rate),
    "evaluator.delta_pp": _DELTA_PP,
    "evaluator.p_value": _figure(Kind.SHARE, _p_value, compared_once=True),
    "evaluator.regressed": Definition(
        Kind.CONDITION,
        lambda evidence, measure: _truth(conditions.regression_in(evidence, scope_of(measure))),
    ),
    "tag.pass_rate": _figure(Kind.SHARE, _pass_rate, needs_every_case=True),
    "tag.delta_pp": _DELTA_PP,
}
