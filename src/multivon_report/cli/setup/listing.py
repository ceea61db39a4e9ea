"""The suites that one job is to gate, and the tables of pyproject.toml that they still need."""

import json
import os
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from multivon_report.cli.options import Values
from multivon_report.cli.pyproject import MAX_PYPROJECT_BYTES, read_table
from multivon_report.cli.setup.manifest import Manifest
from multivon_report.cli.suite_list import Entry, entries
from multivon_report.core.git.discovery import WorkingTree, suites_below, suites_in
from multivon_report.core.model.errors import UserError
from multivon_report.core.render.console import warn
from multivon_report.core.store.files import read_bytes

_KEPT_OPTIONS = ("model", "suite_args")


class Listing(NamedTuple):
    file: Path
    before: list[Entry]  # what the job gated so far
    addition: str  # to the file's text
    table: Values  # with the addition


class _Wanted(NamedTuple):
    folder: Path
    pattern: Path | None  # None stands for all that are found in the folder
    options: Values


def table_in(folder: Path) -> Values | None:
    return read_table(_content(folder / "pyproject.toml"), folder / "pyproject.toml")


def list_suites(top: Path, explicit: Values, known: Collection[Path], job_exists: bool) -> Listing:
    """`top` is the job's working directory, and `known` the files that git does not ignore."""
    file, tree, table = top / "pyproject.toml", WorkingTree(top), table_in(top) or {}
    covered = entries(tree, top, table, ())
    wanted = list(_wanted(top, explicit, known))
    if table.get("suite") or table.get("suites"):
        wanted = [new for one in wanted for new in _not_listed(one, covered, top)]
    else:
        # The first table ends the search, so what it found for the job must be listed too.
        found = [_Wanted(e.values.get("project", top), None, {}) for e in covered if job_exists]
        wanted += [new for one in found for new in _not_listed(one, _entries(wanted, top), top)]
        if all(one == (top, None, {}) for one in wanted):
            wanted = []  # the gate finds these by itself
    raw = _content(file)
    tables = "\n".join(dict.fromkeys(_as_toml(one, top) for one in wanted))
    gap = "" if not (raw and tables) else "\n" if raw.endswith(b"\n") else "\n\n"
    addition = (gap + tables).replace("\n", "\r\n" if b"\r\n" in raw else "\n")
    try:
        table = read_table(raw + addition.encode(), file) or {}
    except UserError as error:
        raise UserError(f"Cannot append to the list in {file}. Add by hand:\n{tables}") from error
    return Listing(file, covered if job_exists else [], addition, table)


def _content(file: Path) -> bytes:
    return read_bytes(file, "file", MAX_PYPROJECT_BYTES) if file.exists() else b""


def _wanted(top: Path, explicit: Values, known: Collection[Path]) -> Iterator[_Wanted]:
    here, tree = Path.cwd().resolve(), WorkingTree(top)
    options = {name: explicit[name] for name in _KEPT_OPTIONS if name in explicit}
    for pattern in explicit.get("suite", ()):
        if not (pattern := pattern.resolve()).is_relative_to(top):
            raise UserError(f"The suite {pattern} is outside {top}, where the job runs. Move it.")
        start = Path(os.path.commonpath([here, pattern]))
        below = [folder for folder in pattern.parents if folder.is_relative_to(start)]
        # A folder with only the suites' own requirements, such as evals/, is no service.
        services = [f for f in below if f.name not in ("evals", "tests") and f != start]
        folder = next((f for f in services if Manifest(f).declares_packages), start)
        yield _Wanted(folder if folder.is_relative_to(top) else top, pattern, options)
    if "suite" not in explicit:
        found = [*((top, path) for path in suites_in(tree, top)), *suites_below(tree, top)]
        found = [(folder, path) for folder, path in found if path in known]
        mine = [folder for folder, path in found if path.is_relative_to(here)]
        deeper = [here] if here.is_relative_to(top) and suites_in(tree, here) else []
        for folder in dict.fromkeys(mine or deeper or [folder for folder, _ in found]):
            yield from _with_own_table(_Wanted(folder, None, options), top)


def _with_own_table(one: _Wanted, top: Path) -> Iterator[_Wanted]:
    """The job reads only the top table, so what a service says of its suites is carried over."""
    own = table_in(one.folder) if one.folder != top else None
    if not own:
        yield one
        return
    for entry in entries(WorkingTree(one.folder), one.folder, own, ()):
        values = own | entry.values | one.options
        options = {name: values[name] for name in _KEPT_OPTIONS if name in values}
        yield _Wanted(values.get("project", one.folder), entry.path, options)
    keys = {*own, *(key for table in own.get("suites", ()) for key in table)}
    if unread := sorted(keys - {*_KEPT_OPTIONS, "suite", "suites", "project"}):
        warn(
            f"CI does not read {', '.join(unread).replace('_', '-')} in "
            f"{one.folder / 'pyproject.toml'}. Copy what you need to {top / 'pyproject.toml'}."
        )


def _entries(wanted: list[_Wanted], top: Path) -> list[Entry]:
    tables = [
        {"project": one.folder} | ({"suite": (one.pattern,)} if one.pattern else {})
        for one in wanted
    ]
    return entries(WorkingTree(top), top, {"suites": tables}, ()) if tables else []


def _not_listed(one: _Wanted, listed: list[Entry], top: Path) -> list[_Wanted]:
    paths = [entry.path for entry in _entries([one], top)]
    missing = [path for path in paths if path not in {entry.path for entry in listed}]
    for entry in listed:
        if entry.path in paths and not one.options.items() <= entry.values.items():
            warn(f"{os.path.relpath(entry.path)} is listed already, and keeps its own options.")
    return [one] if missing == paths else [one._replace(pattern=path) for path in missing]


def _as_toml(one: _Wanted, top: Path) -> str:
    values = {
        "working-directory": os.path.relpath(one.folder, top)
        if one.folder != top or not one.pattern
        else "",
        "suite": os.path.relpath(one.pattern, top) if one.pattern else "",
        "model": one.options.get("model", ""),
        "suite-args": shlex.join(one.options.get("suite_args", ())),
    }
    # A JSON string is a TOML string.
    lines = (f"{key} = {json.dumps(v, ensure_ascii=False)}\n" for key, v in values.items() if v)
    return "[[tool.multivon-report.suites]]\n" + "".join(lines)
