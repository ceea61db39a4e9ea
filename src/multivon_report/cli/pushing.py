"""As a pre-push hook, the audit is of the commits being pushed, whatever is checked out."""

import contextlib
import os
import re
import select
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from multivon_report.cli.options import Values
from multivon_report.core.git.repository import Repo
from multivon_report.core.git.worktree import worktree

_READ_FROM_THE_COMMIT = ("baseline", "gate_policy", "lockfile", "staleness")
_STDIN_SECONDS = 1


def pushed_commits(repo: Repo, env: Mapping[str, str]) -> list[str] | None:
    """None outside a pre-push hook. A push that only deletes has no commit."""
    if env.get("PRE_COMMIT_REMOTE_NAME") and env.get("PRE_COMMIT_LOCAL_BRANCH"):
        refs = [env.get("PRE_COMMIT_TO_REF") or env["PRE_COMMIT_LOCAL_BRANCH"]]
    else:
        # Git sets this variable for its hooks, and gives this one a line for each ref.
        in_hook = "GIT_EXEC_PATH" in env and sys.stdin and not sys.stdin.isatty()
        ready = in_hook and select.select([sys.stdin], [], [], _STDIN_SECONDS)[0]
        lines = sys.stdin.read() if ready else ""
        if not (refs := re.findall(r"(?m)^.+ ([0-9a-f]{40,64}) \S+ [0-9a-f]{40,64}$", lines)):
            return None
    return list(dict.fromkeys(filter(None, map(repo.commit, refs))))


@contextlib.contextmanager
def checked_out(repo: Repo, commit: str, explicit: Values) -> Iterator[Values]:
    """Works from a worktree of the commit, and yields the options as they apply there."""
    if commit == repo.commit("HEAD") and not repo.changed_since(commit):
        yield explicit
        return
    here = Path.cwd().resolve()
    env_files = repo.paths("ls-files", "--others", "--directory")
    folders = [(repo.root / name).parent for name in env_files if os.path.basename(name) == ".env"]
    with worktree(repo, commit, folders) as root:

        def moved(path: Path) -> Path:
            name = repo.relative(path.resolve())
            return root / name if name and (root / name).exists() else path

        paths = {k: v for k, v in explicit.items() if k in _READ_FROM_THE_COMMIT}
        paths = {name: moved(value) for name, value in paths.items() if isinstance(value, Path)}
        if "suite" in explicit:  # a glob names no file, but its suites are the commit's too
            paths["suite"] = tuple(
                root / (repo.relative(p.resolve()) or p) for p in explicit["suite"]
            )
        with contextlib.chdir(root if moved(here) == here else moved(here)):
            yield {**explicit, **paths, "home": repo.root}
