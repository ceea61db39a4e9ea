"""Running git in one checkout."""

import os
import posixpath
import subprocess
from collections.abc import Mapping
from pathlib import Path

from attrs import field, frozen

from multivon_report.core.model.errors import UserError
from multivon_report.core.store.files import MIB, check_size, read_bytes

# A hook inherits these, and they would point every git command at the hook's repository.
_REPOSITORY_VARIABLES = {
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
}
_TIMEOUT_SECONDS = 600
_MOST_LINKS = 8
_LARGEST_SOURCE = MIB


class GitError(UserError):
    pass


def environment_without_repository() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


@frozen
class Repo:
    """One checkout of a git repository."""

    root: Path
    fetch_config: Mapping[str, str] = field(factory=dict, repr=False)

    @classmethod
    def around(cls, folder: Path) -> "Repo | None":
        if not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
            return None
        return cls(Path(cls(folder).run("rev-parse", "--show-toplevel")).resolve())

    def output(self, *args: str, config: Mapping[str, str] | None = None) -> bytes:
        env = environment_without_repository()
        env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}
        # Through the environment, since arguments show in process lists and in our errors.
        count = int(env.get("GIT_CONFIG_COUNT") or 0)
        for key, value in {"core.hooksPath": os.devnull, **(config or {})}.items():
            env |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
            count += 1
        env["GIT_CONFIG_COUNT"] = str(count)
        try:
            done = subprocess.run(
                ["git", *args],
                cwd=self.root,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(f"Cannot run git: {error}. Install git 2.31 or later.") from error
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            raise GitError(f"`git {' '.join(args)}` exited with {done.returncode}: {said}")
        return done.stdout

    def run(self, *args: str, config: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.output(*args, config=config)).rstrip("\n")

    def ask(self, *args: str, config: Mapping[str, str] | None = None) -> str | None:
        """For commands whose failure means "there is none"."""
        try:
            return self.run(*args, config=config)
        except GitError:
            return None

    def paths(self, command: str, *args: str) -> list[str]:
        return [path for path in self.run(command, "-z", *args).split("\0") if path]

    def commit(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def tree(self, commit: str) -> str:
        return self.run("rev-parse", f"{commit}^{{tree}}")

    def parents(self, commit: str) -> list[str]:
        """Read from the commit object, which names them even in a depth-1 clone."""
        header = self.run("cat-file", "commit", commit).partition("\n\n")[0]
        return [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]

    def relative(self, path: Path) -> str | None:
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None

    def has(self, commit: str, path: str) -> bool:
        return self.ask("cat-file", "-e", f"{commit}:{path}") is not None

    def file_at(self, commit: str, path: str, limit: int) -> bytes | None:
        """The file as a checkout would give it: links followed, LFS and line endings applied."""
        for _ in range(_MOST_LINKS):
            entry = self.run("ls-tree", "--long", "--full-tree", commit, "--", path).split()
            if not entry or entry[1] != "blob":
                return None
            check_size(int(entry[3]), limit, f"{path} at {commit[:10]}")
            if entry[0] != "120000":
                return self.output("cat-file", "--filters", f"{commit}:{path}")
            target = self.run("cat-file", "blob", entry[2])
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
            if path.startswith(("/", "../")):
                break
        return None

    def both_versions(self, commit: str, path: str) -> tuple[str, str] | None:
        """Text at the commit and in the working tree: empty if absent, None if too large."""
        file = self.root / path
        try:
            old = self.file_at(commit, path, _LARGEST_SOURCE) or b""
            new = read_bytes(file, "file", _LARGEST_SOURCE) if file.exists() else b""
        except UserError:
            return None
        return old.decode("utf-8-sig", "replace"), new.decode("utf-8-sig", "replace")

    def edited_since(self, commit: str) -> list[str]:
        """Tracked paths that differ between the commit and the working tree."""
        return self.paths("diff", "--name-only", "--no-renames", "--no-relative", commit, "--")

    def changed_since(self, commit: str) -> list[str]:
        untracked = self.paths("ls-files", "--others", "--exclude-standard")
        # Before Python 3.13 a virtualenv does not ignore itself.
        venvs = tuple(p.removesuffix("pyvenv.cfg") for p in untracked if p.endswith("/pyvenv.cfg"))
        return sorted(
            {*self.edited_since(commit), *(p for p in untracked if not p.startswith(venvs))}
        )
