"""The verdict on two saved runs, with no app to run."""

from pathlib import Path

from attrs import evolve

from multivon_report.core.analysis.evidence import JobFacts
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.thresholds import grades_at_base_thresholds
from multivon_report.core.analysis.verdict import judge
from multivon_report.core.model.findings import Worded
from multivon_report.core.model.policy import Policy
from multivon_report.core.model.report import BaselineKind, Report
from multivon_report.core.model.suite import Side
from multivon_report.core.model.text import short_hash
from multivon_report.core.model.trial import Purpose
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.policy.rules import check_names
from multivon_report.core.render.words import count
from multivon_report.core.stages.redact import redacted
from multivon_report.core.stages.report import verdict_report
from multivon_report.core.stages.resolve import saved_baseline
from multivon_report.core.store.files import read_bytes
from multivon_report.core.store.saved_run import MAX_RUN_BYTES, parse_results


def compare_files(
    base_file: Path, head_file: Path, policy: Policy, with_runs: bool = False
) -> Report:
    base, head = (
        parse_results(read_bytes(path, "saved run", MAX_RUN_BYTES), f"The saved run {path}", side)
        for path, side in ((base_file, Side.BASELINE), (head_file, Side.HEAD))
    )
    check_names(policy, [base.suite, head.suite])
    plan = Plan("", head.suite, base.suite, policy, BaselineKind.SAVED)
    log = TrialLog([*base.trials_as(Purpose.STORED), *head.trials_as(Purpose.STORED)])
    regrades, uncrossable = grades_at_base_thresholds(plan, log)
    log.extend(regrades)
    plan, log = redacted(evolve(plan, uncrossable=frozenset(uncrossable)), log)
    unrun = sum(not trials for trials in head.trials.values())
    problems = [Worded(f"The head's file has no results for {count(unrun, 'case')}.")]
    judgement = judge(plan, log, JobFacts(problems if unrun else (), cost_usd=0.0))
    report = verdict_report(judgement, saved_baseline(base_file, base), with_runs)
    return evolve(report, suite_key=short_hash(plan.head.name))
