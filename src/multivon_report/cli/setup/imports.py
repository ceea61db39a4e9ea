"""The project's code that a suite can reach, read without running it."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

from multivon_report.core.model.errors import UserError
from multivon_report.core.store.files import MIB, read_bytes


class Reach(NamedTuple):
    modules: set[str]  # that it imports from outside the project, with their parents
    names: set[str]  # of variables, classes and attributes
    texts: set[str]  # its string literals


class Code:
    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self._by_module: dict[str, list[Path]] = defaultdict(list)
        for file in files:
            if file.suffix == ".py":
                parts = file.relative_to(root).with_suffix("").parts
                parts = parts[:-1] if parts[-1] == "__init__" else parts
                # Any folder that is no package may be on the import path.
                for start in range(len(parts)):
                    if not start or not root.joinpath(*parts[:start], "__init__.py").exists():
                        self._by_module[".".join(parts[start:])].append(file)

    def reach(self, starts: Iterable[Path]) -> Reach:
        """Imports inside functions count too, which loading the suite would not show."""
        found, queue = Reach(set(), set(), set()), list(starts)
        for file in queue:
            for node in _nodes(file):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    found.texts.add(node.value)
                elif isinstance(node, ast.Name | ast.Attribute):
                    found.names.add(node.id if isinstance(node, ast.Name) else node.attr)
                elif isinstance(node, ast.Import | ast.ImportFrom):
                    for module in _modules(node):
                        own = self._files(module, file, getattr(node, "level", 0))
                        queue += [path for path in own if path not in queue]
                        found.modules.update([] if own else [module])
        return found

    def _files(self, module: str, importer: Path, level: int) -> list[Path]:
        if level:
            stem = importer.parents[min(level, len(importer.parents)) - 1].joinpath(
                *module.split(".")
            )
            return [stem.with_suffix(".py"), stem / "__init__.py"]
        # Each service of a monorepo may have a module of this name.
        candidates = self._by_module.get(module, [])
        nearest = sorted(candidates, key=lambda p: (-len(commonpath([p, importer])), len(p.parts)))
        return nearest[:1]


def _nodes(file: Path) -> Iterator[ast.AST]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.walk(ast.parse(read_bytes(file, "file", MIB)))
    except (UserError, SyntaxError, ValueError, RecursionError):
        return iter(())  # if it matters, loading the suite says so


def _modules(node: ast.Import | ast.ImportFrom) -> Iterator[str]:
    for alias in node.names:
        parts = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
        yield from (".".join(parts[: end + 1]) for end in range(len(parts)))
