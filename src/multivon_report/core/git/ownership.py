"""Lets our git calls use a CI workspace that another user owns, as in a container job."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

_workspace: Path | None = None


def trust_workspace(folder: Path | None) -> None:
    global _workspace
    _workspace = folder.resolve() if folder else None


@contextlib.contextmanager
def trusting(folder: Path, env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """The variables that one git call in `folder` needs, which are usually none.

    Before 2.38 git ignores `safe.directory` in the environment and on the command line. So the
    call gets a global file of its own, which includes the user's.
    """
    checkout = _foreign_checkout(folder.resolve())
    if checkout is None:
        yield {}
        return
    lines = [f"[include]\npath = {_quoted(file)}\n" for file in _global_files(env)]
    lines.append(f"[safe]\ndirectory = {_quoted(checkout)}\n")
    with tempfile.NamedTemporaryFile(prefix="multivon-report-gitconfig-") as config:
        config.write(os.fsencode("".join(lines)))
        config.flush()
        yield {"GIT_CONFIG_GLOBAL": config.name}


def _foreign_checkout(folder: Path) -> Path | None:
    """Our worktrees lie outside the workspace, but their git folders lie in it."""
    if _workspace is None:
        return None
    with contextlib.suppress(OSError, StopIteration):  # git will say what is wrong
        checkout = next(f for f in (folder, *folder.parents) if (f / ".git").exists())
        parts = (checkout, checkout / ".git", _git_folder(checkout))
        given = any(part.is_relative_to(_workspace) for part in parts)
        if given and any(part.lstat().st_uid != os.geteuid() for part in parts):
            return checkout
    return None


def _git_folder(checkout: Path) -> Path:
    entry = checkout / ".git"
    if entry.is_file():
        entry = checkout / os.fsdecode(entry.read_bytes()).removeprefix("gitdir:").strip()
    return entry.resolve()


def _global_files(env: Mapping[str, str]) -> list[Path]:
    if "GIT_CONFIG_GLOBAL" in env:
        files = [Path(env["GIT_CONFIG_GLOBAL"])]
    else:
        home = Path(env.get("HOME") or os.devnull)
        files = [Path(env.get("XDG_CONFIG_HOME") or home / ".config", "git", "config")]
        files.append(home / ".gitconfig")
    # Git passes over a global file that it cannot read, but not over an included one.
    return [file.absolute() for file in files if os.path.isfile(file) and os.access(file, os.R_OK)]


def _quoted(path: Path) -> str:
    escaped = str(path).replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
    return f'"{escaped}"'
