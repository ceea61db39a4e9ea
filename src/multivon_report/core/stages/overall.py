"""One verdict and one Report for all of a job's suites."""

import os
from collections.abc import Sequence

from attrs import evolve

from multivon_report.core.analysis.verdict import Judgement, judge
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.findings import Finding, SuiteRemoved, Worded
from multivon_report.core.model.policy import Measure, Policy
from multivon_report.core.model.report import (
    Baseline,
    BaselineKind,
    FiredRule,
    Report,
    Spend,
    Verdict,
)
from multivon_report.core.policy.rules import check_names, is_for
from multivon_report.core.redaction.masking import mask
from multivon_report.core.redaction.withholding import excerpt
from multivon_report.core.render.findings import sentence
from multivon_report.core.render.tables import suite_titles
from multivon_report.core.render.words import count, quote
from multivon_report.core.stages.measure import Measurement
from multivon_report.core.stages.report import comment_key, suite_report
from multivon_report.core.stages.resolve import Job
from multivon_report.core.stages.suites import Failed, Outcomes, Removed

Judged = Sequence[tuple[Measurement, Judgement]]


def judge_all(job: Job, outcomes: Outcomes[Measurement]) -> Judged:
    """A rule on `cost_usd` is about the whole job."""
    judged, problems = [], _policy_problems(job, outcomes)
    for suite in outcomes.measured:
        facts = evolve(
            suite.facts, cost_usd=outcomes.spend.usd, problems=[*suite.facts.problems, *problems]
        )
        judged.append((suite, judge(suite.plan, suite.log, facts)))
        problems = []
    return judged


def _policy_problems(job: Job, outcomes: Outcomes[Measurement]) -> list[Finding]:
    """A name that no suite has is a typo, and its rule would guard nothing."""
    suites = outcomes.measured
    if len(suites) < len(outcomes.suites) or job.settings.filters_cases or job.settings.audit:
        return []
    sides = [(m, side) for m in suites for side in (m.plan.head, m.plan.base) if side]
    names = [name for measurement, side in sides for name in measurement.inputs.names(side.name)]
    inputs = suites[0].inputs
    for rule in (
        *inputs.policy.rules,
        *(inputs.proposed_policy.rules if inputs.proposed_policy else ()),
    ):
        if rule.suite and not is_for(rule, names) and not (inputs.root / rule.suite).exists():
            text = (
                f"{quote(rule.origin)} names the suite {quote(rule.suite)}, which this job lacks."
            )
            if not job.chosen:
                return [Worded(text)]
            outcomes.notes.append(text)
    try:
        for measurement in suites if len(suites) > 1 or len(job.files) > 1 else ():
            check_names(measurement.plan.policy, [side for _, side in sides])
    except UserError as error:
        return [Worded(mask(str(error)))]
    return []


def job_report(job: Job, outcomes: Outcomes[Measurement], judged: Judged) -> Report:
    measured = (suite_report(*suite) for suite in judged)
    reports = [
        _unmeasured(suite) if isinstance(suite, Failed | Removed) else next(measured)
        for suite in outcomes.suites
    ]
    settings, change, root = job.settings, job.base.change, judged[0][0].inputs.root
    places = [os.path.relpath(path, root) for path in (settings.project, *job.chosen)]
    several_key = comment_key(places, settings)
    if len(reports) == 1:
        report = evolve(reports[0], former_keys=(several_key,))
    else:
        keys = tuple(dict.fromkeys(report.suite_key for report in reports if report.suite_key))
        report = evolve(together(reports), suite_key=several_key, former_keys=keys)
    # Loading a file to list its calls belongs to no one suite.
    spend = evolve(
        report.spend,
        lines=tuple(evolve(ln, model=excerpt(ln.model)) for ln in outcomes.spend.lines),
    )
    label = settings.accept_label or ""
    labelled = label.casefold() in map(str.casefold, change.labels)
    notes = (*map(sentence, job.base.notes), *outcomes.notes, *report.notes)
    if change.no_secrets and any(part.verdict is Verdict.INCONCLUSIVE for part in reports):
        report = evolve(report, advice=(change.no_secrets, *report.advice))
    return evolve(
        report,
        accepted_by=label
        if labelled and (report.regressed or report.verdict is not Verdict.PASS)
        else "",
        accept_label=label if change.base_commit or change.labels else "",
        notes=tuple(dict.fromkeys(notes)),
        spend=spend,
        cost_usd=spend.usd,
    )


