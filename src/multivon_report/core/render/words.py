"""Figures and labels, worded once for every renderer."""

from collections import Counter
from collections.abc import Sequence

from multivon_report.core.model.report import (
    WORSE,
    Amount,
    Baseline,
    BaselineKind,
    CaseGrade,
    Confirmation,
    EvaluatorRow,
    Rate,
    Report,
    RequestChange,
    Status,
    Verdict,
)
from multivon_report.core.model.text import abridge, numbered, shorten

NOTHING = "—"
TABLE_HEADINGS = ("Evaluator", "Pass rate (95% CI)", "Baseline", "Δ", "p (McNemar)", "Verdict")
SUITE_HEADINGS = ("Suite", "File", "Verdict", "Pass rate", "Δ", "Cases", "Cost")
AMOUNT_HEADINGS = ("Mean", "Head", "Baseline", "Change (95% CI)", "p")

_LONGEST_ERROR = 600
_CONFIRMATIONS = {
    Confirmation.REPRODUCED: "reproduced",
    Confirmation.NOT_REPRODUCED: "did not reproduce",
    Confirmation.UNCONFIRMED: "unconfirmed: saved baseline",
    Confirmation.NOT_RERUN: "not rerun: the verdict was certain",
    Confirmation.FAILED: "could not be rerun",
}


def quote(text: str, limit: int = 200) -> str:
    """Someone else's words, for use inside one of our sentences."""
    line = " ".join(text.replace("`", "'").split())
    return f"`{shorten(line, limit) or ' '}`"


def quote_error(text: str) -> str:
    return quote(abridge(text, _LONGEST_ERROR), _LONGEST_ERROR)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.1%}"


def points(delta_pp: float | None) -> str:
    if delta_pp is None:
        return NOTHING
    return f"{delta_pp:+.1f}pp".replace("-", "−") if delta_pp else "0.0pp"


def score(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.3f}".removesuffix("0")


def _signed(value: float) -> str:
    return f"{'−' if value < 0 else '+' if value else ''}{score(abs(value))}"


def amount_name(name: str) -> str:
    return name.replace("_", " ").capitalize()


def amount(name: str, value: float | None) -> str:
    if value is None:
        return NOTHING
    if name != "latency":
        return f"{value:,.0f}"
    return f"{value:,.0f} ms" if value < 1000 else f"{value / 1000:,.2f} s"


def p_value(p: float | None) -> str:
    if p is None:
        return NOTHING
    if p < 1e-300:  # less than a float holds
        return "<1e-300"
    return f"{p:.1e}" if p < 0.001 else f"{p:.3f}"


def p_is(p: float | None) -> str:
    return f"p = {p_value(p)}".replace("= <", "< ")


def dollars(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:,.{2 if usd >= 1 or not usd else 4 if usd >= 0.001 else 6}f}"


def cost(report: Report) -> str:
    if report.cost_usd is None and report.spend.known_usd:
        return f"unknown, at least {dollars(report.spend.known_usd)}"
    return dollars(report.cost_usd)


def rate(measured: Rate | None) -> str:
    if measured is None:
        return NOTHING
    return f"{percent(measured.value)} [{measured.low:.2f}–{measured.high:.2f}]"


def confirmation(outcome: Confirmation) -> str:
    return f" ({_CONFIRMATIONS[outcome]})" if outcome in _CONFIRMATIONS else ""


