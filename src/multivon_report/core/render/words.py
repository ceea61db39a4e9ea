"""Figures and labels, worded once for every renderer."""

from multivon_report.core.model.report import (
    Baseline,
    BaselineKind,
    CaseGrade,
    Confirmation,
    Rate,
    Report,
)
from multivon_report.core.model.text import abridge, shorten

NOTHING = "—"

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
