"""The packages that a change pins differently from its base."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from multivon_report.core.dependencies.errors import DependencyError
from multivon_report.core.dependencies.files import (
    LARGEST_PIN_FILE,
    pin_files_in,
    with_includes,
    working_file,
)
from multivon_report.core.dependencies.records import Pin, PinChange, SidePins
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.suite import Side

__all__ = ["PinChange", "changed_pins"]


def changed_pins(
    repo: Repo, commit: str, folders: Sequence[Path], changed: Collection[str]
) -> list[PinChange]:
    inside = (repo.relative(folder) for folder in sorted(folders, key=lambda f: -len(f.parts)))
    by_folder = {folder: pin_files_in(repo.root, folder, changed) for folder in inside if folder}
    listed = [path for paths in by_folder.values() for path in paths]
    edited = {
        path
        for path in with_includes(listed, partial(working_file, repo.root))
        if path in changed or repo.relative(Path(os.path.realpath(repo.root / path))) in changed
    }
    if not edited:
        return []
    try:
        sides = _read_sides(repo, commit, by_folder, {*changed, *edited})
    except UserError as error:
        raise DependencyError(str(error)) from error
    base, head = sides[Side.BASELINE].versions, sides[Side.HEAD].versions
    return [
        PinChange(name, _text(before), _text(after), sides)
        for name in sorted({*base, *head})
        if _meaning(before := base.get(name, ())) != _meaning(after := head.get(name, ()))
        and not all(pin.local for pin in (*before, *after))
    ]


def _read_sides(
    repo: Repo, commit: str, by_folder: Mapping[str, list[str]], changed: Collection[str]
) -> dict[Side, SidePins]:
    # Here, so that a job that changes no pin file does not pay for the parsers.
    from multivon_report.core.dependencies.sides import read_side

    @cache
    def in_base(path: str) -> bytes | None:
        return repo.file_at(commit, path, LARGEST_PIN_FILE)

    def in_head(path: str) -> bytes | None:
        # From the base if unchanged, which leaves out an ignored lock: it has no "before".
        return working_file(repo.root, path) if path in changed else in_base(path)

    base, unreadable_before = read_side(by_folder, in_base, changed)
    head, unreadable_after = read_side(by_folder, in_head, changed)
    for where, problems in (
        ("the change", unreadable_after - unreadable_before),
        ("the base", unreadable_before - unreadable_after),
    ):
        if problems:
            path, what = min(problems)
            raise DependencyError(
                f"Cannot read the pins in {path} of {where}: {what.splitlines()[0]}."
            )
    return {Side.BASELINE: base, Side.HEAD: head}


def _meaning(pins: Sequence[Pin]) -> set[tuple[object, ...]]:
    """Tools word one marker differently, so it counts only where it picks between versions."""
    is_forked = len({pin.url or pin.specifier for pin in pins if pin.exact}) > 1
    return {(pin.url, pin.text, pin.marker if is_forked else "") for pin in pins}


def _text(pins: Sequence[Pin]) -> str:
    return ", ".join(sorted({pin.text for pin in pins}))
