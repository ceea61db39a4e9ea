"""The gate, in full or as an audit, a shard or the merge of shards."""

import argparse
import os
from functools import partial

from multivon_report.cli.configuration import as_the_base_has_it, explicit_values, load_settings
from multivon_report.cli.delivery import deliver
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.settings import Settings
from multivon_report.core.pipeline import run_job, run_shard
from multivon_report.core.render.console import say
from multivon_report.core.render.terminal import progress
from multivon_report.providers.provider import Provider
from multivon_report.providers.registry import open_provider


def run(arguments: argparse.Namespace) -> int:
    explicit = explicit_values(arguments, os.environ)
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
    shown = partial(progress, quiet=settings.audit)
    return run_job(settings, base, shown, partial(deliver, settings, provider))
