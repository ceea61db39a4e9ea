"""Loads each suite, so that a mistake shows here and not in CI."""

import re
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from multivon_report.cli.configuration import Configuration
from multivon_report.cli.job_suites import job_suites
from multivon_report.cli.setup.installs import virtualenv_folder
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.settings import NO_BASELINE, Settings
from multivon_report.core.render.console import say, warn
from multivon_report.core.render.progress import ProgressDisplay
from multivon_report.core.render.words import count
from multivon_report.core.stages.resolve import Job
from multivon_report.core.stages.suites import Failed, each_suite
from multivon_report.core.stages.testbed import NoSuite, Testbed

_LACKS_A_KEY = re.compile("api_key|credentials", re.IGNORECASE)


class Checked(NamedTuple):
    path: Path
    virtualenv_folder: Path
    imported: list[Path]
    judges: list[str] | None  # None if it cannot load on this machine


def check_suites(configuration: Configuration, repo: Repo) -> list[Checked]:
    def alone(settings: Settings) -> Settings:
        return evolve(settings, no_cache=True, baseline=NO_BASELINE)

    base = BaseCommit(repo, Change(), None)
    settings, files = job_suites(configuration, base)
    job = Job(alone(settings), [evolve(f, settings=alone(f.settings)) for f in files], base)
    outcomes = each_suite(job, ProgressDisplay().batch, _check)
    for outcome in outcomes.suites:
        if isinstance(outcome, Failed):
            raise outcome.error
    return outcomes.measured


def _check(testbed: Testbed) -> Checked:
    inputs = testbed.inputs
    folder = virtualenv_folder(inputs.settings.project, inputs.root)
    try:
        head = testbed.load_head().head
    except UserError as error:
        # Few people have every service installed, or every key at hand.
        installed = inputs.settings.python or (folder / ".venv").exists()
        not_installed = "No module named" in str(error) and not installed
        if isinstance(error, NoSuite) or not (not_installed or _LACKS_A_KEY.search(str(error))):
            raise
        fix = f"install its packages in {folder / '.venv'}" if not_installed else "set its key"
        warn(f"{error} It is set up unchecked. To check it, {fix} and run init again.")
        return Checked(inputs.suite, folder, [], None)
    size = f"{count(len(head.cases), 'case')}, {count(len(head.evaluators), 'evaluator')}"
    say(f"{inputs.key} loads and names its model: {size}.")
    judges = [e.definition["judge"] for e in head.evaluators if "judge" in e.definition]
    imported = [inputs.root / name for name in testbed.head.files.imported]
    return Checked(inputs.suite, folder, imported, judges)
