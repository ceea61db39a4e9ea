"""The verdict on two saved runs."""

import argparse
import os

from attrs import evolve

from multivon_report.cli.configuration import explicit_values, load_settings
from multivon_report.cli.delivery import deliver
from multivon_report.core.analysis.confirmation import confirm
from multivon_report.core.analysis.evidence import Circumstances, Evidence
from multivon_report.core.analysis.gate import alarms_of
from multivon_report.core.analysis.reporting import build_report, comparison_for_display
from multivon_report.core.errors import UserError
from multivon_report.core.files import read_bytes
from multivon_report.core.jobs.inputs import output_paths, saved_source
from multivon_report.core.policy.file import read_policy
from multivon_report.core.policy.rules import Policy
from multivon_report.core.render.words import count
from multivon_report.core.run import short_hash
from multivon_report.core.storage.saved_run import MAX_RUN_BYTES
from multivon_report.providers import local


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings(explicit_values(arguments, os.environ))
    paths = (arguments.base, arguments.head)
    if {p.resolve() for p in paths} & {
        p.resolve() for p in output_paths(evolve(settings, save_report=None))
    }:
        raise UserError("An output would overwrite one of the saved runs. Give it its own file.")
    policy = read_policy(settings.gate_policy) if settings.gate_policy else Policy()
    base, head = (
        saved_source(read_bytes(path, "saved run", MAX_RUN_BYTES), path) for path in paths
    )
    assert base.saved and head.saved
    policy.check_names([base.saved, head.saved])
    comparison = comparison_for_display(base.saved, head.saved)
    unrun = len(head.saved.cases) - len(comparison.cases)
    problems = [f"The head's file has no results for {count(unrun, 'case')}."] if unrun else []
    outcomes = confirm(alarms_of(comparison, policy, trusted=True), rerun=None)
    evidence = Evidence(comparison, policy, Circumstances(problems, cost_usd=0.0), outcomes)
    report = evolve(build_report(evidence, base.baseline), suite_key=short_hash(head.saved.suite))
    return deliver(report, settings, local.connect(settings, os.environ))
