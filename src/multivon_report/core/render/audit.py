"""An audit's outcome, as a few lines and as a file."""

import json

from attrs import evolve

from multivon_report.core.model.audit import AuditScope
from multivon_report.core.model.report import (
    CaseChange,
    CaseRow,
    EvaluatorRow,
    Report,
    Status,
    Verdict,
)
from multivon_report.core.render import tables, words
from multivon_report.core.render.words import count, quote
from multivon_report.core.store.codec import to_data

SCHEMA = "multivon-report.audit/v1"

_MARKS = {"PASS": "✓", "WARN": "⚠", "BLOCK": "✗", "INCONCLUSIVE": "?"}
_NEXT = {
    "PASS": "push when ready; CI runs the whole suite.",
    "WARN": "read the cases that got worse, or run the whole suite with `multivon-report`.",
    "BLOCK": "fix the failing cases in the audit file, then audit again.",
    "INCONCLUSIVE": "remove the cause above, then audit again.",
}


def flattened(report: Report) -> Report:
    """An audit of several suites reads like that of one, with each evaluator under its suite."""
    if not report.suites:
        return report
    titled = list(zip(tables.suite_titles(report.suites), report.suites, strict=True))
    rows = (
        evolve(r, name=f"{title}: {r.name}") for title, suite in titled for r in suite.evaluators
    )
    ran = [
        suite for suite in report.suites if suite.case_count or suite.verdict is not Verdict.PASS
    ]
    skipped = len(report.suites) - len(ran)
    notes = [f"The change cannot reach {count(skipped, 'suite')}."] if skipped and ran else []
    return evolve(
        report,
        reason=report.rules[0].detail
        if report.rules
        else report.reason
        if ran
        else report.suites[0].reason,
        evaluators=tuple(rows),
        cases=tuple(case for suite in report.suites for case in suite.cases),
        notes=(*notes, *report.notes, *(note for suite in report.suites for note in suite.notes)),
    )


def audit_verdict(report: Report) -> str:
    match report.verdict:
        case Verdict.NEEDS_REWORK:
            return "BLOCK"
        case Verdict.INCONCLUSIVE:
            return "INCONCLUSIVE"
        case Verdict.PASS if not (_drops(report) or _failing_alone(report)):
            return "PASS"
    return "WARN"


def _failing_alone(report: Report) -> list[CaseRow]:
    """The failing cases that the baseline's app is not known to fail too."""
    return [
        case
        for case in report.cases
        if any("F" in grade.after and "F" not in grade.before for grade in case.grades)
        and case.change in (CaseChange.ADDED, CaseChange.EDITED)
    ]


def _drops(report: Report) -> list[EvaluatorRow]:
    rows = [row for row in report.evaluators if (row.delta_pp or 0) < 0]
    return sorted(
        rows, key=lambda row: (row.status is not Status.REGRESSION, not row.safety, row.delta_pp)
    )


def audit_json(report: Report, audit: AuditScope) -> str:
    failing = [c for c in report.cases if c.passed is False or c.change is CaseChange.BROKE]
    failing = [evolve(case, runs=()) for case in failing]
    data = {
        "schema": SCHEMA,
        "summary": {
            "verdict": audit_verdict(report),
            "cases_run": report.case_count,
            "evaluators_assessed": sum(row.rate is not None for row in report.evaluators),
            "regressions": to_data([r for r in report.evaluators if r.status is Status.REGRESSION]),
            "baseline_sha": report.baseline.commit or audit.base_commit or None,
            "head_sha": report.commit or None,
            "dirty": report.dirty,
            "reason": report.reason,
            "cases_left_out": audit.left_out,
        },
        "changed": [{"path": impact.path, "surface": impact.surface} for impact in audit.impacts],
        "failing_cases": to_data(failing),
    }
    return json.dumps(data, indent=1, ensure_ascii=False) + "\n"


def audit_lines(report: Report, audit: AuditScope, path: str) -> list[str]:
    verdict, drops = audit_verdict(report), _drops(report)
    reason = report.reason
    if verdict == "WARN" and report.verdict is Verdict.PASS:
        reason = "A drop within noise." if drops else "New cases fail, with no baseline result."
    ran = f"Ran: {report.case_count:,} of {count(audit.suite_size, 'case')}"
    if audit.widened:
        ran += ", widened after a drop"
    if audit.left_out:
        ran += f", {audit.left_out:,} left out for time (--audit-seconds)"
    failing_new = sum(
        c.passed is False and c.change in (CaseChange.ADDED, CaseChange.EDITED)
        for c in report.cases
    )
    where = "" if _failing_alone(report) else ", as on the baseline's app"
    notes = [f"{count(failing_new, 'added or edited case')} failed{where}."] if failing_new else []
    notes += [*report.advice, *report.notes]
    return [
        f"{_MARKS[verdict]} eval-audit {verdict}: {reason}",
        f"Changed: {_surfaces(audit)}{' (with uncommitted edits)' if report.dirty else ''}",
        f"{ran} · {words.baseline(report.baseline)} · cost {words.cost(report)}",
        *map(_drop_line, drops[:3]),
        *(_score_line(row) for row in report.evaluators if row.status is Status.SCORE_FELL),
        *notes[:2],
        f"Audit file: {path}",
        f"Next: {_NEXT[verdict]}",
    ]


def _surfaces(audit: AuditScope) -> str:
    names: dict[str, list[str]] = {}
    for impact in audit.impacts:
        names.setdefault(impact.surface, []).extend(sorted(impact.tools) or [impact.path])
    listed = (
        f"{surface} ({', '.join(map(quote, found[:3]))}{', …' if len(found) > 3 else ''})"
        for surface, found in names.items()
    )
    return "; ".join(listed) or "nothing that the suite uses"


def _drop_line(row: EvaluatorRow) -> str:
    low, high = row.delta_interval_pp or (None, None)
    return (
        f"{quote(row.name)}: {row.status}, {words.points(row.delta_pp)} "
        f"(95% CI {words.points(low)} to {words.points(high)}), {words.p_is(row.p_value)}"
    )


def _score_line(row: EvaluatorRow) -> str:
    name, after, before, change, _ = tables.score_cells(row)
    return f"{name}: {before} → {after}, {change}"
