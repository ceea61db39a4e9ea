"""Finding suite files, in the working tree or in a commit."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Protocol

from attrs import frozen

from multivon_report.core.git.repository import Repo

SUITE_PATTERNS = ("eval_suite.py", "eval.py", "evals/*.py", "eval-bootstrap/eval_suite.py")
_DEEPEST = 3  # folders between a monorepo's root and a service
_BUILDS_A_SUITE = re.compile(rb"EvalSuite|build_suite|\bsuite\s*(=|\.run)")
_RUNS_SOMETHING = re.compile(rb"(?<!subprocess)(?<!asyncio)\.run(_async|_on_cases|_with_\w+)?\(")
_INSTALLED = {"site-packages", "node_modules"}


class Files(Protocol):
    def matching(self, pattern: Path) -> list[Path]: ...
    def read(self, path: Path) -> bytes: ...
    def has(self, path: Path) -> bool: ...


def is_glob(pattern: Path, root: Path) -> bool:
    return bool(re.search(r"[*?[]", os.path.relpath(pattern, root))) and not pattern.is_file()


@frozen
class WorkingTree:
    root: Path

    def matching(self, pattern: Path) -> list[Path]:
        names = glob.glob(os.path.relpath(pattern, self.root), root_dir=self.root, recursive=True)
        paths = (
            Path(os.path.normpath(self.root / name))
            for name in names
            if _INSTALLED.isdisjoint(Path(name).parts)
        )
        return sorted(filter(self.has, paths))

    def read(self, path: Path) -> bytes:
        return path.read_bytes()

    def has(self, path: Path) -> bool:
        return path.is_file()


class Commit:
    def __init__(self, repo: Repo, commit: str) -> None:
        self._repo, self._commit = repo, commit
        self._listings: dict[str, list[str]] = {}

    def matching(self, pattern: Path) -> list[Path]:
        if (name := self._repo.relative(pattern)) is None:
            return []
        folder = re.split(r"[*?[]", name)[0].rpartition("/")[0] or "."
        if folder not in self._listings:
            listing = ("-r", "--name-only", "--full-tree", self._commit, "--", folder)
            self._listings[folder] = [
                n for n in self._repo.paths("ls-tree", *listing) if n.endswith(".py")
            ]
        found = (n for n in self._listings[folder] if _matches(n.split("/"), name.split("/")))
        return sorted(self._repo.root / n for n in found if _INSTALLED.isdisjoint(n.split("/")))

    def read(self, path: Path) -> bytes:
        return self._repo.output("cat-file", "blob", f"{self._commit}:{self._repo.relative(path)}")

    def has(self, path: Path) -> bool:
        name = self._repo.relative(path)
        return bool(name and self._repo.has(self._commit, name))


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """As `glob` does."""
    if not (parts and pattern):
        return not (parts or pattern)
    if parts[0].startswith(".") and not pattern[0].startswith("."):
        return pattern[0] == "**" and _matches(parts, pattern[1:])
    if pattern[0] == "**":
        return (
            _matches(parts, pattern[1:])
            or _matches(parts[1:], pattern)
            or (len(parts) == len(pattern) == 1)
        )
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def suites_matching(files: Files, pattern: Path) -> list[Path]:
    """A helper beside the suites is not run as a script."""
    sources = ((path, files.read(path)) for path in files.matching(pattern) if path.suffix == ".py")
    return [
        path
        for path, text in sources
        if _BUILDS_A_SUITE.search(text) or _RUNS_SOMETHING.search(text)
    ]


def suites_in(files: Files, folder: Path) -> list[Path]:
    paths = (path for pattern in SUITE_PATTERNS for path in files.matching(folder / pattern))
    return [path for path in paths if _BUILDS_A_SUITE.search(files.read(path))]


def suites_below(files: Files, folder: Path) -> Iterator[tuple[Path, Path]]:
    """In a monorepo: each service's folder, with each of its suites."""
    seen = set(suites_in(files, folder))
    for depth in range(1, _DEEPEST + 1):
        for path in sorted({*suites_in(files, folder / ("*/" * depth))} - seen):
            seen.add(path)
            yield folder.joinpath(*path.relative_to(folder).parts[:depth]), path


def is_at(repo: Repo, commit: str, path: str) -> bool:
    """Also if it lies in one of the commit's submodules."""
    folders = PurePosixPath(path).parents[:-1]
    return repo.has(commit, path) or any(
        repo.run("ls-tree", commit, "--", str(folder)).startswith("160000") for folder in folders
    )


def moves_since(repo: Repo, commit: str) -> tuple[dict[Path, Path], list[Path]]:
    """Where each renamed file was, and the suite files that are gone."""
    fields = iter(
        repo.paths(
            "diff",
            "--name-status",
            "--find-renames",
            "--diff-filter=DR",
            "--no-relative",
            commit,
            "--",
        )
    )
    renamed, gone = {}, []
    for status in fields:
        old = repo.root / next(fields)
        if status.startswith("R"):
            renamed[repo.root / next(fields)] = old
        elif old.suffix == ".py" and _BUILDS_A_SUITE.search(Commit(repo, commit).read(old)):
            gone.append(old)
    return renamed, gone
