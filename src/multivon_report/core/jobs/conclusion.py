"""From a measured job to its Report."""

import os
from collections.abc import Iterator

from attrs import evolve

from multivon_report.core.analysis.evidence import Circumstances
from multivon_report.core.analysis.reporting import build_report
from multivon_report.core.jobs.job import Job
from multivon_report.core.jobs.keeping import keep_runs
from multivon_report.core.jobs.prompts import changed_prompts
from multivon_report.core.jobs.reproduce import reproduce_command
from multivon_report.core.masking import mask
from multivon_report.core.render.words import quote, shorten
from multivon_report.core.report import Report, Staleness, Verdict
from multivon_report.core.run import short_hash
from multivon_report.core.traffic.ledger import UNOBSERVED

_LONGEST_STALENESS = 20_000


def conclude(job: Job, needs_pairs: bool = True) -> Report:
    inputs = job.inputs
    drift = inputs.lock.drift(job.head, job.description.cases_hash) if inputs.lock else None
    evidence = job.decide(
        Circumstances(lock_drift=drift, staleness=_staleness(job), needs_pairs=needs_pairs)
    )
    report = identified(build_report(evidence, job.base.info, [*inputs.notes, *_notes(job)]), job)
    if inputs.repo and job.base.runnable:
        files = job.head.files
        commit = job.base.info.commit
        used = sorted({*files.imported, *files.opened} & {*inputs.changed_since(commit)})
        report = evolve(
            report, changed_prompts=changed_prompts(inputs.repo, commit, used, job.scan)
        )
    keep_runs(job, evidence)
    return report


def identified(report: Report, job: Job) -> Report:
    inputs, settings = job.inputs, job.inputs.settings
    label = settings.accept_label or ""
    accepted = (
        label.casefold() in map(str.casefold, inputs.change.labels)
        and report.verdict is not Verdict.PASS
    )
    return evolve(
        report,
        accepted_by=label if accepted else "",
        suite_path=inputs.suite_path,
        suite_key=short_hash(repr((inputs.suite_path, settings.suite_args, settings.model))),
        dirty=bool(inputs.changed_since(inputs.commit)),
        spend=job.broker.spend(),
        reproduce=mask(reproduce_command(inputs)),
    )


def _staleness(job: Job) -> Staleness | None:
    if not (folder := job.inputs.settings.staleness):
        return None
    scanned = job.scan(staleness=str(folder))
    text = scanned.get("text") or f"The scan failed, which changes nothing: {scanned['error']}"
    counts = scanned.get("counts", {})
    text = shorten(mask(text.replace(f"{job.inputs.root}{os.sep}", "")), _LONGEST_STALENESS)
    return Staleness(text, counts.get("changed"), counts.get("added"), counts.get("removed"))


def _notes(job: Job) -> Iterator[str]:
    inputs, base = job.inputs, job.base.info
    if job.base.runnable and base.commit == inputs.commit and not inputs.changed_since(base.commit):
        yield "The baseline is this very commit, unedited. Choose another with `--baseline`."
    if job.description.run_calls > 1:
        yield "The suite file has several `run` calls. Only the first one reached is gated."
    if job.description.traced and (inputs.settings.workers or 1) > 1:
        yield "A tracer follows one call at a time, so `--workers` was not applied."
    unknown = {line.model for line in job.broker.spend().lines if line.usd is None}
    if UNOBSERVED in unknown:
        yield "The cost is unknown: the suite makes calls or starts programs that we cannot meter."
    if models := ", ".join(map(quote, sorted(unknown - {UNOBSERVED}))):
        yield f"The cost is unknown: calls of {models} lack a price or a usage. See `--prices`."
