"""Putting one side's pin files together."""

import contextlib
import hashlib
import posixpath
import tomllib
from collections.abc import Collection, Mapping, Sequence

from attrs import evolve
from packaging.specifiers import SpecifierSet

from multivon_report.core.dependencies.files import (
    LOCKS,
    PYPROJECT,
    Reader,
    beside,
    is_requirements,
    with_includes,
)
from multivon_report.core.dependencies.locks import read_lock
from multivon_report.core.dependencies.pyproject import named_indexes, read_pyproject
from multivon_report.core.dependencies.records import Pin, PinFile, SidePins
from multivon_report.core.dependencies.requirements import read_requirements
from multivon_report.core.model.errors import WRONG_SHAPE


def read_side(
    by_folder: Mapping[str, Sequence[str]], read: Reader, changed: Collection[str]
) -> tuple[SidePins, set[tuple[str, str]]]:
    """The pins, and each file with what could not be read in it. The nearest folder is first."""
    files: dict[str, PinFile] = {}
    homes: dict[str, str] = {}
    for folder, paths in by_folder.items():
        constrains = with_includes(paths, read)
        # Where loose files disagree, the one that was edited is the one under test.
        for path in sorted(constrains, key=lambda path: (not _is_lock(path), path not in changed)):
            if path not in files and (raw := read(path)) is not None:
                files[path] = _parse(raw, path, folder, constrains[path], read)
                homes[path] = folder
    lock = next((path for path in files if _is_lock(path) and not files[path].unreadable), "")
    versions = _deciding_pins(files.values())
    for path, file in files.items():
        if lock and lock not in changed and path in changed and path.endswith(PYPROJECT):
            versions |= _not_yet_locked(_deciding_pins([file]), versions)
    pins = SidePins(
        versions,
        tuple(pin for file in files.values() for pin in file.declared),
        tuple(option for file in files.values() for option in file.options),
        tuple(files),
        lock,
        homes.get(lock) or next(iter(homes.values()), "."),
    )
    return pins, {(path, what) for path, file in files.items() for what in file.unreadable}


def _is_lock(path: str) -> bool:
    return posixpath.basename(path) in LOCKS


def _parse(raw: bytes, path: str, folder: str, only_constrains: bool, read: Reader) -> PinFile:
    try:
        if is_requirements(path):
            return read_requirements(raw, path, folder, only_constrains)
        if not _is_lock(path):
            return read_pyproject(tomllib.loads(raw.decode("utf-8-sig")), path)
        lock = read_lock(raw, path)
    except WRONG_SHAPE as error:
        # With a digest, so that an edit to a file that stays malformed shows as a difference.
        return PinFile(unreadable=[f"{str(error)[:100]}\n{hashlib.sha256(raw).hexdigest()}"])
    names = {}
    with contextlib.suppress(*WRONG_SHAPE):  # reported when that file is parsed
        project = tomllib.loads((read(beside(path, PYPROJECT)) or b"").decode("utf-8-sig"))
        names = {url.rstrip("/"): name for name, url in named_indexes(project).items()}
    named = [
        evolve(pin, index_name=names.get(pin.index.rstrip("/"), pin.index_name))
        for pin in lock.versions
    ]
    return evolve(lock, versions=named)


def _not_yet_locked(
    declared: Mapping[str, tuple[Pin, ...]], locked: Mapping[str, tuple[Pin, ...]]
) -> dict[str, tuple[Pin, ...]]:
    """The edited pins that rule out what the lock has, which the next sync would replace."""
    found = {}
    for name, pins in declared.items():
        versions = [it.specifier.lstrip("=") for it in locked[name] if it.exact and it.specifier]
        if versions and not any(
            any(SpecifierSet(it.specifier).filter(versions, True)) for it in pins
        ):
            found[name] = pins
    return found


def _deciding_pins(files: Collection[PinFile]) -> dict[str, tuple[Pin, ...]]:
    """The first file to pin a package exactly decides. Failing that, every range counts."""
    exact: dict[str, tuple[Pin, ...]] = {}
    ranges: dict[str, tuple[Pin, ...]] = {}
    for file in files:
        by_name: dict[str, list[Pin]] = {}
        for pin in file.versions:
            by_name.setdefault(pin.name, []).append(pin)
        for name, pins in by_name.items():
            if any(pin.exact for pin in pins):
                exact.setdefault(name, tuple([pin for pin in pins if pin.local] or pins))
            else:
                ranges[name] = (*ranges.get(name, ()), *pins)
    return ranges | exact
