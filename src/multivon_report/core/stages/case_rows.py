"""The Report's row for each case."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrs import evolve

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.scope import aligned
from multivon_report.core.analysis.worse import lower_scores
from multivon_report.core.model.report import (
    CaseChange,
    CaseGrade,
    CaseRow,
    RunGrade,
    RunRow,
)
from multivon_report.core.model.suite import Case, EvaluatorId, Side
from multivon_report.core.model.trial import FAILED, PASSED, Runs, Trial, measured


class _Grader(NamedTuple):
    name: str
    on_head: EvaluatorId
    on_base: EvaluatorId | None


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


def case_rows(comparison: Comparison, with_runs: bool = False) -> tuple[CaseRow, ...]:
    """The head's cases, and those that it removed or edited and does worse on."""
    plan, graders = comparison.plan, _graders(comparison.plan)
    partners = {runs.pair.head.key: runs.base for runs in (*comparison.pairs, *comparison.former)}
    edits = {case.key: CaseChange.ADDED for case in plan.cases.added}
    edits |= {pair.head.key: CaseChange.EDITED for pair in plan.cases.edited}
    order = list(CaseChange)
    ranked, lower = [], lower_scores(comparison)
    for case in (*comparison.cases, *(runs.pair.head for runs in comparison.former)):
        base = partners.get(case.key)
        head = comparison.head_trials.get(case.key) or comparison.log.results(Side.HEAD, case.key)
        scores = {g.name: lower[g.name, case.key] for g in graders if (g.name, case.key) in lower}
        row, loss = _case_row(case, base, head, graders, scores)
        if with_runs:
            runs = [_run_row(Side.BASELINE, trial, graders) for trial in base or ()]
            row = evolve(row, runs=(*runs, *(_run_row(Side.HEAD, t, graders) for t in head)))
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
    case: Case,
    base: Runs | None,
    head: Runs,
    graders: Sequence[_Grader],
    scores: Mapping[str, tuple[float, float]],
) -> tuple[CaseRow, int]:
    """Also the passing runs that it lost on its worst evaluator, which the outputs illustrate."""
    grades, losses = [], []
    worst, shown_before, shown_after = 0, base[0] if base else None, None
    for name, on_head, on_base in graders:
        after = head.outcomes(on_head)
        before = base.outcomes(on_base) if base and on_base else ""
        if not ((before + after).strip(PASSED) or name in scores):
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
        grades.append(
            CaseGrade(name, before, after, _plain_reason(reason), loss > 0, scores.get(name))
        )
    shown_after = shown_after or head[0]
    own = [grader.on_head for grader in graders if grader.on_head.side is Side.HEAD]
    overall = measured(head.overall(own)) if grades else PASSED
    row = CaseRow(
        id=case.id or case.key,
        input=case.input,
        change=CaseChange.ADDED if base is None else _change(losses, bool(scores)),
        passed=FAILED not in overall if overall else None,
        flaky=any(PASSED in grade.after and FAILED in grade.after for grade in grades),
        tags=case.tags,
        before=None if shown_before is None or shown_before.failure else shown_before.output,
        after=None if shown_after.failure else shown_after.output,
        error=next((trial.first_failure.text for trial in head if trial.first_failure), ""),
        grades=tuple(grades),
        expected=case.expected,
        expected_tools=case.tools,
    )
    return row, worst


def _run_row(side: Side, trial: Trial, graders: Sequence[_Grader]) -> RunRow:
    grades = (
        RunGrade(grader.name, grade.outcome, round(grade.score, 4), _plain_reason(grade.reason))
        for grader in graders
        if (evaluator := grader.on_head if side is Side.HEAD else grader.on_base)
        if (grade := trial.grades.get(evaluator))
    )
    error = trial.first_failure.text if trial.first_failure else ""
    latency = trial.latency_ms and round(trial.latency_ms, 1)
    return RunRow(side.value, trial.output, error, latency, tuple(trial.tools), tuple(grades))


def _plain_reason(reason: str) -> str:
    """The engine ticks or crosses each of a rubric's checks, and a crossed one reads as praise."""
    if "✗ " not in reason:
        return reason
    failed = re.sub(r"(?m)^\s*✓ .*\n?", "", reason).replace("✗ ", "Failed check: ")
    return re.sub("^Criterion:", "Criterion not met:", failed).strip()


def _change(losses: list[int], scored_lower: bool) -> CaseChange:
    if not losses:
        return CaseChange.UNMEASURED
    if max(losses) > 0:
        return CaseChange.BROKE
    if scored_lower:
        return CaseChange.SCORED_LOWER
    return CaseChange.FIXED if min(losses) < 0 else CaseChange.SAME
