"""The sentences around the Report's tables, worded once for every renderer."""

from multivon_report.core.model.report import (
    WORSE,
    BaselineKind,
    Report,
    RequestChange,
    Verdict,
)
from multivon_report.core.render.words import cost, count, dollars, percent, points, quote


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


def request_change(change: RequestChange, report: Report) -> str:
    cases = count(len(change.cases), "case")
    if not change.diff:
        return f"On {cases} that got worse the requests were the same, so look at the app's code."
    first = next((case for case in report.cases if case.id in change.cases[:1]), None)
    named = f". For {quote(first.input, 100)}" if first else ""
    return f"On {cases} that got worse, the sides part at model call {change.call}{named}:"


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
    elif {rule.rule for part in report.parts for rule in part.rules} == {"suite_weakened"}:
        steps.append("Undo the edit to the suite, or have a reviewer accept it.")
    else:
        steps.append("Mend what the rules name, and run the job again.")
    if report.accept_label and not report.accepted_by:
        label = quote(report.accept_label)
        steps.append(f"To merge it as it is, add the label {label} and rerun the job.")
    return " ".join(steps + ["This repeats the job:"] * bool(with_command and report.reproduce))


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
