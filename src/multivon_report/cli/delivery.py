"""Hands a finished Report to its files, its provider and the terminal."""

import json
import os
from pathlib import Path

from attrs import evolve

from multivon_report.core.model.audit import AUDIT_FOLDERS, AuditScope
from multivon_report.core.model.estimate import Estimate
from multivon_report.core.model.report import Report, Verdict
from multivon_report.core.model.settings import FailOn, Settings
from multivon_report.core.render.audit import audit_json, audit_lines, flattened
from multivon_report.core.render.console import say, verdict_survives
from multivon_report.core.render.html import render_html
from multivon_report.core.render.junit import render_junit
from multivon_report.core.render.markdown import render_markdown
from multivon_report.core.render.terminal import estimate_lines, plain, print_report
from multivon_report.core.render.words import count
from multivon_report.core.store.codec import to_data
from multivon_report.core.store.files import write_whole
from multivon_report.core.store.report_file import report_json
from multivon_report.providers.provider import Provider


def deliver(
    settings: Settings, provider: Provider, report: Report, audit: AuditScope | None = None
) -> int:
    lines = []
    if audit:
        path = (
            _audit_folder(settings.home or settings.project)
            / f"{report.commit or 'uncommitted'}.json"
        )
        flat = flattened(report)
        _write_audit_file(path, audit_json(flat, audit))
        lines = audit_lines(flat, audit, os.path.relpath(path, settings.home))
        if 0 < report.case_count < audit.suite_size:
            note = f"This audit ran {report.case_count:,} of {count(audit.suite_size, 'case')}."
            report = evolve(report, notes=(*report.notes, note))
    for file, render in (
        (settings.json, report_json),
        (settings.markdown, render_markdown),
        (settings.junit, render_junit),
        (settings.html, render_html),
    ):
        if file:
            with verdict_survives():
                write_whole(file, render(report))
    with verdict_survives():
        provider.publish(report)
    if audit:
        print(*map(plain, lines), sep="\n")
    else:
        print_report(report)
    status = exit_code(report, settings.fail_on)
    if not status and report.verdict is not Verdict.PASS and not report.accepted_by:
        blocks = FailOn.PR_FIX_THEN_MERGE
        say(
            f"This exits with 0, since --fail-on is {settings.fail_on}. "
            f"With --fail-on {blocks} it would not."
        )
    return status


def deliver_estimate(settings: Settings, estimate: Estimate) -> int:
    if settings.json:
        write_whole(settings.json, json.dumps(to_data(estimate)) + "\n")
    print(*estimate_lines(estimate), sep="\n")
    return 0


def _audit_folder(project: Path) -> Path:
    *homes, fallback = (project / folder for folder in AUDIT_FOLDERS)
    markers = (project / "benchmarks" / "results", project / "evals")
    return next((h for h, marker in zip(homes, markers, strict=True) if marker.is_dir()), fallback)


def _write_audit_file(path: Path, text: str) -> None:
    with verdict_survives():
        write_whole(path, text)
        if path.parent.name == AUDIT_FOLDERS[-1]:
            write_whole(path.with_name(".gitignore"), "*\n")


def exit_code(report: Report, fail_on: FailOn) -> int:
    if fail_on is FailOn.NEVER or report.accepted_by:
        return 0
    if report.verdict is Verdict.INCONCLUSIVE:
        return 3
    if fail_on is FailOn.PR_NEEDS_REWORK:
        return int(report.verdict is Verdict.NEEDS_REWORK)
    return int(
        report.verdict is not Verdict.PASS
        or (fail_on is FailOn.ANY_REGRESSION and report.regressed)
    )
