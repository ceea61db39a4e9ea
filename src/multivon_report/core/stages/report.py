"""Puts the Report together."""

import time
from collections.abc import Iterable

from attrs import evolve

from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.scope import OVERALL
from multivon_report.core.analysis.statistics import FEWEST_FLIPS
from multivon_report.core.analysis.verdict import Fired, Judgement
from multivon_report.core.model.audit import AuditScope
from multivon_report.core.model.report import (
    Baseline,
    BaselineKind,
    FiredRule,
    Report,
    Status,
    SuiteChanges,
    Verdict,
)
from multivon_report.core.model.suite import Case, Side
from multivon_report.core.model.text import short_hash, shorten
from multivon_report.core.model.trial import Purpose
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.redaction.masking import mask
from multivon_report.core.render.findings import drift_lines, sentence, sentences
from multivon_report.core.render.words import count
from multivon_report.core.stages.measure import Measurement
from multivon_report.core.stages.reproduce import reproduce_command
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.stages.rows import case_rows, evaluator_rows


def job_report(inputs: Inputs, measurement: Measurement, judgement: Judgement) -> Report:
    """The verdict, with what only a job knows: its commit, its bill and how to repeat it."""
    settings, audit = inputs.settings, measurement.audit
    baseline = baseline_used(inputs.source.baseline, measurement.plan, measurement.log)
    if audit and audit.unaffected:
        report = _nothing_to_audit(measurement, audit, baseline)
    else:
        report = verdict_report(judgement, baseline)
        notes = (*map(sentence, inputs.notes), *measurement.notes, *report.notes)
        # Without replay, an agent's later requests differ by chance.
        replayed = measurement.plan.runnable and not settings.no_replay
        reached = judgement.evidence.comparison.reached_count if replayed else None
        report = evolve(report, notes=notes, reached_count=reached)
    label = settings.accept_label or ""
    labelled = label.casefold() in map(str.casefold, inputs.change.labels)
    regressed = any(row.status is Status.REGRESSION for row in report.evaluators)
    return evolve(
        report,
        accepted_by=label if labelled and (regressed or report.verdict is not Verdict.PASS) else "",
        suite_path=inputs.suite_path,
        suite_key=short_hash(repr((inputs.suite_path, settings.suite_args, settings.model))),
        dirty=bool(inputs.changed_since(inputs.commit)),
        changed_prompts=measurement.changed_prompts,
        changed_packages=measurement.changed_packages,
        spend=measurement.spend,
        reproduce=mask(reproduce_command(inputs)),
    )


def baseline_used(source: Baseline, plan: Plan, log: TrialLog) -> Baseline:
    """A cached baseline that was measured again counts as one that was run."""
    if not (plan.base and plan.baseline is BaselineKind.CACHED):
        return source
    purposes = {
        trial.request.purpose
        for pair in plan.pairs
        if log.results(Side.HEAD, pair.head.key)
        for trial in log.results(Side.BASELINE, pair.base.key)[:1]
    }
    if purposes == {Purpose.FIRST_PASS}:
        return source
    age = max(0.0, time.time() - (plan.base.created or 0))
    return evolve(source, kind=BaselineKind.CACHED, age_seconds=age)


def verdict_report(judgement: Judgement, baseline: Baseline) -> Report:
    evidence = judgement.evidence
    comparison, facts, plan = evidence.comparison, evidence.facts, evidence.comparison.plan
    rate, difference = comparison.rate(), comparison.difference(OVERALL)
    paired = comparison.paired_count
    rules = tuple(map(_fired_rule, judgement.fired))
    drift = tuple(line for found in facts.lock_drift or () for line in drift_lines(found))
    if rules:
        lowered = judgement.verdict is Verdict.PASS
        reason = f"{'The policy lets this through: ' if lowered else ''}{rules[0].detail}"
    elif plan.base is None:
        reason = f"Nothing was compared, since there is no baseline: {baseline.label}."
    else:
        reason = f"No regression was found on {count(paired, 'paired case')}."
    return Report(
        verdict=judgement.verdict,
        reason=reason,
        suite=plan.head.name,
        commit=plan.head.commit,
        baseline=baseline,
        pass_rate=rate.value if rate else None,
        pass_rate_interval=(rate.low, rate.high) if rate else None,
        pass_rate_delta_pp=difference.delta_pp if difference else None,
        fail_threshold=plan.head.fail_threshold,
        cost_usd=facts.cost_usd,
        cost_delta_x=comparison.cost_ratio,
        case_count=len(comparison.cases),
        paired_count=paired,
        runs_per_case=plan.head.runs_per_case,
        detectable_drop_pp=100 * FEWEST_FLIPS / paired if paired >= FEWEST_FLIPS else None,
        evaluators=evaluator_rows(evidence),
        rules=rules,
        unknown_rules=tuple(rule.expression.text for rule in judgement.unknown),
        notes=tuple(map(sentence, judgement.notes)),
        lock_drift=None if facts.lock_drift is None else drift,
        staleness=facts.staleness,
        suite_changes=_suite_changes(plan),
        cases=case_rows(comparison),
    )


def _fired_rule(fired: Fired) -> FiredRule:
    detail = " ".join(filter(None, map(sentences, fired.findings))) or "The rule holds."
    return FiredRule(fired.rule.expression.text, fired.rule.verdict, detail)


def _nothing_to_audit(measurement: Measurement, audit: AuditScope, baseline: Baseline) -> Report:
    files, head = audit.changed_files, measurement.plan.head
    why = f"The suite uses nothing that changed in {count(files, 'file')}"
    return Report(
        verdict=Verdict.PASS,
        reason=f"{why if files else 'Nothing has changed'}, so no case was run.",
        suite=head.name,
        commit=head.commit,
        baseline=baseline,
        cost_usd=measurement.spend.usd,
    )


def _suite_changes(plan: Plan) -> SuiteChanges:
    def labels(cases: Iterable[Case]) -> tuple[str, ...]:
        return tuple(shorten(case.label, 200) for case in cases)

    if plan.base is None:
        return SuiteChanges()
    return SuiteChanges(
        added_cases=labels(plan.cases.added),
        removed_cases=labels(plan.cases.removed),
        edited_cases=labels(pair.head for pair in plan.cases.edited),
        added_evaluators=tuple(pair.name for pair in plan.evaluators if not pair.base),
        removed_evaluators=tuple(pair.name for pair in plan.evaluators if not pair.head),
        redefined_evaluators=tuple(pair.name for pair in plan.evaluators if pair.changes),
        renamed_evaluators=tuple(
            p.name for p in plan.evaluators if p.base and p.head and p.base.family != p.head.family
        ),
    )
