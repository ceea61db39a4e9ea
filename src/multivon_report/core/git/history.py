"""Finding the base commit, also in a clone that does not have it yet."""

import re

from multivon_report.core.git.repository import Repo
from multivon_report.core.model.errors import UserError

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_DEEPEN_STEPS = (50, 500, 5000)
_FIX = "Name the baseline with --baseline, such as --baseline origin/main."


def _remote(repo: Repo) -> str | None:
    remotes = repo.run("remote").split()
    return "origin" if "origin" in remotes else next(iter(remotes), None)


def _is_shallow(repo: Repo) -> bool:
    return repo.run("rev-parse", "--is-shallow-repository") == "true"


def _fetch(repo: Repo, refs: list[str], depth: str = "--depth=1") -> str | None:
    """The commit of the first ref. A depth would make a full clone shallow, so it gets none."""
    remote = _remote(repo)
    if remote is None:
        return None
    options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--refmap="]
    options += [depth] if _is_shallow(repo) else []
    fetched = repo.ask(
        "fetch", *options, "--end-of-options", remote, *refs, config=repo.fetch_config
    )
    return None if fetched is None else repo.commit("FETCH_HEAD")


def find_commit(repo: Repo, ref: str) -> str:
    remote = _remote(repo)
    name = re.split("[~^]", ref)[0]
    steps = ref.removeprefix(name)
    if found := repo.commit(ref) or repo.commit(f"{remote}/{ref}"):
        return found
    on_remote = name.removeprefix("refs/remotes/").removeprefix(f"{remote}/")
    start = repo.commit(name) or _fetch(repo, [on_remote])
    if start and steps and _is_shallow(repo):
        depth = sum(int(count or 1) for count in re.findall(r"[~^]([0-9]*)", steps))
        _fetch(repo, [start], f"--deepen={depth}")
    if start and (found := repo.commit(start + steps)):
        return found
    raise UserError(
        f"The baseline {ref!r} is no commit here and could not be fetched. Check its spelling, "
        "or fetch it first. In CI, the job's token must be able to read the repository. "
        "A saved report's name must end in .json."
    )


def default_branch(repo: Repo) -> str:
    remote = _remote(repo)
    current = repo.ask("symbolic-ref", "--quiet", "--short", "HEAD")
    announced = repo.ask("symbolic-ref", "--quiet", "--short", f"refs/remotes/{remote}/HEAD")
    # A clone of a working copy takes the branch that was checked out there for the default.
    if announced and (announced != f"{remote}/{current}" or current in _USUAL_DEFAULTS):
        return announced
    usual = [*filter(None, [repo.ask("config", "init.defaultBranch")]), *_USUAL_DEFAULTS]
    for name in usual:
        for candidate in (f"{remote}/{name}", name):
            if repo.commit(candidate):
                return candidate
    if remote:
        refs = ["HEAD", *(f"refs/heads/{name}" for name in usual)]
        listing = repo.ask("ls-remote", "--symref", remote, *refs, config=repo.fetch_config) or ""
        names = re.findall(r"refs/heads/(\S+)", listing)
        if name := next((n for n in names if n != current), next(iter(names), "")):
            return f"{remote}/{name}"
    branches = repo.run("for-each-ref", "--format=%(refname:short)", "refs/heads").split()
    others = [branch for branch in branches if branch != current]
    if len(others) == 1:
        return others[0]
    if current and not others and not remote:
        return current
    raise UserError(f"Cannot tell which branch is the default one. {_FIX}")


def default_branch_name(repo: Repo) -> str:
    """As the forge knows it. A checkout with no commit yet is on its default branch."""
    if not repo.commit("HEAD"):
        return repo.run("symbolic-ref", "--short", "HEAD")
    return default_branch(repo).removeprefix(f"{_remote(repo)}/")


def merge_base(repo: Repo, branch: str) -> str:
    head = repo.commit("HEAD") or "HEAD"
    tip = find_commit(repo, branch)
    for step in (*(f"--deepen={count}" for count in _DEEPEN_STEPS), "--unshallow", None):
        if found := repo.ask("merge-base", head, tip):
            return found
        if step is None or not _is_shallow(repo):
            break
        # One at a time: the head may be a commit that the remote has never seen.
        for commit in (tip, head):
            if _is_shallow(repo):
                _fetch(repo, [commit], step)
    raise UserError(f"This branch and {branch} have no commit in common. {_FIX}")


def fetch_missing(repo: Repo, commit: str) -> bool:
    return bool(repo.commit(commit) or _fetch(repo, [commit]))
