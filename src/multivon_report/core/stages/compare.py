"""The verdict on two saved runs, with no app to run."""

from pathlib import Path

from attrs import evolve

from multivon_report.core.analysis.evidence import JobFacts
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.suite_pairing import pair_suites
from multivon_report.core.analysis.thresholds import grades_at_base_thresholds
from multivon_report.core.analysis.verdict import judge
from multivon_report.core.model.findings import SuiteRemoved, Worded
from multivon_report.core.model.policy import Policy
from multivon_report.core.model.report import Baseline, BaselineKind, Report
from multivon_report.core.model.results import Results
from multivon_report.core.model.suite import Side
from multivon_report.core.model.text import short_hash
from multivon_report.core.model.trial import Purpose
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.policy.rules import check_names, for_suite
from multivon_report.core.redaction.withholding import excerpt
from multivon_report.core.render.words import count, quote
from multivon_report.core.stages.overall import report_without_trials, together
from multivon_report.core.stages.redact import redacted
from multivon_report.core.stages.report import verdict_report
from multivon_report.core.stages.sources import saved_baseline
from multivon_report.core.store.files import read_bytes
from multivon_report.core.store.saved_run import MAX_RUN_BYTES, parse_saved


def compare_files(
    base_file: Path, head_file: Path, policy: Policy, with_runs: bool = False
) -> Report:
    base, head = (
        parse_saved(read_bytes(path, "saved run", MAX_RUN_BYTES), f"The saved run {path}", side)
        for path, side in ((base_file, Side.BASELINE), (head_file, Side.HEAD))
    )
    check_names(policy, [run.suite for run in (*base, *head)])
    old, new = ([(r.suite.path, r.suite.test, r.suite.name) for r in runs] for runs in (base, head))
    partners = {0: 0} if len(base) == len(head) == 1 else pair_suites(old, new)
    reports = [
        _compare(
            base[partners[n]] if n in partners else None,
            run,
            base_file.name,
            policy,
            len(head),
            with_runs,
        )
        for n, run in enumerate(head)
    ]
    for suite in (run.suite for n, run in enumerate(base) if n not in partners.values()):
        own = for_suite(policy, [suite.name, suite.path])
        name = excerpt(suite.name)
        reports.append(report_without_trials(name, own, "suite_weakened", SuiteRemoved(name)))
    report = reports[0] if len(reports) == 1 else together(reports)
    return evolve(report, suite_key=short_hash(" ".join(part.suite for part in report.parts)))


def _compare(
    base: Results | None, head: Results, label: str, policy: Policy, suites: int, with_runs: bool
) -> Report:
    known = (base or head).suite
    policy = for_suite(policy, [known.name, known.path])
    plan = Plan(
        "", head.suite, base.suite if base else None, policy, BaselineKind.SAVED, suite_count=suites
    )
    log = TrialLog(t for run in (base, head) if run for t in run.trials_as(Purpose.STORED))
    regrades, uncrossable = grades_at_base_thresholds(plan, log)
    log.extend(regrades)
    plan, log = redacted(evolve(plan, uncrossable=frozenset(uncrossable)), log)
    unrun = sum(not trials for trials in head.trials.values())
    problems = [Worded(f"The head's file has no results for {count(unrun, 'case')}.")]
    judgement = judge(plan, log, JobFacts(problems if unrun else (), cost_usd=0.0))
    lacking = Baseline(BaselineKind.NONE, f"{quote(label)} does not have this suite")
    report = verdict_report(judgement, saved_baseline(label, base) if base else lacking, with_runs)
    return evolve(report, suite_path=head.suite.path, suite_test=excerpt(head.suite.test))
