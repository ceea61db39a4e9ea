"""The Report's rows: one for each evaluator and one for each case."""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve

from multivon_report.core.analysis import coverage, statistics
from multivon_report.core.analysis.alarms import Alarm, AlarmKind
from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.conditions import regression_of, reproduced_breaks
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.analysis.pairing import EvaluatorPair
from multivon_report.core.analysis.plan import Plan, Ruler
from multivon_report.core.analysis.scope import Scope, aligned
from multivon_report.core.model.report import (
    CaseChange,
    CaseGrade,
    CaseRow,
    Confirmation,
    EvaluatorRow,
    Status,
)
from multivon_report.core.model.suite import Case, EvaluatorId, Side
from multivon_report.core.model.trial import FAILED, PASSED, Runs, measured
from multivon_report.core.render.words import count, quote


class _Grader(NamedTuple):
    name: str
    on_head: EvaluatorId
    on_base: EvaluatorId | None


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
    if ruler is None or (difference := comparison.difference(Scope(ruler))) is None:
        note = "; ".join(notes) or "not measured"
        return evolve(row, status=Status.NOT_COMPARABLE, note=note) if pair.base else row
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
    else:
        status = Status.NOISE if difference.fell or difference.rose else Status.UNCHANGED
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
    )


def _left_undecided(evidence: Evidence, ruler: Ruler) -> bool:
    found = (c for alarm, c in evidence.confirmations.items() if alarm.scope == Scope(ruler))
    return Confirmation.NOT_RERUN in found


def _edit_notes(pair: EvaluatorPair) -> list[str]:
    if not (pair.base and pair.head):
        return ["added" if pair.head else "removed"]
    notes = [f"was {quote(pair.base.name, 60)}"] if pair.base.family != pair.head.family else []
    return notes + (["tightened" if pair.tightened else "redefined"] if pair.changes else [])


def _graders(plan: Plan) -> list[_Grader]:
    graders = []
    for pair in plan.evaluators:
        rulers = plan.rulers_of(pair)
        if pair.head and all(ruler.as_base_defines_it for ruler in rulers):
            graders.append(_Grader(pair.name, plan.head.id_of(pair.head), None))
        for ruler in rulers:
            second = ruler.as_base_defines_it and pair.head
            name = f"{pair.name} (base)" if second else pair.name
            graders.append(_Grader(name, ruler.head, ruler.base))
    return graders


def case_rows(comparison: Comparison) -> tuple[CaseRow, ...]:
    """The head's cases, and those that it removed or edited and does worse on."""
    plan, graders = comparison.plan, _graders(comparison.plan)
    partners = {runs.pair.head.key: runs.base for runs in (*comparison.pairs, *comparison.former)}
    edits = {case.key: CaseChange.ADDED for case in plan.cases.added}
    edits |= {pair.head.key: CaseChange.EDITED for pair in plan.cases.edited}
    order = list(CaseChange)
    ranked = []
    for case in (*comparison.cases, *(runs.pair.head for runs in comparison.former)):
        base = partners.get(case.key)
        head = comparison.head_trials.get(case.key) or comparison.log.results(Side.HEAD, case.key)
        row, loss = _case_row(case, base, head, graders)
        if (
            row.error
            and base
            and (crashes := head.answers.count(FAILED) - base.answers.count(FAILED)) > 0
        ):
            row, loss = evolve(row, change=CaseChange.BROKE), max(loss, crashes)
        elif case.key in edits and row.change is not CaseChange.BROKE:
            row = evolve(row, change=edits[case.key])
        if case.key in comparison.head_trials or row.change is CaseChange.BROKE:
            ranked.append((order.index(row.change), -loss, row))
    return tuple(row for *_, row in sorted(ranked, key=lambda entry: entry[:2]))


def _case_row(
    case: Case, base: Runs | None, head: Runs, graders: Sequence[_Grader]
) -> tuple[CaseRow, int]:
    """Also the passing runs that it lost on its worst evaluator, which the outputs illustrate."""
    grades, losses = [], []
    worst, shown_before, shown_after = 0, base[0] if base else None, None
    for name, on_head, on_base in graders:
        after = head.outcomes(on_head)
        before = base.outcomes(on_base) if base and on_base else ""
        if not (before + after).strip(PASSED):
            losses += [0] if before else []
            continue
        old, new = aligned(before, after)
        loss = old.count(PASSED) - new.count(PASSED)
        losses += [loss] if old else []
        failing = head[max(0, after.find(FAILED))]
        if loss > worst and base:
            worst, shown_before, shown_after = loss, base[before.find(PASSED)], failing
        shown_after = shown_after or (failing if FAILED in after else None)
        reason = next(filter(None, (trial.reason(on_head) for trial in (failing, *head))), "")
        grades.append(CaseGrade(name, before, after, reason, fell=loss > 0))
    shown_after = shown_after or head[0]
    own = [grader.on_head for grader in graders if grader.on_head.side is Side.HEAD]
    overall = measured(head.overall(own)) if grades else PASSED
    row = CaseRow(
        id=case.id or case.key,
        input=case.input,
        change=CaseChange.ADDED if base is None else _change(losses),
        passed=FAILED not in overall if overall else None,
        flaky=any(PASSED in grade.after and FAILED in grade.after for grade in grades),
        tags=case.tags,
        before=None if shown_before is None or shown_before.failure else shown_before.output,
        after=None if shown_after.failure else shown_after.output,
        error=next((trial.first_failure.text for trial in head if trial.first_failure), ""),
        grades=tuple(grades),
    )
    return row, worst


def _change(losses: list[int]) -> CaseChange:
    if not losses:
        return CaseChange.UNMEASURED
    if max(losses) > 0:
        return CaseChange.BROKE
    return CaseChange.FIXED if min(losses) < 0 else CaseChange.SAME
