"""The Report's rows: one for each evaluator, and one for each of the app's amounts."""

from attrs import evolve

from multivon_report.core.analysis import coverage, statistics
from multivon_report.core.analysis.alarms import Alarm, AlarmKind
from multivon_report.core.analysis.amounts import SHORTEST_LATENCY_MS, mean_over_cases
from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.conditions import regression_of, reproduced_breaks
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.analysis.pairing import EvaluatorPair
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.analysis.scope import APP_AMOUNTS, Aspect, Scope
from multivon_report.core.model.report import (
    Amount,
    Confirmation,
    EvaluatorRow,
    Status,
)
from multivon_report.core.model.suite import EvaluatorId, Side
from multivon_report.core.model.trial import measured
from multivon_report.core.render.words import count, quote


def evaluator_rows(evidence: Evidence) -> tuple[EvaluatorRow, ...]:
    return tuple(_evaluator_row(evidence, pair) for pair in evidence.comparison.plan.evaluators)


def _evaluator_row(evidence: Evidence, pair: EvaluatorPair) -> EvaluatorRow:
    comparison, plan = evidence.comparison, evidence.comparison.plan
    rulers = [ruler for ruler in plan.rulers_of(pair) if comparison.difference(Scope(ruler))]
    # The head's definition, unless only the base's shows a regression.
    ruler = min(rulers, key=lambda r: not regression_of(evidence, r), default=None)
    shown = ruler.head if ruler else pair.head and plan.head.id_of(pair.head)
    rate = comparison.rate(shown) if shown else None
    notes = _edit_notes(pair)
    row = EvaluatorRow(pair.name, Status.NEW, plan.is_safety(pair), rate)
    row = evolve(row, score=comparison.score(shown) if shown else None)
    if ruler is None or (difference := comparison.difference(Scope(ruler))) is None:
        why = [_why_unmeasured(evidence, pair)] if not (rate and (notes or not pair.base)) else []
        if not pair.base:
            return evolve(row, note="; ".join(why))
        return evolve(
            row, status=Status.NOT_COMPARABLE, note="; ".join(notes + why * bool(pair.head))
        )
    scores = comparison.amounts(Scope(ruler, aspect=Aspect.SCORE))
    assert scores
    if ruler.as_base_defines_it:
        notes.append("as the base defines it")
    regression = regression_of(evidence, ruler)
    breaks, lost = reproduced_breaks(evidence, ruler), coverage.unmeasured(comparison, ruler)
    if regression:
        status = Status.REGRESSION
    elif breaks:
        status = Status.BROKE
        notes.append(count(breaks, "case"))
    elif difference.significant and difference.net > 0:
        status = Status.IMPROVEMENT
    elif difference.fell and _left_undecided(evidence, ruler):
        status = Status.FELL
    elif lost:
        status = Status.INCOMPLETE
    elif scores.clearly_moved:
        status = Status.SCORE_FELL if scores.delta < 0 else Status.SCORE_ROSE
    else:
        status = (
            Status.NOISE if difference.fell or difference.rose or scores.moved else Status.UNCHANGED
        )
    notes += [f"{count(lost, 'case')} unmeasured"] if lost else []
    confirmation = regression or evidence.confirmations.get(
        Alarm(AlarmKind.REGRESSION, Scope(ruler))
    )
    cases = difference.cases
    baseline = statistics.wilson([case.before / case.runs for case in cases])
    low, high = statistics.paired_interval([(c.after - c.before) / c.runs for c in cases])
    return evolve(
        row,
        status=status,
        baseline=baseline,
        delta_pp=difference.delta_pp,
        delta_interval_pp=(100 * low, 100 * high),
        p_value=difference.p_value,
        intervals_overlap=bool(
            rate and baseline and rate.low <= baseline.high and baseline.low <= rate.high
        ),
        paired=len(cases),
        fell=len(difference.fell),
        rose=len(difference.rose),
        confirmation=confirmation or Confirmation.NOT_NEEDED,
        note="; ".join(notes),
        baseline_score=scores.before,
        score_delta=scores.delta,
        score_interval=scores.interval,
        score_p_value=scores.p_value,
    )


def _why_unmeasured(evidence: Evidence, pair: EvaluatorPair) -> str:
    comparison = evidence.comparison
    sides = {
        Side.HEAD: list(comparison.head_trials.values()),
        Side.BASELINE: [runs.base for runs in comparison.pairs],
    }
    for side, cases in sides.items():
        if (evaluator := pair.on(side)) is None:
            continue
        grader = EvaluatorId(side, evaluator.name)
        if any(measured(runs.outcomes(grader)) for runs in cases):
            continue
        if cause := coverage.commonest_cause(cases, grader):
            said = any(
                getattr(problem, "cause", "") == cause for problem in evidence.facts.problems
            )
            return (
                f"the {side} has the error above" if said else f"on the {side}, {quote(cause, 120)}"
            )
    return "not measured"


def amount_rows(comparison: Comparison) -> tuple[Amount, ...]:
    """Leaves out what there is none of, such as the tokens of an app that calls no model."""
    rows = []
    for name, scope in APP_AMOUNTS.items():
        least = 2 * SHORTEST_LATENCY_MS if scope.aspect is Aspect.LATENCY else 0
        if both := comparison.amounts(scope):
            row = Amount(name, both.after, both.before, both.ratio, both.interval)
        else:
            row = Amount(name, mean_over_cases(scope, comparison.head_trials.values()) or 0)
        rows += [row] if max(row.head, row.baseline or 0) > least else []
    return tuple(rows)


def _left_undecided(evidence: Evidence, ruler: Ruler) -> bool:
    found = (c for alarm, c in evidence.confirmations.items() if alarm.scope == Scope(ruler))
    return Confirmation.NOT_RERUN in found


def _edit_notes(pair: EvaluatorPair) -> list[str]:
    if not (pair.base and pair.head):
        return ["added" if pair.head else "removed"]
    notes = [f"was {quote(pair.base.name, 60)}"] if pair.base.family != pair.head.family else []
    return notes + (["tightened" if pair.tightened else "redefined"] if pair.changes else [])
