"""The cells of the Report's tables, worded once for every renderer."""

from collections import Counter
from collections.abc import Sequence

from multivon_report.core.model.report import (
    Amount,
    Confirmation,
    EvaluatorRow,
    Report,
    Status,
    Verdict,
)
from multivon_report.core.model.text import numbered
from multivon_report.core.render.words import (
    NOTHING,
    amount,
    amount_name,
    confirmation,
    cost,
    p_value,
    percent,
    points,
    quote,
    rate,
    score,
)

TABLE_HEADINGS = ("Evaluator", "Pass rate (95% CI)", "Baseline", "Δ", "p (McNemar)", "Verdict")
SUITE_HEADINGS = ("Suite", "File", "Verdict", "Pass rate", "Δ", "Cases", "Cost")
AMOUNT_HEADINGS = ("Mean", "Head", "Baseline", "Change (95% CI)", "p")


def _signed(value: float) -> str:
    return f"{'−' if value < 0 else '+' if value else ''}{score(abs(value))}"


def table_cells(row: EvaluatorRow) -> tuple[str, ...]:
    """One cell for each of TABLE_HEADINGS."""
    verdict = row.status.replace("_", " ")
    if row.confirmation is not Confirmation.REPRODUCED:  # the rule's own line says so
        verdict += confirmation(row.confirmation)
    if row.delta_pp and row.intervals_overlap is not None:
        verdict += ", CIs overlap" if row.intervals_overlap else ", CIs apart"
    return (
        quote(row.name, 60),
        rate(row.rate),
        percent(row.baseline.value if row.baseline else None),
        points(row.delta_pp),
        p_value(row.p_value if row.fell or row.rose else None),
        f"{verdict}: {row.note}" if row.note else verdict,
    )


def has_own_score(row: EvaluatorRow) -> bool:
    """Else its scores are mere passes and failures, and their mean is its pass rate."""
    sides = ((row.score, row.rate), (row.baseline_score, row.baseline))
    return any(mean is not None and r and abs(mean - r.value) > 0.001 for mean, r in sides)


def amount_rows(report: Report) -> list[tuple[str, ...]]:
    """Scores, latency and tokens, with one cell for each of AMOUNT_HEADINGS."""
    return [
        *map(score_cells, filter(has_own_score, report.evaluators)),
        *map(amount_cells, report.amounts),
    ]


def score_cells(row: EvaluatorRow) -> tuple[str, ...]:
    change = NOTHING if row.score_delta is None else _signed(row.score_delta)
    if row.score_interval and any(row.score_interval):
        change += " [{} to {}]".format(*map(_signed, row.score_interval))
    p = p_value(row.score_p_value if row.score_delta else None)
    return f"Score of {quote(row.name, 60)}", score(row.score), score(row.baseline_score), change, p


def amount_cells(row: Amount) -> tuple[str, ...]:
    change = NOTHING if row.ratio is None else f"{row.ratio:.2f}×"
    if row.interval:
        change += " [{:.2f}–{:.2f}]".format(*row.interval)
    sides = (amount(row.name, value) for value in (row.head, row.baseline))
    return amount_name(row.name), *sides, change, NOTHING


def suite_titles(reports: Sequence[Report]) -> list[str]:
    """A suite goes by its name, and by its test or file too if another has that name."""
    names = Counter(report.suite for report in reports)
    return numbered(
        f"{r.suite} ({r.suite_test or r.suite_path})" if names[r.suite] > 1 else r.suite
        for r in reports
    )


def needs_attention(report: Report) -> bool:
    fell = any(row.status is Status.SCORE_FELL for row in report.evaluators)
    return report.verdict is not Verdict.PASS or bool(report.rules) or fell


def suite_rows(report: Report) -> list[tuple[str, ...]]:
    """One cell for each of SUITE_HEADINGS."""
    rows: list[tuple[str, ...]] = []
    for title, suite in zip(suite_titles(report.suites), report.suites, strict=True):
        verdict = str(suite.verdict)
        if suite.verdict is Verdict.PASS and not suite.paired_count:
            verdict += ", nothing compared"
        place = quote(suite.suite_path, 80) if suite.suite_path else NOTHING
        figures = (
            percent(suite.pass_rate),
            points(suite.pass_rate_delta_pp),
            f"{suite.case_count:,}",
        )
        rows.append((quote(title, 80), place, verdict, *figures, f"`{cost(suite)}`"))
    return rows
