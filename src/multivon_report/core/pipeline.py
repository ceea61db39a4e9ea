"""A whole job: resolve, measure, judge, report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from multivon_report.core.model.audit import AuditScope
from multivon_report.core.model.estimate import Estimate
from multivon_report.core.model.report import Report
from multivon_report.core.model.settings import Shard
from multivon_report.core.render.console import verdict_survives
from multivon_report.core.stages.audit import measure_audit, whole_scope
from multivon_report.core.stages.commons import Progress
from multivon_report.core.stages.estimate import estimate_suite, whole_estimate
from multivon_report.core.stages.measure import measure_suite
from multivon_report.core.stages.overall import job_report, judge_all
from multivon_report.core.stages.resolve import Job
from multivon_report.core.stages.shards import measure_from_shards, measure_shard, save_shard
from multivon_report.core.stages.store import store_results
from multivon_report.core.stages.suites import Failed, each_suite

Deliver = Callable[[Report, AuditScope | None], int]
"""Shows and posts the Report, and gives the exit code."""


def run_job(job: Job, progress: Progress, deliver: Deliver) -> int:
    if job.settings.audit:
        outcomes = each_suite(job, progress, partial(measure_audit, files=job.files))
    elif folder := job.settings.from_shards:
        outcomes = each_suite(job, progress, partial(measure_from_shards, folder=folder))
    else:
        outcomes = each_suite(job, progress, measure_suite)
    judged = judge_all(job, outcomes)
    status = deliver(job_report(job, outcomes, judged), whole_scope(outcomes.measured))
    with verdict_survives():
        whole = not any(isinstance(suite, Failed) for suite in outcomes.suites)
        store_results(job.settings, judged, whole)
    return status


def run_shard(job: Job, shard: Shard, progress: Progress) -> Path:
    """A shard only measures. Returns the file that it saved."""
    outcomes = each_suite(job, progress, partial(measure_shard, shard=shard))
    return save_shard(job.settings, shard, outcomes.measured)


def run_estimate(job: Job, progress: Progress) -> Estimate:
    return whole_estimate(job.settings, each_suite(job, progress, estimate_suite))
