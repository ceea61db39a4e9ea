"""The gate, in full or as an audit, a shard or the merge of shards."""

import argparse
import os
from functools import partial
from pathlib import Path

from multivon_report.cli.configuration import Configuration, explicit_values, load_configuration
from multivon_report.cli.delivery import deliver, deliver_estimate
from multivon_report.cli.job_suites import job_suites
from multivon_report.cli.options import Values
from multivon_report.cli.pushing import checked_out, pushed_commits
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.git.ownership import trust_workspace
from multivon_report.core.git.repository import GitError, Repo
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.settings import NO_BASELINE
from multivon_report.core.pipeline import run_estimate, run_job, run_shard
from multivon_report.core.render.console import say, warn
from multivon_report.core.render.progress import ProgressDisplay
from multivon_report.core.stages.resolve import Job
from multivon_report.providers import ci
from multivon_report.providers.provider import Provider
from multivon_report.providers.registry import open_provider


def run(arguments: argparse.Namespace) -> int:
    trust_workspace(ci.workspace(os.environ))
    explicit = explicit_values(arguments, os.environ)
    repo = Repo.around(Path.cwd()) if explicit.get("audit") else None
    if repo is None or (commits := pushed_commits(repo, os.environ)) is None:
        return _gate_here(explicit)
    if not commits:
        say("This push adds no commit, so there is nothing to audit.")
    statuses = [0]
    for commit in commits:
        with checked_out(repo, commit, explicit) as options:
            statuses.append(_gate_here(options))
    return max(statuses)


def _gate_here(explicit: Values) -> int:
    configuration = load_configuration(explicit)
    repo, git_failure = _repository(configuration)
    named = explicit.get("baseline")
    change = open_provider(configuration.settings(), os.environ).change(repo)
    base = BaseCommit(repo, change, named if isinstance(named, str) else None, git_failure)
    settings, files = job_suites(configuration, base)
    job = Job(settings, files, base, explicit.get("suite", ()))
    try:
        return gate(job, open_provider(settings, os.environ))
    except UserError as error:
        if not change.no_secrets:
            raise
        # An app that makes its client on import does not even load without its key.
        raise UserError(f"{error}\n{change.no_secrets}") from error


def _repository(configuration: Configuration) -> tuple[Repo | None, str]:
    """With why git does not work here, if the job can do without it."""
    try:
        return Repo.around(configuration.project), ""
    except GitError as error:
        saved = isinstance(configuration.settings().baseline, Path)
        if not (saved or configuration.explicit.get("baseline") == NO_BASELINE):
            raise GitError(f"{error}\nA saved run as --baseline needs no git.") from error
        warn(f"Going on without git. {error}")
        return None, str(error)


def gate(job: Job, provider: Provider) -> int:
    settings = job.settings
    progress = ProgressDisplay(quiet=settings.audit or settings.estimate).batch
    if settings.shard:
        path = run_shard(job, settings.shard, progress)
        say(f"Saved {os.path.relpath(path)}. The verdict comes from --from-shards.")
        return 0
    if settings.estimate:
        return deliver_estimate(settings, run_estimate(job, progress))
    return run_job(job, progress, partial(deliver, settings, provider))
