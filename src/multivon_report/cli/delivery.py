"""Hands a finished Report to its files, its provider and the terminal."""

import os
from pathlib import Path

from attrs import evolve

from multivon_report.core.model.audit import AUDIT_FOLDERS, AuditScope
from multivon_report.core.model.report import Report, Status, Verdict
from multivon_report.core.model.settings import FailOn, Settings
from multivon_report.core.render.audit import audit_json, audit_lines
from multivon_report.core.render.html import render_html
from multivon_report.core.render.junit import render_junit
from multivon_report.core.render.markdown import render_markdown
from multivon_report.core.render.terminal import plain, print_report
from multivon_report.core.render.words import count
from multivon_report.core.store.files import write_whole
from multivon_report.core.store.report_file import report_json
from multivon_report.providers.provider import Provider


def deliver(
    settings: Settings, provider: Provider, report: Report, audit: AuditScope | None = None
) -> int:
    lines = []
    if audit:
        path = _write_audit_file(report, audit, settings.home or settings.project)
        lines = audit_lines(report, audit, os.path.relpath(path, settings.home))
        if 0 < report.case_count < audit.suite_size:
            note = f"This audit ran {report.case_count:,} of {count(audit.suite_size, 'case')}."
            report = evolve(report, notes=(*report.notes, note))
    try:
        for file, render in (
            (settings.json, report_json),
            (settings.markdown, render_markdown),
            (settings.junit, render_junit),
            (settings.html, render_html),
        ):
            if file:
                write_whole(file, render(report))
    finally:  # the verdict was paid for, so a full disk must not lose it
        provider.publish(report)
        if audit:
            print(*map(plain, lines), sep="\n")
        else:
            print_report(report)
    return exit_code(report, settings.fail_on)


def _write_audit_file(report: Report, audit: AuditScope, project: Path) -> Path:
    *homes, fallback = (project / folder for folder in AUDIT_FOLDERS)
    markers = (project / "benchmarks" / "results", project / "evals")
    folder = next(
        (home for home, marker in zip(homes, markers, strict=True) if marker.is_dir()), fallback
    )
    path = folder / f"{report.commit or 'uncommitted'}.json"
    write_whole(path, audit_json(report, audit))
    if folder == fallback:
        write_whole(folder / ".gitignore", "*\n")
    return path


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
