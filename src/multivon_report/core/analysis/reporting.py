"""Puts the Report together."""

from collections.abc import Iterable

from multivon_report.core.analysis.comparison import OVERALL, Comparison, Scope
from multivon_report.core.analysis.confirmation import Kind
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.analysis.gate import Ruling, rule_on
from multivon_report.core.analysis.rows import case_rows, evaluator_rows
from multivon_report.core.analysis.stats import FEWEST_FLIPS
from multivon_report.core.privacy import checks_pii, without_text
from multivon_report.core.render import words
from multivon_report.core.render.words import count, quote
from multivon_report.core.report import Baseline, Confirmation, Report, SuiteChanges, Verdict
from multivon_report.core.run import ERROR, Case, Run


def comparison_for_display(base: Run | None, head: Run) -> Comparison:
    """Withholds the text of a side that the other side's PII evaluator never saw."""
    comparison = Comparison(base, head)
    if base is None:
        return comparison
    unmatched = [column for column in comparison.columns if not column.comparable]
    base_only = [base.evaluators[c.base] for c in unmatched if c.base is not None]
    hide_head = any(map(checks_pii, [*base_only, *comparison.removed_evaluators]))
    hide_base = any(checks_pii(head.evaluators[column.head]) for column in unmatched)
    if not (hide_base or hide_head):
        return comparison
    return Comparison(
        without_text(base) if hide_base else base, without_text(head) if hide_head else head
    )


def build_report(evidence: Evidence, baseline: Baseline, notes: Iterable[str] = ()) -> Report:
    comparison, circumstances = evidence.comparison, evidence.circumstances
    ruling = rule_on(evidence)
    rate, shift = comparison.rate(OVERALL), comparison.shift(OVERALL)
    paired = _paired_count(comparison)
    return Report(
        verdict=ruling.verdict,
        reason=_reason(ruling, comparison, baseline),
        suite=comparison.head.suite,
        commit=comparison.head.commit,
        baseline=baseline,
        pass_rate=rate.value if rate else None,
        pass_rate_interval=(rate.low, rate.high) if rate else None,
        pass_rate_delta_pp=shift.delta_pp if shift else None,
        cost_usd=circumstances.cost_usd,
        cost_delta_x=comparison.cost_ratio,
        case_count=len(comparison.cases),
        paired_count=paired,
        runs_per_case=comparison.head.runs_per_case,
        detectable_drop_pp=100 * FEWEST_FLIPS / paired if paired >= FEWEST_FLIPS else None,
        evaluators=evaluator_rows(evidence),
        rules=ruling.fired,
        unknown_rules=ruling.unknown,
        notes=(*notes, *_observations(evidence, ruling)),
        lock_drift=circumstances.lock_drift,
        staleness=circumstances.staleness,
        suite_changes=_suite_changes(comparison),
        cases=case_rows(comparison),
    )


def _paired_count(comparison: Comparison) -> int:
    shifts = (comparison.shift(Scope(column.name)) for column in comparison.comparable)
    return max((len(shift.moves) for shift in shifts if shift), default=0)


def _reason(ruling: Ruling, comparison: Comparison, baseline: Baseline) -> str:
    if ruling.verdict is not Verdict.PASS:
        return ruling.fired[0].detail
    if ruling.fired:
        return f"The policy lets this through: {ruling.fired[0].detail}"
    if comparison.base is None:
        return f"There is no baseline to compare with: {baseline.label}."
    return f"No regression was found on {count(_paired_count(comparison), 'paired case')}."


def _observations(evidence: Evidence, ruling: Ruling) -> Iterable[str]:
    comparison = evidence.comparison
    for alarm, outcome in evidence.outcomes.items():
        shift = comparison.shift(alarm.scope)
        if alarm.kind is Kind.DROP and outcome is Confirmation.NOT_REPRODUCED and shift:
            subject = alarm.scope.evaluator or alarm.scope.tag
            yield (
                f"The change of {words.points(shift.delta_pp)} in the pass rate"
                f"{f' of {quote(subject)}' if subject else ''} did not reproduce on fresh runs."
            )
    erring = [t for case in comparison.cases for t in case.trials if ERROR in t.verdicts]
    if erring and ruling.verdict is not Verdict.INCONCLUSIVE:
        first = erring[0]
        cause = first.error or first.reasons.get(first.verdicts.index(ERROR), "")
        yield f"Errors in {count(len(erring), 'trial')} of the head are left out: {quote(cause)}."


def _suite_changes(comparison: Comparison) -> SuiteChanges:
    def labels(cases: Iterable[Case]) -> tuple[str, ...]:
        return tuple(words.shorten(case.label, 200) for case in cases)

    if comparison.base is None:
        return SuiteChanges()
    return SuiteChanges(
        added_cases=labels(comparison.pairing.added),
        removed_cases=labels(comparison.pairing.removed),
        edited_cases=labels(pair.head for pair in comparison.pairing.edited),
        added_evaluators=tuple(c.name for c in comparison.columns if c.base is None),
        removed_evaluators=tuple(evaluator.name for evaluator in comparison.removed_evaluators),
        redefined_evaluators=tuple(c.name for c in comparison.columns if c.changes),
    )
