"""The Report, for a terminal or a CI log."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from multivon_report.core.model.estimate import Estimate
from multivon_report.core.model.report import (
    BaselineKind,
    CaseRow,
    Report,
    Status,
    Verdict,
)
from multivon_report.core.model.text import abridge
from multivon_report.core.render import summary, tables, words
from multivon_report.core.render.cases import by_evidence, worse_cases
from multivon_report.core.render.escaping import log_text

_VERDICT_STYLES = {
    Verdict.PASS: "bold green",
    Verdict.FIX_THEN_MERGE: "bold yellow",
    Verdict.INCONCLUSIVE: "bold magenta",
    Verdict.NEEDS_REWORK: "bold red",
}
_ROW_STYLES = {
    Status.REGRESSION: "red",
    Status.IMPROVEMENT: "green",
    Status.BROKE: "yellow",
    Status.FELL: "yellow",
    Status.SCORE_FELL: "yellow",
    Status.INCOMPLETE: "yellow",
    Status.NOT_COMPARABLE: "yellow",
}
_DIFF_STYLES = {"-": "red", "+": "green"}
_SHOWN_CASES, _SHOWN_REQUESTS = 3, 2
_PLAIN_PROGRESS_SECONDS = 10


def plain(sentence: str) -> str:
    return log_text(" ".join(sentence.replace("`", "").split()))


def print_report(report: Report) -> None:
    if sys.stdout.isatty():
        Console().print(*_parts(report), sep="\n")
        return
    console = Console(width=240, color_system=None)
    with console.capture() as captured:
        console.print(*_parts(report), sep="\n")
    # Again on the finished lines, since wrapping can put any word first.
    print(log_text("\n".join(line.rstrip() for line in captured.get().splitlines())), flush=True)


def _parts(report: Report) -> Iterator[RenderableType]:
    yield from _several(report) if report.suites else _one(report)
    if report.verdict is not Verdict.PASS:
        yield Text.assemble(
            ("\nNext: ", "bold"), plain(summary.next_step(report, with_command=False))
        )


def _opening(report: Report) -> Iterator[Text]:
    yield Text.assemble(
        (report.verdict, _VERDICT_STYLES[report.verdict]), f": {plain(report.reason)}"
    )
    if report.case_count:
        yield Text(
            plain(" · ".join(f"{name} {value}" for name, value in summary.headline_figures(report)))
        )


def _several(report: Report) -> Iterator[RenderableType]:
    yield from _opening(report)
    styles = (_VERDICT_STYLES[suite.verdict].removeprefix("bold ") for suite in report.suites)
    yield from (
        "",
        _table(tables.SUITE_HEADINGS, zip(tables.suite_rows(report), styles, strict=True)),
    )
    yield from (Text(plain(f"Note: {line}"), style="yellow") for line in summary.warnings(report))
    for title, suite in zip(tables.suite_titles(report.suites), report.suites, strict=True):
        if tables.needs_attention(suite) or summary.warnings(suite) or not suite.paired_count:
            yield Text("\n" + plain(f"== {title} =="), style="bold")
            yield from _one(suite) if suite.case_count else _opening(suite)
        else:
            line = f"{title} · {words.baseline(suite.baseline)}. {summary.reuse(suite)}"
            yield Text("\n" + plain(line), style="dim")


def _one(report: Report) -> Iterator[RenderableType]:
    yield from _opening(report)
    yield Text(plain(f"{report.suite} · {words.baseline(report.baseline)}"), style="dim")
    rows = [(tables.table_cells(row), _ROW_STYLES.get(row.status)) for row in report.evaluators]
    yield from ("", _table(tables.TABLE_HEADINGS, rows))
    if amounts := tables.amount_rows(report):
        yield from ("", _table(tables.AMOUNT_HEADINGS, [(cells, None) for cells in amounts]))
    if report.rules or summary.warnings(report) or summary.reuse(report):
        yield ""
    yield from (Text(plain(finding)) for finding in summary.further_findings(report))
    if report.rules:
        yield Text(plain(f"Rules: {summary.rules_fired(report)}"))
    for warning in summary.warnings(report):
        yield Text(plain(f"Note: {warning}"), style="yellow")
    if reuse := summary.reuse(report):
        yield Text(plain(reuse), style="dim")
    if report.lock_drift is not None:
        yield Text(plain(f"Lock: {summary.lock(report)}"))
    if report.staleness:
        yield Text(log_text(report.staleness.text))
    if report.baseline.kind is BaselineKind.NONE:
        yield from _cases("Fails", [c for c in report.cases if c.passed is False or c.error])
    elif report.verdict is not Verdict.PASS or any(
        r.status is Status.SCORE_FELL for r in report.evaluators
    ):
        yield from _cases("Worse", worse_cases(report))
        yield from _requests(report)


def _table(headings: Sequence[str], rows: Iterable[tuple[Sequence[str], str | None]]) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for cells, style in rows:
        table.add_row(*(Text(plain(cell)) for cell in cells), style=style)
    return table


def _cases(title: str, cases: Sequence[CaseRow]) -> Iterator[Text]:
    groups = list(by_evidence(cases).items())[:_SHOWN_CASES]
    for evidence, alike in groups:
        others = f" and {len(alike) - 1:,} more like it" if len(alike) > 1 else ""
        heading = f"{title}: {words.quote(alike[0].input, 100)}{others}"
        yield Text("\n" + plain(" · ".join([heading, *evidence.grades])))
        for name, text in evidence.parts:
            yield Text("  " + plain(f"{name}: {abridge(text, 400)}"))
    if left := len(cases) - sum(len(alike) for _, alike in groups):
        yield Text(f"\n{words.count(left, 'more case')}: --html report.html shows them all.")


def _requests(report: Report) -> Iterator[Text]:
    for change in report.changed_requests[:_SHOWN_REQUESTS]:
        yield Text("\n" + plain(summary.request_change(change, report)))
        for line in change.diff.splitlines():
            yield Text(log_text(f"  {line}"), style=_DIFF_STYLES.get(line[:1], "dim"))


def estimate_lines(estimate: Estimate) -> list[str]:
    seconds = 60 * estimate.minutes
    span = (
        f"{estimate.minutes:,.1f} minutes"
        if seconds >= 90
        else words.count(round(seconds), "second")
    )
    cost = "an unknown cost" if estimate.cost_usd is None else words.dollars(estimate.cost_usd)
    return [
        f"This job would take about {words.count(estimate.calls, 'call')}, {cost} and {span}. "
        "Runs that follow up a drop come on top.",
        f"The probe ran {estimate.probed_count:,} of {words.count(estimate.case_count, 'case')} "
        f"with {words.count(estimate.probe_calls, 'call')}, for "
        f"{words.dollars(estimate.probe_cost_usd)}. It gives no verdict.",
    ]
