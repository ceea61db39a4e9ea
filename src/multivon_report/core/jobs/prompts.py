"""Which prompts a change edits. This is for people to read, and decides nothing."""

import ast
import difflib
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from multivon_report.core.errors import UserError
from multivon_report.core.files import MIB, read_bytes
from multivon_report.core.git import Repo
from multivon_report.core.privacy import clean
from multivon_report.core.report import PromptChange

PROMPT_SUFFIXES = {
    ".txt",
    ".md",
    ".prompt",
    ".prompty",
    ".j2",
    ".jinja",
    ".jinja2",
    ".tmpl",
    ".yaml",
    ".yml",
}
_LARGEST_SOURCE = MIB
_MOST_FILES = 50


def both_versions(repo: Repo, commit: str, path: str) -> tuple[str, str] | None:
    """Empty where the file is absent; None if it is too large to look into."""
    file = repo.root / path
    try:
        old = repo.file_at(commit, path, _LARGEST_SOURCE) or b""
        new = read_bytes(file, "file", _LARGEST_SOURCE) if file.exists() else b""
    except UserError:
        return None
    return old.decode("utf-8-sig", "replace"), new.decode("utf-8-sig", "replace")


def changed_prompts(
    repo: Repo, commit: str, paths: list[str], scan: Callable[..., Mapping[str, Any]]
) -> tuple[PromptChange, ...]:
    """`paths` are changed files that the suite uses; `scan` asks the engine's scanner."""
    changes: dict[str, str] = {}
    for path in paths[:_MOST_FILES]:
        suffix = PurePosixPath(path).suffix
        versions = (
            both_versions(repo, commit, path) if suffix in {".py", *PROMPT_SUFFIXES} else None
        )
        if versions is None:
            continue
        old, new = ({"": text} for text in versions)
        if suffix == ".py":
            scanned = scan(sources=versions).get("prompts") or [{}, {}]
            old, new = (
                dict(_constants(text)) | found
                for text, found in zip(versions, scanned, strict=True)
            )
        for name in dict.fromkeys([*old, *new]):
            before, after = (prompts.get(name, "").splitlines() for prompts in (old, new))
            if diff := "\n".join(list(difflib.unified_diff(before, after, n=1, lineterm=""))[3:]):
                changes.setdefault(clean(diff), f"{path}: {name}" if name else path)
    return tuple(PromptChange(clean(where), diff) for diff, where in changes.items())


def _constants(source: str) -> Iterator[tuple[str, str]]:
    """The engine's scanner misses a prompt that another module imports."""
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(str(text))) | ast.AnnAssign(
                ast.Name(name), _, ast.Constant(str(text))
            ) if " " in text.strip():
                yield name, text
