"""Finding the suite file."""

import re
from pathlib import Path, PurePosixPath

from multivon_report.core.git.repository import Repo
from multivon_report.core.model.errors import UserError

SUITE_PATTERNS = ("eval_suite.py", "eval.py", "evals/*.py")
_BUILDS_A_SUITE = re.compile(rb"EvalSuite|build_suite|\bsuite\s*(=|\.run)")


def suite_candidates(folder: Path) -> list[Path]:
    files = (path for pattern in SUITE_PATTERNS for path in sorted(folder.glob(pattern)))
    return [path for path in files if path.is_file() and _BUILDS_A_SUITE.search(path.read_bytes())]


def find_suite(project: Path, named: Path | None) -> Path:
    if named:
        if not named.is_file():
            raise UserError(f"The suite {named} is not a file. Check the path given to --suite.")
        return named
    candidates = suite_candidates(project)
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        names = ", ".join(str(path.relative_to(project)) for path in candidates)
        raise UserError(f"There are several suite files: {names}. Choose one with --suite.")
    raise UserError(
        f"No suite file among {', '.join(SUITE_PATTERNS)} in {project}. Name it with --suite, or "
        "start one with: multivon-eval init"
    )


def only_suite_at(repo: Repo, commit: str, project: Path) -> Path | None:
    """The suite that would be found at the commit with no option."""
    folder = PurePosixPath(repo.relative(project) or ".")
    listed = repo.paths("ls-tree", "--name-only", commit, "--", f"{folder}/", f"{folder}/evals/")
    found = [
        repo.root / name
        for name in listed
        if any(PurePosixPath("/", name).match(str("/" / folder / p)) for p in SUITE_PATTERNS)
        and _BUILDS_A_SUITE.search(repo.output("cat-file", "blob", f"{commit}:{name}"))
    ]
    return found[0] if len(found) == 1 else None


def suite_at(repo: Repo, commit: str, path: str) -> str | None:
    """Its path at the base. Moving the file must not turn it into a new suite with a free pass."""
    if repo.has(commit, path):
        return path
    if any(_is_submodule(repo, commit, parent) for parent in PurePosixPath(path).parents[:-1]):
        return path
    fields = iter(
        repo.paths("diff", "--name-status", "--find-renames", "--diff-filter=DR", commit, "--")
    )
    gone = []
    for status in fields:
        old = next(fields)
        if status.startswith("R") and next(fields) == path:
            return old
        if (
            status == "D"
            and old.endswith(".py")
            and _BUILDS_A_SUITE.search(repo.output("cat-file", "blob", f"{commit}:{old}"))
        ):
            gone.append(old)
    return gone[0] if len(gone) == 1 else None


def _is_submodule(repo: Repo, commit: str, folder: PurePosixPath) -> bool:
    return repo.run("ls-tree", commit, "--", str(folder)).startswith("160000")
