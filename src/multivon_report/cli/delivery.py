"""Hands a finished Report to its files and to its provider."""

from collections.abc import Callable

from multivon_report.core.analysis.gate import exit_code
from multivon_report.core.files import write_whole
from multivon_report.core.provider import Provider
from multivon_report.core.render.html import render_html
from multivon_report.core.render.junit import render_junit
from multivon_report.core.render.markdown import render_markdown
from multivon_report.core.render.terminal import print_report
from multivon_report.core.report import Report
from multivon_report.core.report_file import report_json
from multivon_report.core.settings import Settings


def deliver(
    report: Report,
    settings: Settings,
    provider: Provider,
    show: Callable[[Report], None] = print_report,
) -> int:
    try:
        for path, render in (
            (settings.json, report_json),
            (settings.markdown, render_markdown),
            (settings.junit, render_junit),
            (settings.html, render_html),
        ):
            if path:
                write_whole(path, render(report))
    finally:  # the verdict was paid for, so a full disk must not lose it
        provider.publish(report)
        show(report)
    return exit_code(report, settings.fail_on)
