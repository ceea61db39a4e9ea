"""A job as one shard of many, and as the one that gives the verdict on them all."""

from pathlib import Path

from attrs import evolve

from multivon_report.core.jobs.job import Job
from multivon_report.core.report import BaselineKind
from multivon_report.core.run import Run, short_hash
from multivon_report.core.settings import Shard
from multivon_report.core.storage.shards import (
    Label,
    Share,
    keys_of,
    merged,
    read_shares,
    write_share,
)

DEFAULT_FOLDER = "multivon-shards"


def _identity(job: Job) -> str:
    inputs, settings, head = job.inputs, job.inputs.settings, job.head
    edits = (
        inputs.repo.run("diff", "--no-ext-diff", inputs.commit)
        if inputs.repo and inputs.commit
        else ""
    )
    parts = (
        (inputs.commit, edits, inputs.source.baseline.commit, inputs.source.baseline.kind.value),
        (inputs.suite_path, settings.suite_args, settings.model, head.runs_per_case),
        sorted(case.key for case in head.cases),
        [
            (ev.name, ev.definition.get("judge"), ev.definition.get("threshold"))
            for ev in head.evaluators
        ],
    )
    return short_hash(repr(parts))


def run_shard(job: Job, shard: Shard) -> Path:
    settings = job.inputs.settings
    keys = keys_of(job.head, shard)
    job.measure(keys)
    comparison = job.comparison()
    base = comparison.base if job.base.runnable else None
    if base:  # the cache may know other shards' cases, which are theirs to report
        ours = {pair.base.key for pair in comparison.pairs}
        base = base.with_trials({case.key: () for case in base.cases if case.key not in ours})
    label = Label(
        shard, _identity(job), job.base.info, job.broker.spend(), tuple(job.all_problems())
    )
    path = (
        settings.save_report
        or settings.project / DEFAULT_FOLDER / f"{shard.index}-of-{shard.count}.json"
    )
    write_share(path, Share(label, comparison.head, base))
    if not label.problems:
        job.base.store()
    return path


def take_shards(job: Job, folder: Path) -> None:
    shares, problems = read_shares(folder, _identity(job))
    job.problems += [*problems, *(text for share in shares for text in share.label.problems)]
    job.head = _combined([share.head for share in shares], job.head)
    if not job.problems and not all(case.trials for case in job.head.cases):
        job.problems.append("The shards leave out some of the suite's cases.")
    for share in shares:
        job.broker.ledger.absorb(share.label.spend)
    if bases := [share.base for share in shares if share.base]:
        oldest = min(bases, key=lambda run: run.created or 0)
        job.base.run, job.base.measured_anew = _combined(bases, oldest), True
        labels = (share.label.baseline for share in shares)
        cached = next((label for label in labels if label.kind is BaselineKind.CACHED), None)
        job.base.info = cached or job.inputs.source.baseline
    if shares:
        job.head_side.questions = [evaluator.questions for evaluator in shares[0].head.evaluators]


def _combined(runs: list[Run], into: Run) -> Run:
    for run in runs:
        into = evolve(into, files=into.files | run.files)
    return merged(runs, into)
