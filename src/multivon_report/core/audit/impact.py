"""Which cases a changed file can affect. When in doubt: all of them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import PurePosixPath

from multivon_report.core.audit.file_parts import changed_tools, split
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.audit import Impact
from multivon_report.core.model.suite import FileUse

PROMPT_SUFFIXES = frozenset(
    (".txt", ".md", ".prompt", ".prompty", ".j2", ".jinja", ".jinja2", ".tmpl", ".yaml", ".yml")
)
_INERT = re.compile(
    r"(^|/)(tests?|docs?|\.github|\.gitlab|\.circleci|\.ci|\.claude|__pycache__)/"
    r"|(^|/)(test_[^/]*\.py|[^/]*_test\.py|conftest\.py|py\.typed|\.gitlab-ci\.yml|\.gitignore"
    r"|\.pre-commit-config\.yaml|Jenkinsfile)$|\.pyi$"
)
_ABOUT_THE_PROJECT = re.compile(
    r"(^|/)(README|CHANGELOG|CHANGES|CONTRIBUTING|LICEN[CS]E|NOTICE|AUTHORS|SECURITY|CODEOWNERS)"
    r"(\.(md|rst|txt))?$",
    re.IGNORECASE,
)
_SURFACE_WORDS = {
    "evaluator thresholds and calibration": r"threshold|calibrat",
    "model calls": r"\bmodel(_name)?\b['\"]?\s*[=:]|temperature|max_tokens|\.create\(",
    "retrieval": r"retriev|embed|vector|corpus|chunk|top_k|(^|/)(docs?|kb)/",
    "prompts": r"prompt|system|instruction",
}


def looks_inert(path: str) -> bool:
    """Tests, docs, stubs and CI files: harmless, unless the suite turns out to use them."""
    file = PurePosixPath(path)
    prose = file.suffix in (".md", ".rst") and not re.search("prompt|template|skill", path, re.I)
    return bool(_INERT.search(path) or _ABOUT_THE_PROJECT.search(path)) or prose


class Assessor:
    """Tells the Impact of each changed file, from the files that the suite used."""

    def __init__(self, repo: Repo, commit: str, suite: str, project: str, use: FileUse) -> None:
        self._repo, self._commit, self._suite, self._use = repo, commit, suite, use
        self._too_broad = {".", project}

    @cached_property
    def _source(self) -> str:
        files = (self._repo.root / name for name in {*self._use.imported, self._suite})
        return "\n".join(file.read_text(errors="replace") for file in files if file.is_file())

    def in_use(self, path: str) -> bool:
        """A probe opens only what its own cases need, so the neighbours of that count too."""
        use, file = self._use, PurePosixPath(path)
        if path in use.read:
            return True
        if any(
            str(folder) in use.listed and str(folder) not in self._too_broad
            for folder in file.parents
        ):
            return True
        if re.search(rf"""["'/]{re.escape(file.name)}["']""", self._source):
            return True
        if _ABOUT_THE_PROJECT.search(path) or file.suffix in (".py", ".pyi"):
            return False
        folder = re.escape(file.parent.name)
        return bool(folder and re.search(rf"""["'/]{folder}["'/]""", self._source)) or any(
            (other.parent, other.suffix) == (file.parent, file.suffix)
            for other in map(PurePosixPath, (*use.opened, *use.graded_with))
        )

    def may_reach(self, place: str) -> bool:
        """Whether the suite has used this file or anything in this folder, or its code names it."""
        used = (*self._use.read, *self._use.listed, *self._use.probed)
        name = re.escape(PurePosixPath(place).name.removesuffix(".py"))
        named = rf"""["'/]{name}(\.py)?["'/]|^\s*(from|import)\s.*\b{name}\b"""
        inside = any(f"{path}/".startswith(f"{place}/") for path in used)
        return inside or bool(re.search(named, self._source, re.MULTILINE))

    def assess(self, path: str, tools: Collection[str]) -> Impact | None:
        if looks_inert(path) and not self.in_use(path):
            return None
        versions = self._repo.both_versions(self._commit, path)
        if versions is None:
            return Impact(path, "data")
        before, after = (Counter(text.splitlines()) for text in versions)
        lines = tuple((before - after) + (after - before))
        old, new = (split(path, text, tools) for text in versions)
        # Source that the app reads as text may carry a prompt in its comments.
        read_as_text = path.endswith(".py") and path in self._use.opened and path != self._suite
        if old and new and old.rest == new.rest and all(versions) and not read_as_text:
            if edited := changed_tools(old, new):
                return Impact(path, "tool definitions", False, frozenset(edited), lines)
            if old.cases != new.cases:
                return Impact(path, "the suite's cases", False, lines=lines)
            if path.endswith(".py"):
                return None
        return Impact(path, self._surface(path, lines), lines=lines)

    def holds_only_cases(self, impact: Impact, inputs: Iterable[str]) -> bool:
        """Whether each changed record of a data file is a case with one of these inputs."""
        versions = self._repo.both_versions(self._commit, impact.path)
        try:
            old, new = (Counter(_records(impact.path, text)) for text in versions or ())
        except (ValueError, TypeError, RecursionError, csv.Error):
            return False
        changed, known = (old - new) + (new - old), set(inputs)
        return bool(changed) and all(json.loads(record).get("input") in known for record in changed)

    def _surface(self, path: str, lines: Iterable[str]) -> str:
        text = "\n".join([path, *lines])
        for surface, words in _SURFACE_WORDS.items():
            if re.search(words, text if path.endswith(".py") else path, re.IGNORECASE):
                return surface
        if path == self._suite:
            return "the suite"
        return "prompts" if PurePosixPath(path).suffix in PROMPT_SUFFIXES else "code or data"


def _records(path: str, text: str) -> list[str]:
    if path.endswith(".csv"):
        rows = list(csv.DictReader(io.StringIO(text)))
    elif path.endswith(".jsonl"):
        rows = [json.loads(line) for line in text.splitlines() if line.strip()]
    else:
        rows = json.loads(text)
    if not all(isinstance(row, dict) and isinstance(row.get("input"), str) for row in rows):
        raise ValueError("not a file of cases")
    return [json.dumps(row) for row in rows]
