"""The suite files of a job: the head's, and the base's, which a change cannot take off the list."""

import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from attrs import evolve

from multivon_report.cli.configuration import Configuration
from multivon_report.cli.gate_of_the_base import as_the_base_has_it, table_of_the_base
from multivon_report.cli.options import Values
from multivon_report.cli.suite_list import Entry, entries, own_interpreter
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.git.discovery import (
    SUITE_PATTERNS,
    Commit,
    WorkingTree,
    is_at,
    is_glob,
    moves_since,
    suites_matching,
)
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.findings import KeyWaits, Worded
from multivon_report.core.model.settings import Settings, SuiteFile
from multivon_report.core.render.words import quote
from multivon_report.core.worker.protocol import MOST_SUITES


def job_suites(configuration: Configuration, base: BaseCommit) -> tuple[Settings, list[SuiteFile]]:
    """The job's settings and its suite files, as the base's gate has them."""
    project, table, explicit = configuration
    old_table, named = table_of_the_base(base), explicit.get("suite", ())
    new, old = entries(WorkingTree(project), project, table, named), []
    if base.repo and base.trusted_commit:
        at_base = Commit(base.repo, base.trusted_commit)
        old = [e for e in entries(at_base, project, old_table or {}, named) if at_base.has(e.path)]
        if left_out := [entry for entry in old if base.left_out(entry.path)]:
            old = [entry for entry in old if entry not in left_out]
            names = ", ".join(quote(os.path.relpath(entry.path, project)) for entry in left_out)
            base.notes.append(Worded(f"The sparse checkout lacks {names}, so that is not gated."))
    _check(configuration, new, old)
    pairs = _paired([entry for entry in new if entry.path.is_file()], old, base)
    if not any(entry and entry.path.is_file() for pair in pairs for entry in pair):
        raise _nothing_to_gate(project, new)
    files, seen = [], Counter[Path]()
    for before, after in pairs:
        entry = after or before
        assert entry
        if before and not after and before.path.is_file():
            base.notes.append(KeyWaits("suite"))
        settings = _settings_for(configuration, before, after, old_table, base, len(pairs) > 1)
        seen[entry.path] += 1
        moved = before.path if before and before.path != entry.path else None
        matched = entry.matched and (not before or before.matched)
        files.append(
            SuiteFile(
                entry.path, settings, matched, seen[entry.path], moved, not entry.path.is_file()
            )
        )
    if len(files) == 1:
        return evolve(files[0].settings, project=project), files
    return as_the_base_has_it(configuration.settings(), explicit, old_table, base), files


def _check(configuration: Configuration, new: list[Entry], old: list[Entry]) -> None:
    """A name that fits nothing on either side is a typo, and would leave a suite ungated."""
    project, table, explicit = configuration
    if len(new) > MOST_SUITES:
        raise UserError(f"A job may have {MOST_SUITES} suites, not {len(new):,}. Split it.")
    known = {entry.path for entry in old}
    for entry in new:
        if not (entry.path.is_file() or entry.path in known):
            raise _nothing_to_gate(project, [entry])
    own_tables = () if "suite" in explicit else table.get("suites", ())
    patterns = explicit.get("suite") or table.get("suite", ())
    for pattern in (*patterns, *(p for own in own_tables for p in own.get("suite", ()))):
        empty = is_glob(pattern, project) and not suites_matching(WorkingTree(project), pattern)
        if empty and all(entry.path.is_file() for entry in old):
            raise UserError(f"No suite file matches {os.path.relpath(pattern)}. Check the pattern.")
    for own in own_tables:
        folder = own.get("project", project)
        if "suite" not in own and not any(
            e.values.get("project", project) == folder for e in (*new, *old)
        ):
            raise _nothing_to_gate(folder, [])


def _nothing_to_gate(project: Path, named: list[Entry]) -> UserError:
    if named:
        return UserError(
            f"The suite {named[0].path} is not a file. Check the path given to --suite."
        )
    return UserError(
        f"No suite file among {', '.join(SUITE_PATTERNS)} in {project}. Name it with --suite, or "
        "start one with: multivon-eval init"
    )


def _paired(
    new: list[Entry], old: list[Entry], base: BaseCommit
) -> list[tuple[Entry | None, Entry | None]]:
    """Each of the head's entries with the base's, then those that only the base has.

    Moving a file must not turn it into a new suite with a free pass.
    """
    free, partners = list(old), dict[int, Entry]()

    def pair_by(fits: Callable[[Entry, Entry], bool]) -> None:
        for position, entry in enumerate(new):
            if position not in partners and (
                found := next((o for o in free if fits(o, entry)), None)
            ):
                partners[position] = found
                free.remove(found)

    pair_by(lambda before, after: before[:2] == after[:2])
    pair_by(lambda before, after: before.path == after.path)
    if (repo := base.repo) and (commit := base.trusted_commit):
        unpaired = [entry for position, entry in enumerate(new) if position not in partners]
        added = [e for e in unpaired if not is_at(repo, commit, repo.relative(e.path) or ".")]
        renamed, gone = moves_since(repo, commit) if added else ({}, [])
        pair_by(lambda before, after: renamed.get(after.path) == before.path)
        lost = [entry for entry in free if not entry.path.is_file()]
        added = [e for e in added if new.index(e) not in partners]
        for entry in added:
            only = len(added) == 1 and (
                lost[0].path if len(lost) == 1 else gone[0] if len(gone) == 1 else None
            )
            if was := renamed.get(entry.path) or only:
                partners[new.index(entry)] = next(
                    (e for e in lost if e.path == was), entry._replace(path=was)
                )
                free = [e for e in free if e.path != was]
    return [*((partners.get(n), entry) for n, entry in enumerate(new)), *((e, None) for e in free)]


def _settings_for(
    configuration: Configuration,
    before: Entry | None,
    after: Entry | None,
    old_table: Values | None,
    base: BaseCommit,
    several: bool,
) -> Settings:
    """A suite that the change adds brings its own values along."""
    new, old = after or before, before or after
    assert new and old
    values, project = dict(new.values), configuration.project
    home = old.values.get("project", project)
    if (
        home != values.get("project", project)
        and old.path == new.path
        and home.is_dir()
        and old_table is not None
    ):
        base.notes.append(KeyWaits("working-directory"))
        values["project"] = home
    old_values = None if old_table is None else old_table | old.values
    settings = as_the_base_has_it(
        configuration.settings(values), configuration.explicit, old_values, base
    )
    if not settings.python and (several or "project" in values):
        return evolve(settings, **own_interpreter(new, project))
    return settings
