"""Finds the calls in a project's source that may run a suite, without running anything."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from multivon_eval import EvalSuite

from .paths import Tree

RUN_METHOD = re.compile(r"run(_async|_on_cases|_with_\w+)?")
Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Names = Mapping[str, Any]
_LITERAL = (ast.Constant, ast.JoinedStr, ast.List, ast.Dict)


class Source:
    """One file's syntax, with each node's parent."""

    def __init__(self, filename: str) -> None:
        text = Path(filename).read_bytes()
        self.tree = ast.parse(text, filename)
        self.about_suites = bool(re.search(rb"(?i)suite|multivon_eval", text))
        nodes = list(ast.walk(self.tree))
        self.parent = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        self.definitions = [node for node in nodes if isinstance(node, Definition)]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Up to and including its function or module."""
        while node in self.parent:
            yield (node := self.parent[node])
            if isinstance(node, Function):
                return

    def statement_at(self, line: int) -> ast.stmt | None:
        statements = (node for node in ast.walk(self.tree) if isinstance(node, ast.stmt))
        around = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
        return max(around, key=lambda node: node.lineno, default=None)

    def after(self, statement: ast.AST) -> Iterator[ast.stmt]:
        """The statements that follow it in its function, but for further rounds of its loops."""
        for parent in self.ancestors(statement):
            blocks = [getattr(parent, name, []) for name in ("body", "orelse", "finalbody")]
            for block in blocks:
                if statement in block:
                    yield from block[block.index(statement) + 1 :]
            if statement in blocks[0] and not isinstance(parent, ast.If):
                yield from blocks[1]
            if statement not in blocks[2]:
                yield from blocks[2]
            statement = parent


source_of = functools.cache(Source)


def executed_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Like ast.walk, but it stays out of definitions."""
    if not isinstance(node, Definition):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from executed_nodes(child)


def is_run_method(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and bool(RUN_METHOD.fullmatch(node.attr))


def value_of(node: ast.AST, names: Names) -> Any:
    """Of a name or a dotted one, or None if that is not known yet. No property is evaluated."""
    if isinstance(node, ast.Attribute):
        owner = value_of(node.value, names)
        return None if owner is None else inspect.getattr_static(owner, node.attr, None)
    return names.get(node.id) if isinstance(node, ast.Name) else None


class Finder:
    """It errs toward finding a call, since one that is missed would go ungated."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def source_of(self, filename: str | None) -> Source | None:
        """None unless it is a Python file of the project's."""
        ours = filename and filename.endswith(".py") and self._tree.relative(filename)
        return source_of(filename) if ours and filename else None

    def calls(
        self,
        nodes: Iterable[ast.AST],
        source: Source,
        names: Names,
        seen: set[ast.AST] | None = None,
    ) -> list[ast.Call | ast.Import | ast.ImportFrom]:
        """Those that run a suite, or call or import code of the project's that does."""
        seen = set() if seen is None else seen
        return [
            node
            for outer in nodes
            for node in executed_nodes(outer)
            if (isinstance(node, ast.Call) and self._may_run(node, source, names, seen))
            or (isinstance(node, (ast.Import, ast.ImportFrom)) and self._imports_a_run(node))
        ]

    def runs_a_suite(self, function: Any, seen: set[ast.AST] | None = None) -> bool:
        function = inspect.unwrap(getattr(function, "__func__", function))
        code = getattr(function, "__code__", None)
        if not (code and (source := self.source_of(code.co_filename))):
            return False
        return self._any_runs(
            code.co_name, source, function.__globals__, set() if seen is None else seen
        )

    def _may_run(self, call: ast.Call, source: Source, names: Names, seen: set[ast.AST]) -> bool:
        if isinstance(call.func, ast.Attribute) and is_run_method(call.func):
            owner = value_of(call.func.value, names)
            if isinstance(owner, EvalSuite) or (
                owner is None and _is_given_a_model(call, source, names)
            ):
                return True
        for named in (call.func, *call.args, *(keyword.value for keyword in call.keywords)):
            value = value_of(named, names)
            if inspect.isroutine(value) and self.runs_a_suite(value, set(seen)):
                return True
            # A function that is defined further down, or a method of an object that is made there.
            name = getattr(named, "id", None) or getattr(named, "attr", "")
            if value is None and self._any_runs(name, source, names, set(seen)):
                return True
        return False

    def _any_runs(self, name: str, source: Source, names: Names, seen: set[ast.AST]) -> bool:
        for definition in source.definitions:
            if definition.name == name and definition not in seen:
                seen.add(definition)
                nodes = list(ast.walk(definition))
                own = {n.arg for n in nodes if isinstance(n, ast.arg)}
                own |= {
                    n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
                }
                outer = {key: value for key, value in names.items() if key not in own}
                if self.calls(definition.body, source, outer, seen):
                    return True
        return False

    def _imports_a_run(self, statement: ast.Import | ast.ImportFrom) -> bool:
        """Of a module that is not imported yet, only the text can tell."""
        parent = f"{statement.module}." if isinstance(statement, ast.ImportFrom) else ""
        for module in {parent[:-1], *(parent + alias.name for alias in statement.names)} - {
            *sys.modules,
            "",
        }:
            spec: ModuleSpec | None = None
            for part in module.split("."):
                folders = list(spec.submodule_search_locations or ()) if spec else None
                if not (spec := PathFinder.find_spec(part, folders)):
                    break
            with contextlib.suppress(SyntaxError, ValueError):
                if source := self.source_of(spec.origin if spec else None):
                    calls = (n for n in ast.walk(source.tree) if isinstance(n, ast.Call))
                    if any(
                        is_run_method(c.func) and _is_given_a_model(c, source, {}) for c in calls
                    ):
                        return True
        return False


def _is_given_a_model(call: ast.Call, source: Source, names: Names) -> bool:
    """Tells a suite's `run` from that of an agent or a subprocess, while its owner is unknown."""
    named = [keyword.value for keyword in call.keywords if keyword.arg in ("model_fn", None)]
    given = next(iter([*call.args, *named]), None)
    if getattr(call.func, "attr", "") not in ("run", "run_async"):
        return True
    if (
        not given
        or isinstance(given, _LITERAL)
        or re.match(r"(asyncio|subprocess)\.", ast.unparse(call.func))
    ):
        return False
    return source.about_suites or isinstance(given, ast.Lambda) or callable(value_of(given, names))
