"""The verdict on two saved runs."""

import argparse
import os

from attrs import evolve

from multivon_report.cli.configuration import explicit_values, load_configuration
from multivon_report.cli.delivery import deliver
from multivon_report.core.model.errors import UserError
from multivon_report.core.policy.file import read_policy
from multivon_report.core.policy.rules import DEFAULT_POLICY
from multivon_report.core.stages.compare import compare_files
from multivon_report.core.stages.resolve import output_paths
from multivon_report.providers import local


def run(arguments: argparse.Namespace) -> int:
    settings = load_configuration(explicit_values(arguments, os.environ)).settings()
    paths = (arguments.base, arguments.head)
    if {p.resolve() for p in paths} & {
        p.resolve() for p in output_paths(evolve(settings, save_report=None))
    }:
        raise UserError("An output would overwrite one of the saved runs. Give it its own file.")
    policy = read_policy(settings.gate_policy) if settings.gate_policy else DEFAULT_POLICY
    report = compare_files(arguments.base, arguments.head, policy, bool(settings.html))
    return deliver(settings, local.connect(settings, os.environ), report)
