"""The gate, in full or as an audit, a shard or the merge of shards."""

import argparse
import os
from functools import partial

from attrs import evolve

from multivon_report.cli.configuration import as_the_base_has_it, explicit_values, load_settings
from multivon_report.cli.delivery import deliver
from multivon_report.core.audit.outcome import audit_lines, write_audit_file
from multivon_report.core.audit.session import run_audit
from multivon_report.core.errors import UserError
from multivon_report.core.git import Repo
from multivon_report.core.jobs.anchor import Anchor
from multivon_report.core.jobs.conclusion import conclude
from multivon_report.core.jobs.inputs import gather
from multivon_report.core.jobs.job import open_job
from multivon_report.core.jobs.sharding import run_shard, take_shards
from multivon_report.core.log import say
from multivon_report.core.provider import Provider
from multivon_report.core.render.terminal import plain, progress
from multivon_report.core.settings import Settings
from multivon_report.providers.registry import open_provider

_COMMITTED_BASELINE = "baseline_report.json"


def run(arguments: argparse.Namespace) -> int:
    explicit = explicit_values(arguments, os.environ)
    settings = load_settings(explicit)
    provider = open_provider(settings, os.environ)
    repo = Repo.around(settings.project)
    named = explicit.get("baseline")
    anchor = Anchor(repo, provider.change(repo), named if isinstance(named, str) else None)
    settings = as_the_base_has_it(settings, explicit, anchor)
    return (_audit if settings.audit else gate)(settings, anchor, provider)


def gate(settings: Settings, anchor: Anchor, provider: Provider) -> int:
    with open_job(gather(settings, anchor), progress) as job:
        if settings.shard:
            path = run_shard(job, settings.shard)
            say(f"Saved {os.path.relpath(path)}. The verdict comes from --from-shards.")
            return 0
        if settings.from_shards:
            take_shards(job, settings.from_shards)
        else:
            job.measure([case.key for case in job.head.cases])
        report = conclude(job)
    return deliver(report, settings, provider)


def _audit(settings: Settings, anchor: Anchor, provider: Provider) -> int:
    repo = anchor.repo
    if repo is None:
        raise UserError("--audit reads the change from git. Run it in a checkout, or drop --audit.")
    homes = (settings.project, settings.project / "evals", repo.root)
    committed = [
        path
        for path in (home / _COMMITTED_BASELINE for home in homes)
        if repo.paths("ls-files", "--", repo.relative(path) or _COMMITTED_BASELINE)
    ]
    if committed and not settings.baseline:
        settings = evolve(settings, baseline=committed[0])
    inputs = gather(settings, anchor)
    base_commit = (
        inputs.source.baseline.commit
        if inputs.source.suite
        else anchor.base[0]
        if anchor.base
        else ""
    )
    with open_job(inputs, partial(progress, quiet=True)) as job:
        audit = run_audit(job, base_commit)
    lines = audit_lines(audit, os.path.relpath(write_audit_file(audit, settings.project)))
    return deliver(audit.report, settings, provider, lambda _: print(*map(plain, lines), sep="\n"))
