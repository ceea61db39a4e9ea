"""The Report's rows: one for each evaluator and one for each case."""

from collections.abc import Sequence

from attrs import evolve

from multivon_report.core.analysis import statistics
from multivon_report.core.analysis.comparison import Comparison, Scope, aligned
from multivon_report.core.analysis.confirmation import AlarmKind, stands
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.analysis.pairing import EvaluatorPair
from multivon_report.core.model.report import (
    CaseChange,
    CaseGrade,
    CaseRow,
    Confirmation,
    EvaluatorRow,
    Status,
)
from multivon_report.core.model.suite import Case, EvaluatorId
from multivon_report.core.model.trial import FAILED, PASSED, Runs, measured
from multivon_report.core.render.words import count

# The head's evaluator, and the one that stands for it on the baseline's outputs, if any.
_Graders = Sequence[tuple[EvaluatorId, EvaluatorId | None]]


def evaluator_rows(evidence: Evidence) -> tuple[EvaluatorRow, ...]:
    return tuple(_evaluator_row(evidence, pair) for pair in evidence.comparison.plan.evaluators)


def _evaluator_row(evidence: Evidence, pair: EvaluatorPair) -> EvaluatorRow:
    comparison, scope = evidence.comparison, Scope(pair.name)
    safety = comparison.plan.policy.is_safety(pair.name)
    if pair.head is None:
        return EvaluatorRow(pair.name, Status.NOT_COMPARABLE, safety, note="removed")
    rate, difference = comparison.rate(scope), comparison.difference(scope)
    row = EvaluatorRow(pair.name, Status.NEW, safety, rate)
    if pair.base is None:
        return row
    if difference is None:
        note = "redefined" if pair.changes else "not measured"
        return evolve(row, status=Status.NOT_COMPARABLE, note=note)
    confirmation = evidence.regression_of(pair.name)
    if stands(confirmation):
        status = Status.REGRESSION
    elif difference.significant and difference.net > 0:
        status = Status.IMPROVEMENT
    else:
        status = Status.NOISE if difference.fell or difference.rose else Status.UNCHANGED
    breaks = len(evidence.standing(AlarmKind.BREAK, pair.name)) if status is Status.NOISE else 0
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
        note=f"but {count(breaks, 'case')} broke" if breaks else "",
    )


def case_rows(comparison: Comparison) -> tuple[CaseRow, ...]:
    plan = comparison.plan
    on_base = {ruler.head: ruler.base for ruler in plan.rulers}
    graders = [(evaluator, on_base.get(evaluator)) for evaluator in plan.head.evaluator_ids]
    partners = {trials.pair.head.key: trials.base for trials in comparison.pairs}
    edited = {pair.head.key for pair in plan.cases.edited}
    crashing = {trials.pair.head.key for trials in comparison.new_crashes}
    order = list(CaseChange)
    ranked = []
    for case in comparison.cases:
        trials = comparison.head_trials[case.key]
        row, loss = _case_row(case, partners.get(case.key), trials, graders)
        if case.key in edited:
            row = evolve(row, change=CaseChange.EDITED)
        elif case.key in crashing:
            row, loss = evolve(row, change=CaseChange.BROKE), len(trials)
        ranked.append((order.index(row.change), -loss, row))
    return tuple(row for *_, row in sorted(ranked, key=lambda entry: entry[:2]))


def _case_row(case: Case, base: Runs | None, head: Runs, graders: _Graders) -> tuple[CaseRow, int]:
    """Also the passing runs that it lost on its worst evaluator, which the outputs illustrate."""
    grades, losses = [], []
    worst, shown_before, shown_after = 0, base[0] if base else None, None
    for on_head, on_base in graders:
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
        grades.append(CaseGrade(on_head.name, before, after, reason, fell=loss > 0))
    shown_after = shown_after or head[0]
    overall = measured(head.overall([on_head for on_head, _ in graders])) if grades else PASSED
    row = CaseRow(
        id=case.id or case.key,
        input=case.input,
        change=CaseChange.ADDED if base is None else _change(losses),
        passed=FAILED not in overall if overall else None,
        flaky=any(PASSED in grade.after and FAILED in grade.after for grade in grades),
        tags=case.tags,
        before=None if shown_before is None or shown_before.failure else shown_before.output,
        after=None if shown_after.failure else shown_after.output,
        error=next((trial.failure.text for trial in head if trial.failure), ""),
        grades=tuple(grades),
    )
    return row, worst


def _change(losses: list[int]) -> CaseChange:
    if not losses:
        return CaseChange.UNMEASURED
    if max(losses) > 0:
        return CaseChange.BROKE
    return CaseChange.FIXED if min(losses) < 0 else CaseChange.SAME
