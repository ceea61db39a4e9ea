"""Which prompts a change edits. This is for people to read, and decides nothing."""

import ast
import difflib
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from multivon_report.core.audit.impact import PROMPT_SUFFIXES
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.report import PromptChange
from multivon_report.core.redaction.withholding import excerpt
from multivon_report.core.worker import protocol

_MOST_FILES = 50


def changed_prompts(
    repo: Repo, commit: str, paths: list[str], scan: Callable[[protocol.Scan], protocol.Scanned]
) -> tuple[PromptChange, ...]:
    """`paths` are changed files that the suite uses; `scan` asks the engine's scanner."""
    changes: dict[str, str] = {}
    for path in paths[:_MOST_FILES]:
        suffix = PurePosixPath(path).suffix
        versions = repo.both_versions(commit, path) if suffix in {".py", *PROMPT_SUFFIXES} else None
        if versions is None:
            continue
        old, new = ({"": text} for text in versions)
        if suffix == ".py":
            scanned = scan(protocol.Scan(sources=list(versions))).prompts or [{}, {}]
            old, new = (
                dict(_constants(text)) | found
                for text, found in zip(versions, scanned, strict=True)
            )
        for name in dict.fromkeys([*old, *new]):
            before, after = (prompts.get(name, "").splitlines() for prompts in (old, new))
            if diff := "\n".join(list(difflib.unified_diff(before, after, n=1, lineterm=""))[3:]):
                changes.setdefault(excerpt(diff), f"{path}: {name}" if name else path)
    return tuple(PromptChange(excerpt(where), diff) for diff, where in changes.items())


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
