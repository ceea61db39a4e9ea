"""Which suite files a table and the flags name, each with its own values."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from multivon_report.cli.options import Values
from multivon_report.core.git.discovery import (
    Files,
    is_glob,
    suites_below,
    suites_in,
    suites_matching,
)


class Entry(NamedTuple):
    path: Path
    values: Values  # of its own table; `project` is its working directory
    matched: bool  # by a pattern


def entries(files: Files, project: Path, table: Values, named: Sequence[Path]) -> list[Entry]:
    """`named` are those of --suite, which choose among the table's and may add others."""
    listed = list(_expanded(files, project, table.get("suite", ()), {}))
    for own in table.get("suites", ()):
        values = {name: value for name, value in own.items() if name != "suite"}
        found = suites_in(files, own.get("project", project)) if "suite" not in own else []
        mine = [
            *_expanded(files, project, own.get("suite", ()), values),
            *(Entry(p, values, True) for p in found),
        ]
        # A suite's own table says more than a pattern that matches it too.
        listed = [e for e in listed if e.values or e.path not in {m.path for m in mine}] + mine
    if named:
        chosen = _expanded(files, project, named, {})
        listed = [
            e
            for one in chosen
            for e in [e for e in listed if e.path == one.path and e.values] or [one]
        ]
    elif not (table.get("suite") or table.get("suites")):
        listed = [Entry(path, {}, True) for path in suites_in(files, project)]
        listed = listed or [
            Entry(path, {"project": home}, True) for home, path in suites_below(files, project)
        ]
    return [e for n, e in enumerate(listed) if e[:2] not in [other[:2] for other in listed[:n]]]


def _expanded(
    files: Files, project: Path, patterns: Sequence[Path], values: Values
) -> Iterator[Entry]:
    for pattern in patterns:
        if is_glob(pattern, project):
            yield from (
                Entry(path.resolve(), values, True) for path in suites_matching(files, pattern)
            )
        else:
            yield Entry(pattern.resolve(), values, False)


def own_interpreter(entry: Entry, project: Path) -> Values:
    """The virtualenv of the suite's own folder, which wins over an active one."""
    starts = (entry.values.get("project", project), *entry.path.parents)
    folders = (f for f in starts if f.is_relative_to(project) and f != project)
    pythons = (folder / ".venv" / "bin" / "python" for folder in folders)
    return next(({"python": str(python)} for python in pythons if os.path.exists(python)), {})
