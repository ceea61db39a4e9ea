"""Posts a saved Report. It reads no project file and runs no project code."""

import argparse
import os

from attrs import evolve

from multivon_report.cli.configuration import explicit_values
from multivon_report.cli.delivery import deliver
from multivon_report.core.model.settings import FailOn, Settings
from multivon_report.core.store.report_file import read_report
from multivon_report.providers.registry import open_provider

_NOTE = "Another job made this report. It is posted as that job wrote it, and was not checked."


def run(arguments: argparse.Namespace) -> int:
    # The job that made the Report has already passed or failed by it.
    settings = Settings(**{"fail_on": FailOn.NEVER, **explicit_values(arguments, os.environ)})
    report = read_report(arguments.report)
    report = evolve(report, notes=(_NOTE, *report.notes))
    return deliver(settings, open_provider(settings, os.environ), report)
