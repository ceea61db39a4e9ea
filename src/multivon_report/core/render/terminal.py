"""The Report and the job's progress, for a terminal or a CI log."""

import contextlib
import itertools
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from multivon_report.core.model.report import CaseChange, Report, Status, Verdict
from multivon_report.core.model.text import shorten
from multivon_report.core.render import words
from multivon_report.core.render.console import say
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
    Status.INCOMPLETE: "yellow",
    Status.NOT_COMPARABLE: "yellow",
}
_SHOWN_CASES = 3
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
    yield Text.assemble(
        (report.verdict, _VERDICT_STYLES[report.verdict]), f": {plain(report.reason)}"
    )
    yield Text(
        plain(" · ".join(f"{name} {value}" for name, value in words.headline_figures(report)))
    )
    yield Text(plain(f"{report.suite} · {words.baseline(report.baseline)}"), style="dim")
    table = Table(box=None, pad_edge=False)
    for heading in words.TABLE_HEADINGS:
        table.add_column(heading, overflow="fold")
    for row in report.evaluators:
        table.add_row(
            *(Text(plain(c)) for c in words.table_cells(row)), style=_ROW_STYLES.get(row.status)
        )
    yield from ("", table, "")
    for rule in report.rules:
        yield Text(plain(f"Rule {rule.rule} → {rule.verdict}: {rule.detail}"))
    for warning in words.warnings(report):
        yield Text(plain(f"Note: {warning}"), style="yellow")
    if reuse := words.reuse(report):
        yield Text(plain(reuse), style="dim")
    if report.lock_drift is not None:
        yield Text(plain(f"Lock: {words.lock(report)}"))
    if report.staleness:
        yield Text(log_text(report.staleness.text))
    if report.verdict is not Verdict.PASS:
        yield from map(Text, _worse_cases(report))


def _worse_cases(report: Report) -> Iterator[str]:
    worse = [case for case in report.cases if case.change is CaseChange.BROKE]
    for case in worse[:_SHOWN_CASES]:
        fell = [grade for grade in case.grades if grade.fell]
        yield "\n" + plain(
            " · ".join([f"Worse: {words.quote(case.input, 100)}", *map(words.grade, fell)])
        )
        for title, text in (("before", case.before), ("after", case.after or case.error)):
            if text is not None:
                yield f"  {title:6}  {plain(shorten(text, 200))}"
    if len(worse) > _SHOWN_CASES:
        yield f"\n{len(worse) - _SHOWN_CASES:,} more got worse. --html report.html shows them all."


@contextlib.contextmanager
def progress(title: str, total: int, quiet: bool = False) -> Iterator[Callable[[], None]]:
    """A bar on a terminal; elsewhere a line now and then, unless `quiet`."""
    if sys.stderr.isatty():
        from rich import progress as bars

        columns = (
            "{task.description}",
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
        )
        with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(title, total=total)
            yield lambda: bar.advance(task)
        return
    counter, last_said = itertools.count(1), time.monotonic()

    def advance() -> None:
        nonlocal last_said
        done = next(counter)
        if not quiet and time.monotonic() - last_said > _PLAIN_PROGRESS_SECONDS:
            last_said = time.monotonic()
            say(f"{title}: {done:,} of {total:,} trials")

    if not quiet:
        say(f"{title}: {words.count(total, 'trial')}")
    yield advance
