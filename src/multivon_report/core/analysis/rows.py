"""The Report's rows: one for each evaluator and one for each case."""

from attrs import evolve

from multivon_report.core.analysis import stats
from multivon_report.core.analysis.comparison import Comparison, Scope, aligned
from multivon_report.core.analysis.confirmation import Alarm, Kind, stands
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.analysis.pairing import Column
from multivon_report.core.render.words import count
from multivon_report.core.report import (
    CaseChange,
    CaseGrade,
    CaseRow,
    Confirmation,
    EvaluatorRow,
    Status,
)
from multivon_report.core.run import FAILED, PASSED, Case, Trial, measured


def evaluator_rows(evidence: Evidence) -> tuple[EvaluatorRow, ...]:
    is_safety = evidence.policy.is_safety
    removed = [
        EvaluatorRow(ev.name, Status.NOT_COMPARABLE, is_safety(ev.name), note="removed")
        for ev in evidence.comparison.removed_evaluators
    ]
    return (*(_evaluator_row(evidence, column) for column in evidence.comparison.columns), *removed)


def _evaluator_row(evidence: Evidence, column: Column) -> EvaluatorRow:
    scope = Scope(column.name)
    rate, shift = evidence.comparison.rate(scope), evidence.comparison.shift(scope)
    row = EvaluatorRow(column.name, Status.NEW, evidence.policy.is_safety(column.name), rate)
    if column.base is None:
        return row
    if shift is None:
        note = "redefined" if column.changes else "not measured"
        return evolve(row, status=Status.NOT_COMPARABLE, note=note)
    outcome = evidence.outcomes.get(Alarm(Kind.REGRESSION, scope))
    if stands(outcome):
        status = Status.REGRESSION
    elif shift.significant and shift.net > 0:
        status = Status.IMPROVEMENT
    else:
        status = Status.NOISE if shift.fell or shift.rose else Status.UNCHANGED
    breaks = len(evidence.standing(Kind.BREAK, column.name)) if status is Status.NOISE else 0
    baseline = stats.wilson([move.before / move.runs for move in shift.moves])
    low, high = stats.paired_interval([(m.after - m.before) / m.runs for m in shift.moves])
    return evolve(
        row,
        status=status,
        baseline=baseline,
        delta_pp=shift.delta_pp,
        delta_interval_pp=(100 * low, 100 * high),
        p_value=shift.p_value,
        intervals_overlap=bool(
            rate and baseline and rate.low <= baseline.high and baseline.low <= rate.high
        ),
        paired=len(shift.moves),
        fell=len(shift.fell),
        rose=len(shift.rose),
        confirmation=outcome or Confirmation.NOT_NEEDED,
        note=f"but {count(breaks, 'case')} broke" if breaks else "",
    )


def case_rows(comparison: Comparison) -> tuple[CaseRow, ...]:
    partners = {pair.head.key: pair.base for pair in comparison.pairs}
    edited = {pair.head.key for pair in comparison.pairing.edited}
    crashing = {pair.head.key for pair in comparison.new_crashes}
    ranked = []
    for case in comparison.cases:
        row, loss = _case_row(comparison, partners.get(case.key), case)
        if case.key in edited:
            row = evolve(row, change=CaseChange.EDITED)
        elif case.key in crashing:
            row, loss = evolve(row, change=CaseChange.BROKE), len(case.trials)
        ranked.append((list(CaseChange).index(row.change), -loss, row))
    return tuple(row for *_, row in sorted(ranked, key=lambda entry: entry[:2]))


def _case_row(comparison: Comparison, base: Case | None, head: Case) -> tuple[CaseRow, int]:
    """Also the passing runs that it lost on its worst evaluator, which the outputs illustrate."""
    grades, changes = [], []
    worst, shown_before, shown_after = 0, base.trials[0] if base and base.trials else None, None
    for column in comparison.columns:
        after = head.verdicts(column.head)
        paired = base is not None and column.base is not None and not column.changes
        before = base.verdicts(column.base) if paired and base and column.base is not None else ""
        if not (before + after).strip(PASSED):
            changes += [0] if before else []
            continue
        old, new = aligned(before, after)
        loss = old.count(PASSED) - new.count(PASSED)
        changes += [loss] if old else []
        failing = _trial(head, after, FAILED)
        if loss > worst and base:
            worst, shown_before, shown_after = loss, _trial(base, before, PASSED), failing
        shown_after = shown_after or (failing if FAILED in after else None)
        reason = failing.reasons.get(column.head) or next(
            (t.reasons[column.head] for t in head.trials if column.head in t.reasons), ""
        )
        grades.append(CaseGrade(column.name, before, after, reason, fell=loss > 0))
    shown_after = shown_after or head.trials[0]
    overall = measured(comparison.head_verdicts(head))
    row = CaseRow(
        id=head.id or head.key,
        input=head.input,
        change=_change(base, changes),
        passed=FAILED not in overall if overall else None,
        flaky=any(PASSED in grade.after and FAILED in grade.after for grade in grades),
        tags=head.tags,
        before=None if shown_before is None or shown_before.error else shown_before.output,
        after=None if shown_after.error else shown_after.output,
        error=next((trial.error for trial in head.trials if trial.error), ""),
        grades=tuple(grades),
    )
    return row, worst


def _trial(case: Case, verdicts: str, wanted: str) -> Trial:
    return case.trials[max(0, verdicts.find(wanted))]


def _change(base: Case | None, losses: list[int]) -> CaseChange:
    if base is None:
        return CaseChange.ADDED
    if not losses:
        return CaseChange.UNMEASURED
    if max(losses) > 0:
        return CaseChange.BROKE
    return CaseChange.FIXED if min(losses) < 0 else CaseChange.SAME
