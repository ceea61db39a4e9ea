"""The audit: run only the cases that a change can affect, the likeliest first."""

import re
import time
from collections.abc import Sequence

from attrs import evolve, frozen

from multivon_report.core.analysis.comparison import Scope
from multivon_report.core.analysis.pairing import Pairing, pair_cases
from multivon_report.core.audit.impact import Assessor, Impact, looks_inert
from multivon_report.core.execution.flight import Order
from multivon_report.core.execution.sides import Work
from multivon_report.core.jobs.conclusion import conclude, identified
from multivon_report.core.jobs.job import Job
from multivon_report.core.render.words import count
from multivon_report.core.report import BaselineKind, Report, Verdict
from multivon_report.core.run import Case, FileUse

_PROBE_CASES = 3
_FIRST_BATCH = 8
_MOST_FILES = 300  # each takes git calls to look into, and so large a change affects everything


@frozen
class Audit:
    report: Report
    base_commit: str
    impacts: tuple[Impact, ...]
    suite_size: int
    widened: bool = False
    left_out: int = 0


def run_audit(job: Job, base_commit: str) -> Audit:
    started = time.monotonic()
    inputs = job.inputs
    assert inputs.repo
    changed = inputs.changed_since(base_commit)
    project = inputs.repo.relative(inputs.settings.project) or "."
    assessor = Assessor(
        inputs.repo, base_commit, inputs.suite_path, project, _file_use(job, changed)
    )
    runs = [run for run in (job.head, job.base.run) if run]
    tools = {tool for run in runs for case in run.cases for tool in _tools(case)}
    impacts = [impact for path in changed[:_MOST_FILES] if (impact := assessor.assess(path, tools))]
    impacts += [Impact(path, "more files") for path in changed[_MOST_FILES:]]
    size = len(job.head.cases)
    if base_commit and not impacts:
        return Audit(_unaffected(job, len(changed)), base_commit, (), size)
    job.base.describe()
    pairing = pair_cases(job.base.run, job.head) if job.base.run else None
    if pairing:
        touched = [
            case.input
            for case in (*pairing.added, *pairing.removed, *(p.head for p in pairing.edited))
        ]
        impacts = [
            evolve(i, surface="the suite's cases", everything=False)
            if i.everything and i.lines and assessor.holds_only_cases(i, touched)
            else i
            for i in impacts
        ]
    selected, others = _select(job, pairing, impacts)
    deadline = started + inputs.settings.audit_seconds
    left_out = _run_in_time(job, selected, deadline)
    widened = bool(others) and not left_out and _worse_but_unclear(job)
    if widened:
        left_out = _run_in_time(job, others, deadline)
    only_cases = not any(impact.everything or impact.tools for impact in impacts)
    report = conclude(job, needs_pairs=not only_cases)
    notes = (
        [f"This audit ran {report.case_count:,} of {count(size, 'case')}."]
        if report.case_count < size
        else []
    )
    report = evolve(report, notes=(*report.notes, *notes))
    return Audit(report, base_commit, tuple(impacts), size, widened, left_out)


def _tools(case: Case) -> set[str]:
    return {*case.tools, *(tool for trial in case.trials for tool in trial.tools)}


def _file_use(job: Job, changed: Sequence[str]) -> FileUse:
    stored = job.base.run
    # A saved run may be older than the code that uses a file; a cached one is of this very base.
    cached = job.base.info.kind is BaselineKind.CACHED
    complete = cached and stored and all(case.trials for case in stored.cases)
    if not complete and any(map(looks_inert, changed)):
        cases = job.head.cases
        free = [n for n, ev in enumerate(job.head.evaluators) if "judge" not in ev.definition]
        spread = cases[:: max(1, len(cases) // _PROBE_CASES)][:_PROBE_CASES]
        work = Work(job.head, [Order(case.key, free) for case in spread])
        trials = job.sides.run("Probing", {job.head_side: work})[job.head_side]
        if any(trial.error for trial in trials):  # it may have failed on one of those very files
            return job.head_side.files | FileUse(opened=tuple(changed))
    return job.head_side.files | (stored.files if stored else FileUse())


def _unaffected(job: Job, changed: int) -> Report:
    reason = (
        f"The suite uses nothing that changed in {count(changed, 'file')}, so no case was run."
        if changed
        else "Nothing has changed, so no case was run."
    )
    report = Report(
        verdict=Verdict.PASS,
        reason=reason,
        suite=job.head.suite,
        commit=job.head.commit,
        baseline=job.base.info,
        cost_usd=job.broker.spend().usd,
    )
    return identified(report, job)


def _select(
    job: Job, pairing: Pairing | None, impacts: Sequence[Impact]
) -> tuple[list[str], list[str]]:
    """The keys of the cases that the change can affect, and of the others: the likeliest first."""
    partners = {pair.head.key: pair.base for pair in pairing.pairs} if pairing else {}
    tools = {tool for impact in impacts for tool in impact.tools}
    words = _words(" ".join(line for impact in impacts for line in impact.lines))

    def named(case: Case) -> bool:
        return case.key in partners and bool(tools & (_tools(case) | _tools(partners[case.key])))

    def likelihood(case: Case) -> tuple[bool, bool, int, str]:
        # Only a case with a partner can show a regression. Ties go by digest, so that a cut takes
        # a spread of the suite and not its first topic.
        return named(case), case.key in partners, len(words & _words(case.input)), case.key

    ranked = sorted(job.head.cases, key=likelihood, reverse=True)
    chosen = {case.key for case in ranked if named(case) or case.key not in partners}
    narrowed = any(map(named, ranked)) if tools else bool(chosen)
    keys = [case.key for case in ranked]
    if any(impact.everything for impact in impacts) or not narrowed:
        return keys, []
    return [key for key in keys if key in chosen], [key for key in keys if key not in chosen]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{4,}", text.lower()))


def _run_in_time(job: Job, keys: Sequence[str], deadline: float) -> int:
    """Runs batches sized by the pace so far, and returns how many cases were left out."""
    done, size = 0, _FIRST_BATCH
    while done < len(keys) and size > 0:
        started = time.monotonic()
        job.measure(keys[done : done + size])
        done += size
        now = time.monotonic()
        size = int((deadline - now) / (now - started) * size)
    return max(0, len(keys) - done)


def _worse_but_unclear(job: Job) -> bool:
    comparison = job.comparison()
    shifts = [comparison.shift(Scope(column.name)) for column in comparison.comparable]
    drops = [shift for shift in shifts if shift and shift.net < 0]
    return bool(drops) and not any(shift.significant for shift in drops)
