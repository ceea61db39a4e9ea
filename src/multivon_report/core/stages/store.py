"""What a finished job keeps: results in the cache, and the file of --save-report."""

import time
from collections.abc import Sequence

from attrs import evolve

from multivon_report.core.analysis import coverage
from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.suite_rules import baseline_drift
from multivon_report.core.analysis.verdict import Judgement
from multivon_report.core.model import findings
from multivon_report.core.model.results import Results
from multivon_report.core.model.settings import Settings
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Purpose
from multivon_report.core.render.console import warn
from multivon_report.core.stages.measure import Measurement
from multivon_report.core.stages.selection import remember_worse_cases
from multivon_report.core.store.files import write_whole
from multivon_report.core.store.saved_run import saved_text


def store_results(
    settings: Settings, judged: Sequence[tuple[Measurement, Judgement]], whole: bool
) -> None:
    """`whole` says that every suite of the job was measured."""
    for measurement, judgement in judged:
        # A baseline that has fallen keeps its stored run, or a rerun of the job would pass.
        if judgement.conclusive and not baseline_drift(judgement.evidence):
            cache_baseline(measurement)
        remember_worse_cases(measurement.inputs, judgement.evidence.comparison)
        if measurement.inputs.change.on_default_branch and _head_is_sound(measurement, judgement):
            _cache_head(measurement)
    if not (path := settings.save_report):
        return
    sound = whole and all(_head_is_sound(*suite) for suite in judged)
    if sound and (all(judgement.conclusive for _, judgement in judged) or not path.exists()):
        write_whole(path, saved_text([Results.from_log(m.plan.head, m.log) for m, _ in judged]))
    else:
        fix = " To start afresh, delete the file first." if sound else ""
        warn(f"{path} was not written, since the run was inconclusive.{fix}")


def _cache_head(measurement: Measurement) -> None:
    """For the changes that follow it on the default branch."""
    inputs, cache, head = measurement.inputs, measurement.cache, measurement.plan.head
    if not (cache and inputs.repo) or inputs.settings.filters_cases:
        return
    untracked_in_use = head.files.read & {*inputs.changed_since(inputs.commit)}
    if not (untracked_in_use or inputs.repo.edited_since(inputs.commit)):
        cache.write(inputs.suite_path, inputs.call, Results.from_log(head, measurement.log))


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


def cache_baseline(measurement: Measurement) -> None:
    plan, cache, source = measurement.plan, measurement.cache, measurement.inputs.source
    if not (cache and plan.base and plan.runnable):
        return
    results = Results.from_log(plan.base, measurement.log)
    purposes = {trials[0].request.purpose for trials in results.trials.values() if trials}
    if purposes == {Purpose.FIRST_PASS}:  # an entry is as old as its oldest trial
        results = evolve(results, suite=evolve(plan.base, created=time.time()))
    if Purpose.FIRST_PASS in purposes:
        cache.write(source.suite, source.call, results)
