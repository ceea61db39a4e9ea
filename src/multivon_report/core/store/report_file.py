"""The Report as a JSON file."""

import json
import re
from pathlib import Path

from attrs import evolve

from multivon_report.core.model.errors import UserError
from multivon_report.core.model.report import SCHEMA, Report
from multivon_report.core.store.codec import from_data, to_data
from multivon_report.core.store.files import MIB, parse_json, read_bytes

MAX_REPORT_BYTES = 64 * MIB


def report_json(report: Report) -> str:
    return json.dumps(to_data(_without_runs(report)), ensure_ascii=False, allow_nan=False) + "\n"


def _without_runs(report: Report) -> Report:
    cases = tuple(evolve(case, runs=()) if case.runs else case for case in report.cases)
    return evolve(report, cases=cases, suites=tuple(map(_without_runs, report.suites)))


def read_report(path: Path) -> Report:
    label = f"The report {path}"
    data = parse_json(read_bytes(path, "report", MAX_REPORT_BYTES), label)
    schema = data.get("schema") if isinstance(data, dict) else None
    if not str(schema).startswith("multivon-report/"):
        raise UserError(f"{path} is not a Report. Name a file that --json wrote.")
    if schema != SCHEMA:
        raise UserError(f"{label} is in a newer format than {SCHEMA}. Upgrade multivon-report.")
    report = from_data(data, Report, label)
    # These go into comment markers and URLs as they are.
    for digits in (report.suite_key, report.commit, report.baseline.commit):
        if not re.fullmatch("[0-9a-f]{0,64}", digits):
            raise UserError(f"{label} is damaged: a commit or suite key is not hexadecimal.")
    return report