def age(seconds: float) -> str:
    if seconds < 2 * 3600:
        return count(int(seconds // 60), "minute")
    if seconds < 2 * 86400:
        return count(int(seconds // 3600), "hour")
    return count(int(seconds // 86400), "day")


def baseline(source: Baseline) -> str:
    if source.kind is BaselineKind.NONE:
        return f"no baseline: {source.label}"
    text = quote(source.label)
    if source.commit and not source.commit.startswith(source.label):
        text += f" at `{source.commit[:10]}`"
    if source.kind is not BaselineKind.RUN:
        old = "" if source.age_seconds is None else f" {age(source.age_seconds)} ago"
        text += f", {source.kind}{old}"
    return f"baseline {text}"


def headline_figures(report: Report) -> list[tuple[str, str]]:
    ratio = "unknown" if report.cost_delta_x is None else f"{report.cost_delta_x:.1f}×"
    overall = percent(report.pass_rate)
    if report.pass_rate_interval:
        overall += " [{:.2f}–{:.2f}]".format(*report.pass_rate_interval)
    if report.fail_threshold is not None:
        overall += f", threshold {percent(report.fail_threshold)}"
    figures = [
        ("Pass rate", overall),
        ("Cost", f"`{cost(report)}`"),
        ("Cases", f"{report.case_count:,}"),
    ]
    if report.suites:
        return figures
    figures.append(("Runs/case", str(report.runs_per_case)))
    if report.baseline.kind is not BaselineKind.NONE:
        figures += [("Δ vs baseline", points(report.pass_rate_delta_pp)), ("Cost Δ", ratio)]
    return figures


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


def rules_fired(report: Report) -> str:
    by_verdict: dict[Verdict, list[str]] = {}
    for rule in report.rules:
        by_verdict.setdefault(rule.verdict, []).append(quote(rule.rule))
    listed = (f"{', '.join(rules)} → `{verdict}`" for verdict, rules in by_verdict.items())
    return " · ".join(listed)


def further_findings(report: Report) -> list[str]:
    """What the rules found beyond the report's reason."""
    details = (rule.detail for rule in report.rules if not rule.repeats)
    return [detail for detail in dict.fromkeys(details) if detail not in report.reason]


def request_change(change: RequestChange) -> str:
    cases = count(len(change.cases), "case")
    if not change.diff:
        return f"On {cases} that got worse the requests were the same, so look at the app's code."
    alike = "; the first of them" if len(change.cases) > 1 else ""
    return f"On {cases} that got worse, the sides part at model call {change.call}{alike}:"


def next_step(report: Report, with_command: bool = True) -> str:
    """`with_command` is for a reader who gets `report.reproduce` after it."""
    if report.verdict is Verdict.PASS:
        return "Nothing here holds up the merge." if report.paired_count else ""
    steps = list(report.advice)
    if report.verdict is Verdict.INCONCLUSIVE:
        steps = steps or ["Remove the cause above, and run the job again."]
        steps.append("Nothing has been shown to be safe.")
    elif report.reproduce and any(c.change in WORSE for part in report.parts for c in part.cases):
        steps.append("Fix the cases that got worse. On your machine, `--failed` reruns only those.")
    else:
        steps.append("Mend what the rules name, and run the job again.")
    if report.accept_label and not report.accepted_by:
        label = quote(report.accept_label)
        steps.append(f"To merge it as it is, add the label {label} and rerun the job.")
    return " ".join(steps + ["This repeats the job:"] * bool(with_command and report.reproduce))


def passes(verdicts: str) -> str:
    measured = verdicts.count("P") + verdicts.count("F")
    if measured:
        return f"{verdicts.count('P')}/{measured}"
    return "error" if "E" in verdicts else "skipped"


def grade(result: CaseGrade) -> str:
    if result.scores and not result.fell:
        return f"{quote(result.evaluator, 60)} score {' → '.join(map(score, result.scores))}"
    before = f"{passes(result.before)} → " if result.before else ""
    return f"{quote(result.evaluator, 60)} {before}{passes(result.after)}"


def sensitivity(report: Report) -> str:
    if not report.paired_count:
        return ""
    paired = count(report.paired_count, "paired case")
    if report.detectable_drop_pp is None:
        return (
            f"With {paired} the suite is too small for the paired test. An evaluator shows a "
            "regression only if half of them break, or one on a safety evaluator. Add cases."
        )
    return (
        f"With {paired}, the paired test needs at least 6 that get worse: a drop of "
        f"{report.detectable_drop_pp:.1f}pp if they break outright, and more if cases are flaky."
    )


def lock(report: Report) -> str:
    return "drifted: " + "; ".join(report.lock_drift[:10]) if report.lock_drift else "lock OK"


def warnings(report: Report) -> list[str]:
    """What a reader must see beside the verdict, whatever it is."""
    lines = list(report.notes)
    lines += report.advice if report.verdict is Verdict.PASS else ()  # else the next step has it
    if report.accepted_by:
        lines.insert(0, f"The label {quote(report.accepted_by)} lets this verdict through.")
    lines += [
        f"Rule {quote(rule)} was not applied: a figure is unknown." for rule in report.unknown_rules
    ]
    if packages := report.changed_packages:
        listed = [
            quote(f"{p.name} {p.before or '(none)'} → {p.after or '(none)'}") for p in packages
        ]
        more = f" and {len(listed) - 10} more" if len(listed) > 10 else ""
        lines.append(f"Packages that differ: {', '.join(listed[:10])}{more}.")
    if report.paired_count and report.detectable_drop_pp is None and not report.suites:
        lines.append(sensitivity(report))
    return lines


def reuse(report: Report) -> str:
    """How far the change reached, and what was therefore not paid for."""
    spend, parts = report.spend, []
    if report.reached_count is not None:
        cases = count(report.paired_count, "case")
        parts.append(
            f"The change altered the model requests of {report.reached_count:,} of {cases}."
        )
    kinds = {"app call": spend.replayed_calls, "judge call": spend.shared_calls}
    if reused := " and ".join(count(calls, kind) for kind, calls in kinds.items() if calls):
        worth = f", worth {dollars(spend.saved_usd)}" if spend.saved_usd else ""
        earlier = f"; {spend.stored_calls:,} came from earlier jobs" if spend.stored_calls else ""
        parts.append(f"Replies were reused for {reused}{worth}{earlier}.")
    return " ".join(parts)
