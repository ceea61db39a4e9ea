"""The gate, in full or as an audit, a shard or the merge of shards."""

import argparse
import os
from functools import partial
from pathlib import Path

from multivon_report.cli.configuration import explicit_values, load_settings
from multivon_report.cli.delivery import deliver, deliver_estimate
from multivon_report.cli.gate_of_the_base import as_the_base_has_it
from multivon_report.cli.options import Values
from multivon_report.cli.pushing import checked_out, pushed_commits
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.settings import Settings
from multivon_report.core.pipeline import run_estimate, run_job, run_shard
from multivon_report.core.render.console import say
from multivon_report.core.render.terminal import progress
from multivon_report.providers.provider import Provider
from multivon_report.providers.registry import open_provider


def run(arguments: argparse.Namespace) -> int:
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
    settings = load_settings(explicit)
    provider = open_provider(settings, os.environ)
    repo = Repo.around(settings.project)
    named = explicit.get("baseline")
    base = BaseCommit(repo, provider.change(repo), named if isinstance(named, str) else None)
    return gate(as_the_base_has_it(settings, explicit, base), base, provider)


def gate(settings: Settings, base: BaseCommit, provider: Provider) -> int:
    if settings.shard:
        path = run_shard(settings, settings.shard, base, progress)
        say(f"Saved {os.path.relpath(path)}. The verdict comes from --from-shards.")
        return 0
    if settings.estimate:
        return deliver_estimate(
            settings, run_estimate(settings, base, partial(progress, quiet=True))
        )
    shown = partial(progress, quiet=settings.audit)
    return run_job(settings, base, shown, partial(deliver, settings, provider))
