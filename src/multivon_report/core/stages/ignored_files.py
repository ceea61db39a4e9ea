"""Files that git ignores, such as an index: the head has them, and a worktree does not."""

import contextlib
import filecmp
import glob
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath

from multivon_report.core.audit.impact import looks_inert
from multivon_report.core.git.repository import Repo
from multivon_report.core.model import findings
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.suite import FileUse, Side

_LONG_AGO = 1_000_000_000  # nanoseconds
_CODE = (".py", ".sh", ".js", ".ts", "Makefile")


def _ignored_entries(root: Path) -> list[str]:
    """A folder stands for its files."""
    return Repo(root).paths(
        "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    )


def _ignored(root: Path, names: Collection[str]) -> list[str]:
    """Those of these files that git ignores, in a submodule too."""
    by_repository: dict[Path, set[Path]] = {}
    for file in (root / name for name in names):
        owner = next((folder for folder in file.parents if (folder / ".git").exists()), root)
        by_repository.setdefault(owner, set()).add(file)
    found = []
    for owner, files in by_repository.items():
        entries = {owner / entry for entry in _ignored_entries(owner)}
        found += [file for file in files if not entries.isdisjoint((file, *file.parents))]
    return sorted(file.relative_to(root).as_posix() for file in found)


def matching(globs: Sequence[Path], head: Path, root: Path) -> list[Path]:
    """The ignored files that the globs of --shared-files name. A folder stands for its files."""
    names = set()
    for pattern in globs:
        # A glob from the pyproject.toml of a pushed commit starts in that commit's worktree.
        from_root = os.path.relpath(pattern, head if pattern.is_relative_to(head) else root)
        for name in glob.glob(from_root, root_dir=root, recursive=True, include_hidden=True):
            files = (root / name, *(root / name).rglob("*"))
            names |= {os.path.relpath(file, root) for file in files if file.is_file()}
    return [root / name for name in _ignored(root, [n for n in names if not n.startswith("../")])]


def lacking(home: Path, roots: Mapping[Side, Path], head: FileUse, base: FileUse) -> Finding | None:
    """An ignored file that the head reads, and that a worktree has looked for in vain."""
    if roots.get(Side.HEAD, home) != home:  # a pushed commit, which has no ignored files either
        wanted = [name for name in head.missed if name not in (".", "")]
        wanted = [n for n in wanted if (home / n).exists() and not (roots[Side.HEAD] / n).exists()]
    else:
        missed, listed, read = set(base.missed), set(base.listed), head.read

        def sought(file: PurePosixPath) -> bool:
            if not missed.isdisjoint(map(str, (file, *file.parents))):
                return True
            if str(file) not in read:
                return False
            absent = Side.BASELINE in roots and not (roots[Side.BASELINE] / file).exists()
            imported = f"*/{file.parent.name if file.stem == '__init__' else file.stem}.py"
            return absent and (str(file.parent) in listed or imported in missed)

        # A probe counts, since a library written in C then opens the file unseen.
        # What the head did not find at first, it has made itself.
        found = (read | {*head.probed} - {*head.written}) - {*head.missed}
        wanted = [name for name in found if sought(PurePosixPath(name)) and (home / name).is_file()]
    names = [name for name in _ignored(home, wanted) if not _incidental(name)]
    return findings.FileLacking(names[0]) if names else None


def has_leftovers(root: Path) -> bool:
    """Whether the checkout has ignored files that an earlier build may have left."""
    return any(
        not (_incidental(name) or (root / name / "pyvenv.cfg").exists())
        for name in _ignored_entries(root)
    )


def _incidental(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return any(part == "__pycache__" or part.endswith((".egg-info", ".DS_Store")) for part in parts)


class Build:
    """Watches a setup command in the baseline's worktree, to learn what it builds and from what."""

    def __init__(self, base: Path, head: Path, changed: Sequence[str], on_both_sides: bool) -> None:
        self._base, self._head, self._changed = base, head, changed
        self._on_both_sides = on_both_sides
        self._before = self._untracked()
        # Reading a file moves its access time, whatever language the reader is written in.
        self._watched = {file for name in changed for file in self._stand_ins(name)}
        for file in (*self._watched, probe := base / ".git"):
            os.utime(file, ns=(_LONG_AGO, file.stat().st_mtime_ns))
        probe.read_bytes()
        self._reads_show = probe.stat().st_atime_ns != _LONG_AGO

    def _untracked(self) -> set[str]:
        return set(Repo(self._base).paths("ls-files", "--others"))

    def _stand_ins(self, name: str) -> list[Path]:
        """The file, or for a new one, those of its kind beside it."""
        file = self._base / name
        if file.is_file():
            return [file]
        kind = [] if file.suffix == ".py" else file.parent.glob(f"*{glob.escape(file.suffix)}")
        return [other for other in kind if other.is_file() and other.suffix == file.suffix]

    def overwritten(self) -> Finding | None:
        """A changed file of which the setup has given the baseline the head's version."""
        for name in sorted({*Repo(self._base).edited_since("HEAD")} & {*self._changed}):
            with contextlib.suppress(OSError):
                if filecmp.cmp(self._base / name, self._head / name, shallow=False):
                    return findings.BaselineOverwritten(name)
        return None

    def stale_artefact(self) -> Finding | None:
        """A file that the setup built, whose copy on the head is older than a changed source."""
        read = {
            file for file in self._watched if file.exists() and file.stat().st_atime_ns != _LONG_AGO
        }
        sources = [
            name
            for name in self._changed
            if (read & {*self._stand_ins(name)} if self._reads_show else not looks_inert(name))
        ]
        built = [name for name in self._untracked() - self._before if not _incidental(name)]
        built = _ignored(self._head, [name for name in built if (self._head / name).is_file()])
        if not (sources and built):
            return None
        source = max(sources, key=self._changed_at)
        old = sorted(name for name in built if self._changed_at(name) < self._changed_at(source))
        if not old:
            return None
        if not self._on_both_sides:
            return findings.StaleArtefact(min(old, key=self._changed_at), source)
        # A build may keep its earlier work on the documents that a change leaves alone. It may
        # not if its own code changed, or if the change has left no mark on what it built.
        code = [name for name in sources if name.endswith(_CODE)]
        rebuilt = {*built} - {*old}
        if code or all(filecmp.cmp(self._base / n, self._head / n, shallow=False) for n in rebuilt):
            return findings.LeftoverKept(old[0], next(iter(code), source))
        return None

    def _changed_at(self, name: str) -> int:
        """A deleted file has left its mark on its folder."""
        for path in (self._head / name, *(self._head / name).parents):
            with contextlib.suppress(OSError):
                return path.stat().st_mtime_ns
        return 0
