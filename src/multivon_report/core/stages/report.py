"""Puts one suite's Report together."""

import time
from collections.abc import Iterable, Iterator, Sequence

from attrs import evolve

from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.scope import APP_AMOUNTS, OVERALL
from multivon_report.core.analysis.statistics import FEWEST_FLIPS
from multivon_report.core.analysis.verdict import Fired, Judgement
from multivon_report.core.model import findings
from multivon_report.core.model.audit import AuditScope
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.report import (
    Baseline,
    BaselineKind,
    FiredRule,
    Report,
    SuiteChanges,
    Verdict,
)
from multivon_report.core.model.settings import Settings
from multivon_report.core.model.suite import Case, Side
from multivon_report.core.model.text import short_hash, shorten
from multivon_report.core.model.trial import Purpose
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.redaction.masking import mask
from multivon_report.core.render.advice import advice_on
from multivon_report.core.render.findings import drift_lines, sentence, sentences
from multivon_report.core.render.words import count
from multivon_report.core.stages.case_rows import case_rows
from multivon_report.core.stages.measure import Measurement
from multivon_report.core.stages.reproduce import reproduce_command
from multivon_report.core.stages.rows import amount_rows, evaluator_rows


def suite_report(measurement: Measurement, judgement: Judgement) -> Report:
    """The verdict, with what only a job knows: its commit, its bill and how to repeat it."""
    inputs, audit = measurement.inputs, measurement.audit
    settings = inputs.settings
    baseline = baseline_used(inputs.source.baseline, measurement.plan, measurement.log)
    if audit and audit.unaffected:
        report = _nothing_to_audit(measurement, audit, baseline)
    else:
        report = verdict_report(judgement, baseline, with_runs=bool(settings.html))
        notes = (*measurement.notes, *report.notes)
        if settings.filters_cases:
            whole = count(len(measurement.plan.head.cases), "case")
            notes = (f"Only {report.case_count:,} of the suite's {whole} ran, as asked.", *notes)
        # Without replay, an agent's later requests differ by chance.
        replayed = measurement.plan.runnable and not settings.no_replay
        reached = judgement.evidence.comparison.reached_count if replayed else None
        report = evolve(report, notes=notes, reached_count=reached)
    return evolve(
        report,
        suite_path=inputs.suite_path,
        suite_test=mask(measurement.plan.head.test),
        suite_key=comment_key(inputs.suite_path, settings),
        cost_usd=measurement.spend.usd,
        dirty=bool(inputs.changed_since(inputs.commit)),
        changed_prompts=measurement.changed_prompts,
        changed_requests=measurement.changed_requests,
        changed_packages=measurement.changed_packages,
        spend=measurement.spend,
        reproduce=mask(reproduce_command(inputs)),
    )


def comment_key(suites: object, settings: Settings) -> str:
    return short_hash(repr((suites, settings.suite_args, settings.model)))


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


def verdict_report(judgement: Judgement, baseline: Baseline, with_runs: bool = False) -> Report:
    evidence = judgement.evidence
    comparison, facts, plan = evidence.comparison, evidence.facts, evidence.comparison.plan
    rate, difference = comparison.rate(), comparison.difference(OVERALL)
    paired = comparison.paired_count
    rules = tuple(_fired_rules(judgement.fired))
    said = {_subject(f) for fired in judgement.fired for found in fired.findings for f in found}
    drift = tuple(line for found in facts.lock_drift or () for line in drift_lines(found))
    amounts = {name: comparison.amounts(scope) for name, scope in APP_AMOUNTS.items()}
    ratios = {name: found.ratio if found else None for name, found in amounts.items()}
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
        latency_delta_x=ratios["latency"],
        input_tokens_delta_x=ratios["input_tokens"],
        output_tokens_delta_x=ratios["output_tokens"],
        amounts=amount_rows(comparison),
        case_count=len(comparison.cases),
        paired_count=paired,
        runs_per_case=plan.head.runs_per_case,
        detectable_drop_pp=100 * FEWEST_FLIPS / paired if paired >= FEWEST_FLIPS else None,
        evaluators=evaluator_rows(evidence),
        rules=rules,
        unknown_rules=tuple(rule.expression.text for rule in judgement.unknown),
        notes=tuple(sentence(n) for n in judgement.notes if getattr(n, "cause", None) not in said),
        advice=advice_on(_errors(comparison.log)),
        lock_drift=None if facts.lock_drift is None else drift,
        staleness=facts.staleness,
        suite_changes=_suite_changes(plan),
        cases=case_rows(comparison, with_runs),
    )


def _fired_rules(fired: Sequence[Fired]) -> Iterator[FiredRule]:
    said: set[object] = set()
    for rule, found in fired:
        detail = " ".join(filter(None, map(sentences, found))) or "The rule holds."
        subjects = {_subject(finding) for of_measure in found for finding in of_measure}
        repeats = bool(subjects) and subjects <= said
        yield FiredRule(rule.expression.text, rule.verdict, detail, repeats)
        said |= subjects
        if any(isinstance(f, findings.Regressed) for of_measure in found for f in of_measure):
            said.add(("drop", None))  # the header line has the overall one


def _subject(finding: Finding) -> object:
    """Several rules may find one drop, each in its own terms."""
    match finding:
        case findings.Regressed(name) | findings.Broke(name):
            return "drop", name
        case findings.PassRateChange(subject):
            return "drop", subject
        case findings.Crashes(cause=cause) | findings.CasesLost(cause=cause, side=Side.HEAD) if (
            cause
        ):
            return cause
    return finding


def _errors(log: TrialLog) -> Iterator[str]:
    for trial in log:
        if not trial.complete or trial.mended:
            yield trial.first_failure.text if trial.first_failure else ""
            yield from map(trial.reason, trial.erred)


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
