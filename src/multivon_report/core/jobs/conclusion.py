"""From a measured job to its Report, and what is kept of it."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve

from multivon_report.core.analysis import coverage
from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.evidence import Circumstances, Evidence
from multivon_report.core.analysis.reporting import build_report
from multivon_report.core.files import write_whole
from multivon_report.core.jobs.inputs import Inputs, output_paths
from multivon_report.core.jobs.job import Job
from multivon_report.core.jobs.prompts import changed_prompts
from multivon_report.core.log import warn
from multivon_report.core.masking import mask
from multivon_report.core.render.words import quote, shorten
from multivon_report.core.report import BaselineKind, Report, Staleness, Verdict
from multivon_report.core.run import short_hash
from multivon_report.core.storage.saved_run import run_data, to_text
from multivon_report.core.traffic.ledger import UNOBSERVED

_LONGEST_STALENESS = 20_000
AUDIT_FOLDERS = ("benchmarks/results/eval-audit", "evals/results/eval-audit", ".eval-audit")


def changed_files(inputs: Inputs, commit: str) -> list[str]:
    """Leaves out what we write ourselves."""
    if inputs.repo is None or not commit:
        return []
    settings = inputs.settings
    ours = [*output_paths(settings), settings.cache_dir, settings.from_shards]
    ours += [settings.project / folder for folder in AUDIT_FOLDERS]
    names = [inputs.repo.relative(path.resolve()) for path in ours if path]
    prefixes = tuple(f"{name}/" for name in names if name)
    return [p for p in inputs.repo.changed_since(commit) if not f"{p}/".startswith(prefixes)]


def conclude(job: Job, partial: bool = False) -> Report:
    inputs = job.inputs
    drift = inputs.lock.drift(job.head, job.description.cases_hash) if inputs.lock else None
    evidence = job.decide(
        Circumstances(lock_drift=drift, staleness=_staleness(job), partial=partial)
    )
    report = identified(build_report(evidence, job.base.info, [*inputs.notes, *_notes(job)]), job)
    if inputs.repo and job.base.runnable:
        files = job.head.files
        commit = job.base.info.commit
        used = sorted({*files.imported, *files.opened} & {*changed_files(inputs, commit)})
        report = evolve(
            report, changed_prompts=changed_prompts(inputs.repo, commit, used, job.scan)
        )
    _keep(job, evidence, report)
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
        dirty=bool(changed_files(inputs, inputs.commit)),
        spend=job.broker.spend(),
        reproduce=mask(_command(inputs)),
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
    if (
        job.base.runnable
        and base.commit == inputs.commit
        and not changed_files(inputs, base.commit)
    ):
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


def _command(inputs: Inputs) -> str:
    settings, base = inputs.settings, inputs.source.baseline

    def shown(value: object) -> str:
        return os.path.relpath(value, settings.project) if isinstance(value, Path) else str(value)

    options = {
        "suite": inputs.suite,
        "baseline": base.commit[:12] if base.kind is BaselineKind.RUN else settings.baseline,
        "baseline-setup": settings.baseline_setup,
        "model": settings.model,
        "runs-per-case": settings.runs_per_case,
        "gate-policy": settings.gate_policy,
        "lockfile": settings.lockfile,
        "staleness": settings.staleness,
    }
    words = ["multivon-report", *(["--serial"] if settings.serial else [])]
    words += [
        word for name, value in options.items() if value for word in (f"--{name}", shown(value))
    ]
    command = shlex.join([*words, *(["--", *settings.suite_args] if settings.suite_args else [])])
    folder = os.path.relpath(settings.project, inputs.root)
    return command if folder == "." else f"cd {shlex.quote(folder)} && {command}"


def _keep(job: Job, evidence: Evidence, report: Report) -> None:
    inputs, head = job.inputs, evidence.comparison.head
    conclusive = not any(rule.rule == "inconclusive" for rule in report.rules)
    head_is_sound = not (
        job.broker.budget_stop or job.problems or coverage.gaps(Comparison(None, head))
    )
    if conclusive:
        job.base.store()
    if job.cache and inputs.repo and inputs.change.on_default_branch and head_is_sound:
        untracked_in_use = {*head.files.imported, *head.files.opened} & {
            *changed_files(inputs, inputs.commit)
        }
        if not (untracked_in_use or inputs.repo.edited_since(inputs.commit)):
            job.cache.write(inputs.commit, inputs.suite_path, head)
    if not (path := inputs.settings.save_report):
        return
    if head_is_sound and (conclusive or not path.exists()):
        write_whole(path, to_text(run_data(head)))
    else:
        fix = " To start afresh, delete the file first." if head_is_sound else ""
        warn(f"{path} was not written, since the run was inconclusive.{fix}")
