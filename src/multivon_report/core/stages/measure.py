"""Spends the job's money, and hands on what it bought with the text already redacted."""

import os
from collections.abc import Iterator, Sequence

from attrs import evolve, field, frozen

from multivon_report.core.analysis.drift import lock_drift
from multivon_report.core.analysis.evidence import JobFacts
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.audit.impact import looks_inert
from multivon_report.core.model.audit import AuditScope
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.report import (
    PackageChange,
    PromptChange,
    RequestChange,
    Spend,
    Staleness,
)
from multivon_report.core.model.text import shorten
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.redaction.masking import mask
from multivon_report.core.redaction.withholding import excerpt
from multivon_report.core.render.words import count, quote
from multivon_report.core.runner.traffic.budget import UNOBSERVED
from multivon_report.core.sampling.first_pass import first_pass
from multivon_report.core.sampling.follow_up import follow_up as follow_up_runs
from multivon_report.core.sampling.stored import measure_stored_again
from multivon_report.core.stages.caching import BaselineCache
from multivon_report.core.stages.crossing import grade_across
from multivon_report.core.stages.prompts import changed_prompts
from multivon_report.core.stages.redact import redacted
from multivon_report.core.stages.requests import changed_requests
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.stages.selection import selected_cases
from multivon_report.core.stages.testbed import Testbed
from multivon_report.core.worker import protocol

_LONGEST_STALENESS = 20_000


@frozen
class Measurement:
    """All that was measured of one suite. Nothing after this starts a worker or spends money."""

    inputs: Inputs
    cache: BaselineCache | None
    plan: Plan
    log: TrialLog
    facts: JobFacts
    spend: Spend = field(factory=Spend)
    notes: Sequence[str] = ()
    changed_prompts: tuple[PromptChange, ...] = ()
    changed_packages: tuple[PackageChange, ...] = ()
    changed_requests: tuple[RequestChange, ...] = ()
    audit: AuditScope | None = None


def measure_suite(testbed: Testbed) -> Measurement:
    testbed.load_head(with_baseline=True)
    plan = testbed.load_baseline()
    testbed.sample(first_pass(plan, testbed.log, selected_cases(testbed.inputs, plan)))
    return follow_up(testbed)


def follow_up(
    testbed: Testbed, problems: Sequence[Finding] = (), needs_pairs: bool = True
) -> Measurement:
    """Takes a job from the end of its first pass to its Measurement."""
    if not problems:
        grade_across(testbed)
    plan, log, inputs = testbed.plan(), testbed.log, testbed.inputs
    if not (problems or testbed.problems()):
        testbed.sample(measure_stored_again(plan, log))
    testbed.used_stored_replies = testbed.bill.stored_calls > 0
    # A suite that brings its outputs along pays for every case to rerun any one.
    recorded = testbed.head.descriptions[0].recorded
    testbed.sample(follow_up_runs(testbed.plan(), log, alarms_only=recorded))
    problems = [*problems, *testbed.problems()]  # before the scans, whose failure changes nothing
    prompts: tuple[PromptChange, ...] = ()
    if inputs.repo and inputs.source.suite:
        commit = inputs.source.baseline.commit
        used = sorted(testbed.head.files.read & plan.edits.files)
        prompts = changed_prompts(inputs.repo, commit, used, testbed.scan)
    drift = lock_drift(inputs.lock, plan.head) if inputs.lock else None
    facts = JobFacts(problems, None, drift, _staleness(testbed), needs_pairs)
    requests = () if problems else changed_requests(testbed)
    measurement = measurement_so_far(testbed, facts)
    return evolve(measurement, changed_prompts=prompts, changed_requests=requests)


def measurement_so_far(testbed: Testbed, facts: JobFacts) -> Measurement:
    testbed.learn_secrets()
    spend = testbed.bill.spend()
    spend = evolve(spend, lines=tuple(evolve(ln, model=excerpt(ln.model)) for ln in spend.lines))
    plan, log = redacted(testbed.plan(), testbed.log)
    facts = evolve(facts, cost_usd=spend.usd)
    notes, packages = list(_notes(testbed, spend)), testbed.worlds.changed_packages
    return Measurement(
        testbed.inputs, testbed.cache, plan, log, facts, spend, notes, changed_packages=packages
    )


def _staleness(testbed: Testbed) -> Staleness | None:
    if not (folder := testbed.inputs.settings.staleness):
        return None
    scanned = testbed.scan(protocol.Scan(staleness=str(folder)))
    text = scanned.text or f"The scan failed, which changes nothing: {scanned.error}"
    text = shorten(mask(text.replace(f"{testbed.inputs.root}{os.sep}", "")), _LONGEST_STALENESS)
    return Staleness(text, *map(scanned.counts.get, ("changed", "added", "removed")))


def _sharing_note(testbed: Testbed) -> Iterator[str]:
    """Sharing a file hides any change to what builds it."""
    inputs, used = testbed.inputs, testbed.head.files.read
    if not (inputs.settings.shared_files and inputs.source.suite):
        return
    unused = sorted(name for name in testbed.worlds.edits.files - used if not looks_inert(name))
    if unused and (shared := testbed.worlds.shared_files()):
        name = os.path.relpath(shared[0], inputs.settings.home or inputs.root)
        others = f" and {count(len(shared) - 1, 'other file')}" if len(shared) > 1 else ""
        yield (
            f"Both sides read the same {quote(name)}{others}. If a changed file such as "
            f"{quote(unused[0])} builds that, its effect was not compared: use `--prepare`."
        )


def _notes(testbed: Testbed, spend: Spend) -> Iterator[str]:
    inputs = testbed.inputs
    same_commit = inputs.source.suite and inputs.source.baseline.commit == inputs.commit
    if same_commit and not testbed.worlds.edits.files:
        yield "The baseline is this very commit, unedited. Choose another with `--baseline`."
    yield from _sharing_note(testbed)
    for model in sorted(testbed.head.refused_models - testbed.base.refused_models):
        yield (
            f"The provider refused requests of the head for {quote(excerpt(model))}. "
            "What was graded is the app's retry or fallback."
        )
    unknown = {line.model for line in spend.lines if line.usd is None}
    if UNOBSERVED in unknown:
        yield "The cost is unknown: the suite makes calls or starts programs that we cannot meter."
    if models := ", ".join(map(quote, sorted(unknown - {UNOBSERVED}))):
        yield f"The cost is unknown: calls of {models} lack a price or a usage. See `--prices`."
