"""Checks that the suite loads, then writes the CI configuration."""

import argparse
import json
import os
import shlex
from importlib.resources import files
from pathlib import Path

from attrs import evolve

from multivon_report.cli.configuration import explicit_values, load_configuration
from multivon_report.cli.job_suites import job_suites
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.git.history import default_branch_name
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.settings import NO_BASELINE, ProviderName, Settings
from multivon_report.core.render.console import say
from multivon_report.core.render.progress import ProgressDisplay
from multivon_report.core.render.words import count
from multivon_report.core.stages.resolve import Job
from multivon_report.core.stages.suites import Failed, each_suite
from multivon_report.core.stages.testbed import Testbed
from multivon_report.core.store.files import write_whole

_GITLAB_FILE = ".gitlab-ci.yml"


def run(arguments: argparse.Namespace) -> int:
    configuration = load_configuration(explicit_values(arguments, {}))
    settings = configuration.settings()
    repo = Repo.around(settings.project)
    if repo is None:
        raise UserError("This folder is not a git checkout. Run git init first.")
    provider = settings.provider or _forge(repo)
    if provider is ProviderName.LOCAL:
        raise UserError("Local use needs no set-up. Choose --provider github or --provider gitlab.")
    alone = evolve(settings, no_cache=True, baseline=NO_BASELINE)
    base = BaseCommit(repo, Change(), None)
    _, suite_files = job_suites(configuration, base)
    checked = [
        evolve(f, settings=evolve(f.settings, no_cache=True, baseline=NO_BASELINE))
        for f in suite_files
    ]
    outcomes = each_suite(Job(alone, checked, base), ProgressDisplay().batch, _check)
    for outcome in outcomes.suites:
        if isinstance(outcome, Failed):
            raise outcome.error
    text = _configuration(provider, settings, repo, [file.path for file in suite_files])
    if provider is ProviderName.GITHUB:
        _create(repo.root / ".github" / "workflows" / "multivon-report.yml", text)
        say("Next: add your model keys as repository secrets, commit, and open a pull request.")
        return 0
    own_file = repo.root / ".gitlab" / "multivon-report.yml"
    if not os.path.lexists(repo.root / _GITLAB_FILE):
        _create(repo.root / _GITLAB_FILE, text)
    else:
        _create(own_file, text.partition("\nworkflow:")[0])
        say(
            f"Add to {_GITLAB_FILE}, whose rules must allow merge request pipelines:\n"
            "  include:\n    - local: .gitlab/multivon-report.yml"
        )
    say(
        "Next: add MULTIVON_GITLAB_TOKEN (api scope, Reporter role) and your model keys as masked, "
        "unprotected CI/CD variables, commit, and open a merge request."
    )
    return 0


def _check(testbed: Testbed) -> None:
    head = testbed.load_head().head
    size = f"{count(len(head.cases), 'case')}, {count(len(head.evaluators), 'evaluator')}"
    say(f"{testbed.inputs.key} loads and names its model: {size}.")


def _forge(repo: Repo) -> ProviderName:
    on_gitlab = (repo.root / _GITLAB_FILE).exists() or "gitlab" in repo.run("remote", "--verbose")
    return ProviderName.GITLAB if on_gitlab else ProviderName.GITHUB


def _install_command(project: Path) -> str:
    if (project / "requirements.txt").is_file():
        return "pip install -r requirements.txt"
    pyproject = project / "pyproject.toml"
    packaged = (project / "setup.py").is_file() or (
        pyproject.is_file() and b"[project]" in pyproject.read_bytes()
    )
    return "pip install -e ." if packaged else "pip install multivon-eval"


def _configuration(
    provider: ProviderName, settings: Settings, repo: Repo, suites: list[Path]
) -> str:
    folder = repo.relative(settings.project) or "."
    inputs = {
        "working-directory": "" if folder == "." else folder,
        "suite": "\n".join(os.path.relpath(suite, settings.project) for suite in suites),
        "suite-args": shlex.join(settings.suite_args),
        "model": settings.model,
    }
    text = (files("multivon_report") / "templates" / f"{provider}.yml").read_text(encoding="utf-8")
    before, _, after = text.partition("INPUTS: here")
    indent = before.rpartition("\n")[2]
    # JSON strings are YAML strings, whatever the path holds.
    lines = (
        f"{name}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in inputs.items()
        if value
    )
    for mark, value in {
        "DEFAULT_BRANCH": default_branch_name(repo),
        "INSTALL_COMMAND": _install_command(settings.project),
        "PROJECT_FOLDER": folder,
    }.items():
        before, after = (
            part.replace(mark, json.dumps(value, ensure_ascii=False)) for part in (before, after)
        )
    return before + f"\n{indent}".join(lines) + after


def _create(path: Path, text: str) -> None:
    if os.path.lexists(path):
        raise UserError(
            f"{os.path.relpath(path)} exists, and was left as it is. Delete it to start again."
        )
    write_whole(path, text)
    say(f"Wrote {os.path.relpath(path)}.")
