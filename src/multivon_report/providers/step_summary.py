"""GitHub's step summary, which needs no token."""

from collections.abc import Mapping
from pathlib import Path

from multivon_report.core.model.report import Report
from multivon_report.core.render.console import warn
from multivon_report.core.render.markdown import render_markdown
from multivon_report.core.store.files import append_text

# GitHub drops the whole summary above 1 MiB.
_MAX_BYTES = 1_000_000


def append_step_summary(report: Report, env: Mapping[str, str]) -> None:
    if path := env.get("GITHUB_STEP_SUMMARY"):
        try:
            append_text(Path(path), render_markdown(report, _MAX_BYTES))
        except OSError as error:
            warn(f"Cannot write the step summary {path}: {error.strerror}.")
