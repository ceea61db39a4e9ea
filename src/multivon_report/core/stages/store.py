"""What a finished job keeps: results in the cache, and the file of --save-report."""

import time

from attrs import evolve

from multivon_report.core.analysis import coverage
from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.suite_rules import baseline_drift
from multivon_report.core.analysis.verdict import Judgement
from multivon_report.core.model import findings
from multivon_report.core.model.results import Results
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Purpose
from multivon_report.core.render.console import warn
from multivon_report.core.stages.caching import BaselineCache
from multivon_report.core.stages.measure import Measurement
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.stages.selection import remember_worse_cases
from multivon_report.core.store.files import write_whole
from multivon_report.core.store.saved_run import results_data, to_text


def store_results(
    inputs: Inputs, cache: BaselineCache | None, measurement: Measurement, judgement: Judgement
) -> None:
    # A baseline that has fallen keeps its stored run, or a rerun of the job would pass.
    if judgement.conclusive and not baseline_drift(judgement.evidence):
        cache_baseline(inputs, cache, measurement)
    remember_worse_cases(inputs, judgement.evidence.comparison)
    path, repo = inputs.settings.save_report, inputs.repo
    if inputs.settings.filters_cases or not (path or inputs.change.on_default_branch):
        return
    head = Results.from_log(measurement.plan.head, measurement.log)
    sound = _head_is_sound(measurement, judgement)
    if cache and repo and inputs.change.on_default_branch and sound:
        untracked_in_use = head.suite.files.read & {*inputs.changed_since(inputs.commit)}
        if not (untracked_in_use or repo.edited_since(inputs.commit)):
            cache.write(inputs.suite_path, head)
    if path and sound and (judgement.conclusive or not path.exists()):
        write_whole(path, to_text(results_data(head)))
    elif path:
        fix = " To start afresh, delete the file first." if sound else ""
        warn(f"{path} was not written, since the run was inconclusive.{fix}")


def _head_is_sound(measurement: Measurement, judgement: Judgement) -> bool:
    """Whether the head's results can serve as a baseline, whatever became of this job's."""
    if judgement.conclusive:
        return True
    return all(
        isinstance(problem, findings.SideFailed) and problem.side is Side.BASELINE
        for problem in measurement.facts.problems
    ) and not coverage.gaps(
        Comparison(evolve(measurement.plan, base=None, former=()), measurement.log)
    )


def cache_baseline(inputs: Inputs, cache: BaselineCache | None, measurement: Measurement) -> None:
    plan = measurement.plan
    if not (cache and plan.base and plan.runnable):
        return
    results = Results.from_log(plan.base, measurement.log)
    purposes = {trials[0].request.purpose for trials in results.trials.values() if trials}
    if purposes == {Purpose.FIRST_PASS}:  # an entry is as old as its oldest trial
        results = evolve(results, suite=evolve(plan.base, created=time.time()))
    if Purpose.FIRST_PASS in purposes:
        cache.write(inputs.source.suite, results)
