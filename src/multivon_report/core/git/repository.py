"""Running git in one checkout."""

import contextlib
import os
import posixpath
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from attrs import field, frozen

from multivon_report.core.git import lfs, ownership
from multivon_report.core.model.errors import UserError
from multivon_report.core.store.files import MIB, check_size, read_bytes
from multivon_report.core.system import programs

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

Config = Mapping[str, str] | Sequence[tuple[str, str]]  # pairs, where a key repeats


class GitError(UserError):
    pass


def environment_without_repository() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


@contextlib.contextmanager
def _lfs_errors() -> Iterator[None]:
    try:
        yield
    except lfs.Unavailable as error:
        raise GitError(str(error)) from error
    except OSError as error:
        fix = "Check free space and permissions."
        raise GitError(f"Cannot copy Git LFS content: {error}. {fix}") from error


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

    def output(self, *args: str, config: Config | None = None) -> bytes:
        """Every call carries `fetch_config`, since in a partial clone nearly any may fetch."""
        pairs = list(config.items() if isinstance(config, Mapping) else config or ())
        pairs += [pair for pair in self.fetch_config.items() if pair not in pairs]
        if args[0] != "diff":
            return self._git(args, pairs, {})
        with self._scratch_with_index() as scratch:
            pairs += lfs.unlogged_storage(scratch / "lfs").items()
            index = {"GIT_INDEX_FILE": str(scratch / "index")}
            # In a partial clone, git 2.39's diff crashes on a file that was only touched.
            self._git(("update-index", "-q", "--unmerged", "--refresh"), pairs, index)
            return self._git(args, pairs, index)

    @contextlib.contextmanager
    def _scratch_with_index(self) -> Iterator[Path]:
        """`git diff` rewrites the index and runs the LFS filter, despite GIT_OPTIONAL_LOCKS."""
        index = self.root / self.run("rev-parse", "--git-path", "index")
        with tempfile.TemporaryDirectory(prefix="multivon-report-diff-") as folder:
            if index.exists():
                shutil.copy2(index, folder)
            yield Path(folder)

    def _git(
        self, args: Sequence[str], config: Sequence[tuple[str, str]], variables: dict[str, str]
    ) -> bytes:
        env = environment_without_repository() | variables
        env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}
        # Through the environment, since arguments show in process lists and in our errors.
        count = int(env.get("GIT_CONFIG_COUNT") or 0)
        for key, value in [("core.hooksPath", os.devnull), *config]:
            env |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
            count += 1
        env["GIT_CONFIG_COUNT"] = str(count)
        try:
            with ownership.trusting(self.root, env) as trust:
                done = programs.run(["git", *args], _TIMEOUT_SECONDS, self.root, env | trust)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(f"Cannot run git: {error}. Install git 2.32 or later.") from error
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            for secret in self.fetch_config.values():  # a crashing git-lfs prints its environment
                said = said.replace(secret, "***")
            if "promisor remote" in said:
                said += ". This partial clone needs its remote: check the network and credentials."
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
        """Raises if a partial clone cannot tell, or a failed fetch would pass for a new file."""
        return bool(self.run("ls-tree", "--full-tree", commit, "--", path))

    def leaves_out(self, path: Path) -> bool:
        """Whether the file is missing only because this checkout is sparse."""
        name = None if path.exists() else self.relative(path)
        return bool(name and self.run("ls-files", "-t", "--", name).startswith("S "))

    def file_at(self, commit: str, path: str, limit: int) -> bytes | None:
        """The file as a checkout would give it: links followed, line endings, LFS as the head."""
        for _ in range(_MOST_LINKS):
            entry = self.run("ls-tree", "--full-tree", commit, "--", path).split()
            if not entry or entry[1] != "blob":
                return None
            label = f"{path} at {commit[:10]}"
            check_size(int(self.run("cat-file", "-s", entry[2])), limit, label)
            if entry[0] != "120000":
                blob = self.output(
                    "cat-file", "--filters", f"{commit}:{path}", config=lfs.FILTER_OFF
                )
                with _lfs_errors():
                    return lfs.content_of(self, path, blob, limit, label)
            target = self.run("cat-file", "blob", entry[2])
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
            if path.startswith(("/", "../")):
                break
        return None

    def fill_in_large_files(self, head: "Repo", origin: "Repo", prefix: str = "") -> None:
        with _lfs_errors():
            lfs.fill_in(self, head, origin, prefix)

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
