"""How far the job has come: bars on a terminal, and elsewhere a line now and then."""

import contextlib
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from multivon_report.core.render.console import say
from multivon_report.core.render.escaping import printable
from multivon_report.core.render.words import count

_PLAIN_SECONDS = 10


class ProgressDisplay:
    """Suites that run side by side get a bar each."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet  # off a terminal
        self._bars: Any = None

    def batch(
        self, title: str, total: int
    ) -> contextlib.AbstractContextManager[Callable[[], None]]:
        return self._bar(title, total) if sys.stderr.isatty() else self._lines(title, total)

    @contextlib.contextmanager
    def _bar(self, title: str, total: int) -> Iterator[Callable[[], None]]:
        from rich import progress as bars
        from rich.console import Console

        if self._bars is None:
            name = bars.TextColumn("{task.description}", markup=False)
            columns = (name, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
            self._bars = bars.Progress(*columns, console=Console(stderr=True), transient=True)
            self._bars.start()
        task = self._bars.add_task(printable(title), total=total)
        try:
            yield lambda: self._bars.advance(task)
        finally:
            if len(self._bars.tasks) > 1:
                self._bars.remove_task(task)
            else:
                self._bars.stop()
                self._bars = None

    @contextlib.contextmanager
    def _lines(self, title: str, total: int) -> Iterator[Callable[[], None]]:
        counter, last_said = itertools.count(1), time.monotonic()

        def advance() -> None:
            nonlocal last_said
            done = next(counter)
            if not self._quiet and time.monotonic() - last_said > _PLAIN_SECONDS:
                last_said = time.monotonic()
                say(f"{title}: {done:,} of {total:,} trials")

        if not self._quiet:
            say(f"{title}: {count(total, 'trial')}")
        yield advance
