"""The engine's scans of prompts and requests. They inform; their failure changes nothing."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from .calls import error_text
from .personal_data import cleared_lines
from .protocol import Scan, Scanned


def scan(request: Scan, evaluators: list[Any]) -> Scanned:
    try:
        if request.texts:
            return Scanned(cleared=[cleared_lines(lines, evaluators) for lines in request.texts])
        if request.staleness:
            return _staleness(request.staleness)
        return Scanned(prompts=[_prompts(source) for source in request.sources])
    except (Exception, SystemExit) as error:
        return Scanned(error=error_text(error))


def _staleness(folder: str) -> Scanned:
    from multivon_eval.staleness import build_staleness_report, render_text

    report = build_staleness_report(folder)
    compared = report.baseline is not None and not report.scanner_mismatch
    return Scanned(text=render_text(report), counts=report.counts() if compared else {})


def _prompts(source: str) -> dict[str, str]:
    """By function and role rather than by line, so that a moved prompt is not a changed one."""
    from multivon_eval.attribution import scan_file

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "source.py")
        file.write_text(source, encoding="utf-8")
        records = scan_file(str(file))
    prompts: dict[str, str] = {}
    for record in records:
        where = f"{record.role} prompt in {record.qualname}"
        prompts[where] = prompts.get(where, "") + record.text + "\n"
    return prompts