def _unmeasured(suite: Failed | Removed) -> Report:
    inputs = suite.inputs
    finding: Finding
    if isinstance(suite, Removed):
        name, measure, finding = suite.name, "suite_weakened", SuiteRemoved(suite.name)
    else:
        name = excerpt(inputs.call["name"]) if inputs.call else inputs.suite_path
        measure, finding = "inconclusive", Worded(mask(str(suite.error)))
    report = report_without_trials(name, inputs.policy_for(name, name), measure, finding)
    key = comment_key(inputs.suite_path, inputs.settings)
    return evolve(
        report, suite_path=inputs.suite_path, suite_key=key, baseline=inputs.source.baseline
    )


def report_without_trials(suite: str, policy: Policy, measure: str, finding: Finding) -> Report:
    """On a suite of which only one thing is known: that this measure holds."""
    holding = [
        r for r in policy.rules if r.expression.evaluate(lambda m: m == Measure(measure) or None)
    ]
    holding.sort(key=lambda rule: -rule.verdict.severity)
    rules = tuple(
        FiredRule(r.expression.text, r.verdict, sentence(finding), n > 0)
        for n, r in enumerate(holding)
    )
    verdict = rules[0].verdict if rules else Verdict.PASS
    baseline = Baseline(BaselineKind.NONE, "")
    return Report(
        verdict=verdict,
        reason=sentence(finding),
        suite=suite,
        baseline=baseline,
        rules=rules,
        cost_usd=0.0,
    )


def together(reports: Sequence[Report]) -> Report:
    worst = max(reports, key=lambda report: report.verdict.severity)
    titled = list(zip(suite_titles(reports), reports, strict=True))
    failing = [quote(title, 80) for title, report in titled if report.verdict is not Verdict.PASS]
    compared = [report for report in reports if report.paired_count]
    if failing:
        more = f" and {len(failing) - 5} more" if len(failing) > 5 else ""
        reason = (
            f"{len(failing)} of {len(reports)} suites did not pass: {', '.join(failing[:5])}{more}."
        )
    elif len(compared) == len(reports):
        reason = f"No regression was found in {len(reports)} suites."
    else:
        reason = f"No regression was found in {count(len(compared), 'suite')}. " * bool(compared)
        reason += f"Nothing was compared in {count(len(reports) - len(compared), 'suite')}."
    rated = [(r.pass_rate, r.case_count) for r in reports if r.pass_rate is not None]
    rules = [
        evolve(rule, detail=f"{quote(title, 80)}: {rule.detail}")
        for title, report in titled
        for rule in report.rules
    ]
    spends = [report.spend for report in reports]
    return Report(
        verdict=worst.verdict,
        reason=reason,
        suite=count(len(reports), "suite"),
        commit=max(report.commit for report in reports),
        dirty=any(report.dirty for report in reports),
        baseline=(compared or reports)[0].baseline,
        pass_rate=sum(rate * n for rate, n in rated) / sum(n for _, n in rated) if rated else None,
        cost_usd=0.0,
        case_count=sum(report.case_count for report in reports),
        paired_count=sum(report.paired_count for report in reports),
        rules=tuple(sorted(rules, key=lambda rule: -rule.verdict.severity)),
        advice=tuple(dict.fromkeys(fix for report in reports for fix in report.advice)),
        spend=Spend(
            (),
            sum(spend.shared_calls for spend in spends),
            sum(spend.replayed_calls for spend in spends),
            sum(spend.stored_calls for spend in spends),
            sum(spend.saved_usd for spend in spends),
        ),
        reproduce=worst.reproduce,
        suites=tuple(reports),
    )
