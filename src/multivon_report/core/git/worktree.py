"""A throwaway checkout of the baseline."""

import contextlib
import fcntl
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from multivon_report.core.git import lfs
from multivon_report.core.git.history import fetch_missing
from multivon_report.core.git.repository import GitError, Repo

_PREFIX = "multivon-report-baseline-"
_LEASE = "in-use"
_SUBMODULE_MODE = "160000"


@contextlib.contextmanager
def worktree(repo: Repo, commit: str, env_folders: Iterable[Path]) -> Iterator[Path]:
    """`env_folders` are the head's folders whose untracked `.env` the baseline gets too."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=_PREFIX))).resolve()
        # The lock ends with our process, however that ends, which tells a later run to clean up.
        fcntl.flock(stack.enter_context((folder / _LEASE).open("w")), fcntl.LOCK_EX)
        root = folder / "tree" / (repo.root.name or "root")
        _check_out(stack, repo, commit, root)
        for source in (parent / ".env" for parent in env_folders):
            name = repo.relative(source)
            target = root / (name or "")
            wanted = name and source.is_file() and target.parent.is_dir() and not target.exists()
            if wanted and name and not repo.paths("ls-files", "--", name):
                shutil.copy(source, target)
        yield root


def _check_out(stack: contextlib.ExitStack, repo: Repo, commit: str, target: Path) -> None:
    _remove_abandoned(repo)
    stack.callback(_remove, repo, target)
    repo.run("worktree", "add", "--quiet", "--detach", str(target), commit, config=lfs.FILTER_OFF)
    checkout = Repo(target, repo.fetch_config)
    checkout.fill_in_large_files(head=repo, origin=repo)
    if not (target / ".gitmodules").exists():
        return
    for entry in repo.paths("ls-tree", "-r", commit):
        details, _, path = entry.partition("\t")
        mode, _, pinned = details.split()
        if mode != _SUBMODULE_MODE or not (target / path).is_dir():  # or outside a sparse checkout
            continue
        if (repo.root / path / ".git").exists():
            # From the head's copy, which needs no network and no credentials.
            submodule = Repo(repo.root / path, repo.fetch_config)
            if not fetch_missing(submodule, pinned):
                raise GitError(f"The submodule {path} lacks commit {pinned}. Fetch it there.")
            _check_out(stack, submodule, pinned, target / path)
        elif not (repo.root / path).exists():
            _clone_removed_submodule(repo, checkout, path)


def _clone_removed_submodule(head: Repo, checkout: Repo, path: str) -> None:
    config = lfs.FILTER_OFF | _submodule_settings(checkout, path)
    checkout.run("submodule", "update", "--init", "--recursive", "--", path, config=config)
    clone = Repo(checkout.root / path, head.fetch_config)
    nested = clone.run("submodule", "foreach", "--quiet", "--recursive", 'echo "$displaypath"')
    for folder in (path, *(f"{path}/{name}" for name in nested.splitlines())):
        submodule = Repo(checkout.root / folder, head.fetch_config)
        submodule.fill_in_large_files(head=head, origin=submodule, prefix=f"{folder}/")


def _submodule_settings(checkout: Repo, path: str) -> dict[str, str]:
    """What `--init` would otherwise write to the config, which is the user's too."""
    entries = checkout.paths("config", "--file", ".gitmodules", "--list")
    declared = dict(entry.partition("\n")[::2] for entry in entries)
    settings: dict[str, str] = {}
    for key, value in declared.items():
        if key.endswith(".path") and value == path:
            name = key.removesuffix(".path")
            url = checkout.ask("config", f"{name}.url") or declared.get(f"{name}.url", "")
            settings |= {f"{name}.url": _absolute_url(checkout, url), f"{name}.active": "true"}
            settings[f"{name}.update"] = "checkout"
    return settings


def _absolute_url(checkout: Repo, url: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    remote = next(iter(checkout.run("remote").split()), "origin")
    base = (
        checkout.ask("config", "remote.origin.url")
        or checkout.ask("config", f"remote.{remote}.url")
        or str((checkout.root / checkout.run("rev-parse", "--git-common-dir")).parent)
    ).rstrip("/") + "/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        base = re.sub(r"[^/:]+/$", "", base) if step == ".." else base
    return base + url


def _remove(repo: Repo, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    repo.ask("worktree", "remove", "--force", "--force", str(target))


def _remove_abandoned(repo: Repo) -> None:
    for line in repo.run("worktree", "list", "--porcelain").splitlines():
        path = Path(line.removeprefix("worktree "))
        folder = next((parent for parent in path.parents if parent.name.startswith(_PREFIX)), None)
        if folder is None:
            continue
        with contextlib.suppress(BlockingIOError, PermissionError):
            with contextlib.suppress(FileNotFoundError), (folder / _LEASE).open() as lease:
                fcntl.flock(lease, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(repo, path)
            shutil.rmtree(folder, ignore_errors=True)
