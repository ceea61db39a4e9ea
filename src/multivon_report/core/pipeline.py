"""A whole job: resolve, measure, judge, report."""

from collections.abc import Callable
from pathlib import Path

from multivon_report.core.analysis.verdict import judge
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.model.audit import AuditScope
from multivon_report.core.model.estimate import Estimate
from multivon_report.core.model.report import Report
from multivon_report.core.model.settings import Settings, Shard
from multivon_report.core.render.console import verdict_survives
from multivon_report.core.stages.audit import measure_audit
from multivon_report.core.stages.estimate import estimate_job
from multivon_report.core.stages.measure import measure_suite
from multivon_report.core.stages.report import job_report
from multivon_report.core.stages.resolve import resolve
from multivon_report.core.stages.shards import measure_from_shards, save_shard
from multivon_report.core.stages.store import store_results
from multivon_report.core.stages.testbed import Progress, open_testbed

Deliver = Callable[[Report, AuditScope | None], int]
"""Shows and posts the Report, and gives the exit code."""


def run_job(settings: Settings, base: BaseCommit, progress: Progress, deliver: Deliver) -> int:
    inputs = resolve(settings, base)  # every mistake that costs nothing to find is found here
    with open_testbed(inputs, progress) as testbed:
        if settings.audit:
            measurement = measure_audit(testbed)
        elif settings.from_shards:
            measurement = measure_from_shards(testbed, settings.from_shards)
        else:
            measurement = measure_suite(testbed)
    judgement = judge(measurement.plan, measurement.log, measurement.facts)
    report = job_report(inputs, measurement, judgement)
    status = deliver(report, measurement.audit)
    with verdict_survives():
        store_results(inputs, testbed.cache, measurement, judgement)
    return status


def run_shard(settings: Settings, shard: Shard, base: BaseCommit, progress: Progress) -> Path:
    """A shard only measures. Returns the file that it saved."""
    with open_testbed(resolve(settings, base), progress) as testbed:
        return save_shard(testbed, shard)


def run_estimate(settings: Settings, base: BaseCommit, progress: Progress) -> Estimate:
    with open_testbed(resolve(settings, base), progress) as testbed:
        return estimate_job(testbed)
