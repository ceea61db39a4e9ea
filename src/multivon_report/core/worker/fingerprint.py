"""Digests of values and code that are the same wherever the project is checked out."""

from __future__ import annotations

import ast
import contextlib
import copy
import dataclasses
import enum
import functools
import hashlib
import importlib.util
import inspect
import json
import re
import types
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any

from .paths import Tree

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_DEEPEST = 30


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


@functools.cache
def _definitions(filename: str) -> list[_Definition]:
    tree = ast.parse(Path(filename).read_bytes())
    return [node for node in ast.walk(tree) if isinstance(node, _Definition)]


def _syntax(node: Any) -> Any:
    """Unlike ast.dump and ast.unparse, the same under every Python."""
    if isinstance(node, list):
        return list(map(_syntax, node))
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {name: _syntax(value) for name, value in ast.iter_fields(node) if value}
    return [type(node).__name__, repr(node.value) if isinstance(node, ast.Constant) else fields]


def _nodes(code: types.CodeType) -> Iterator[_Definition]:
    for node in _definitions(code.co_filename):
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        if first == code.co_firstlineno and getattr(node, "name", "<lambda>") == code.co_name:
            yield node


def without_local_names(definition: _Definition) -> _Definition:
    """A copy whose variables are numbered. Parameters keep their names, which callers may use."""
    definition = copy.deepcopy(definition)
    nodes = list(ast.walk(definition))
    kept = {node.arg for node in nodes if isinstance(node, ast.arg)}
    kept |= {name for n in nodes if isinstance(n, (ast.Global, ast.Nonlocal)) for name in n.names}
    names = [node for node in nodes if isinstance(node, ast.Name) and node.id not in kept]
    assigned = dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store))
    numbers = {name: str(number) for number, name in enumerate(assigned)}
    for name in names:
        name.id = numbers.get(name.id, name.id)
    return definition


def _source(definitions: Iterable[_Definition]) -> list[str]:
    """Without comments, docstring or layout, none of which changes a verdict."""
    found = []
    for bare in map(copy.copy, definitions):
        if not isinstance(bare, ast.Lambda) and ast.get_docstring(bare) is not None:
            bare.body = bare.body[1:]
        found.append(digest(_syntax(bare)))
    return found


def _imported_names(node: ast.Import | ast.ImportFrom) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    module = "." * node.level + (node.module or "")
    return [module, *(f"{module}{'.' if node.module else ''}{a.name}" for a in node.names)]


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


class Encoder:
    """Turns a value into JSON data, following the project's code and stopping at libraries."""

    def __init__(self, tree: Tree, leave_out: frozenset[int] = frozenset()) -> None:
        self._tree = tree
        self._leave_out = leave_out
        self._entered: dict[int, Any] = {}  # holding each value keeps its id from being reused
        self.reached: set[int] = set()  # the globals that were followed

    def encode(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, enum.Enum):
            return value.name
        if value is None or isinstance(value, (bool, int, float)):
            return value
        if isinstance(value, (str, PurePath)):
            return self._tree.neutral(f"{value}/")[:-1]
        if isinstance(value, (bytes, re.Pattern)):
            return [repr(getattr(value, "pattern", value)), getattr(value, "flags", 0)]
        if depth > _DEEPEST or id(value) in self._entered or id(value) in self._leave_out:
            return "..."
        if not isinstance(value, (tuple, frozenset)):  # whether two are one object is an accident
            self._entered[id(value)] = value
        if isinstance(value, dict):
            pairs = [self.encode(pair, depth + 1) for pair in list(value.items())]
            return sorted(pairs, key=lambda pair: json.dumps(pair[0]))
        if isinstance(value, (list, tuple)):
            return [self.encode(item, depth + 1) for item in value]
        if isinstance(value, (set, frozenset)):
            return sorted((self.encode(item, depth + 1) for item in value), key=json.dumps)
        return self.encode(self._parts(value), depth + 1)

    def _parts(self, value: Any) -> Any:
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, (types.MethodType, staticmethod, classmethod)):
            return [value.__func__, getattr(value, "__self__", None)]
        if isinstance(value, property):
            return value.fget
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, types.FunctionType) and self._ours(value.__code__.co_filename):
            return self._function_parts(value)
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):
            return wrapped
        if isinstance(value, (types.FunctionType, types.BuiltinFunctionType, types.ModuleType)):
            return value.__name__
        if dataclasses.is_dataclass(value) or self.our_class(type(value)):
            return [type(value), getattr(value, "__dict__", None)]
        return type(value).__name__

    def _ours(self, filename: str | None) -> bool:
        return bool(filename and filename.endswith(".py") and self._tree.relative(filename))

    def our_class(self, kind: type) -> bool:
        return self._ours(getattr(inspect.getmodule(kind), "__file__", None))

    def _written_method(self, name: str, member: Any) -> bool:
        """Which special methods get generated depends on the Python."""
        code = getattr(member, "__code__", None)
        return (
            code is not None
            and code.co_name == name != "__annotate__"
            and self._ours(code.co_filename)
        )

    def members(self, kind: type) -> list[dict[str, Any]]:
        """Those of the class and its parents that the project has written."""
        return [
            {
                name: member
                for name, member in sorted(vars(parent).items())
                if not name.startswith(("__", "_abc")) or self._written_method(name, member)
            }
            for parent in kind.__mro__
            if self.our_class(parent)
        ]

    def late_imports(self, function: types.FunctionType) -> Iterator[tuple[str, Any]]:
        """The project's modules that the function imports in its body, with their syntax."""
        package = function.__globals__.get("__package__")
        for node in (n for found in _nodes(function.__code__) for n in ast.walk(found)):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                for name in _imported_names(node):
                    with contextlib.suppress(ImportError, ValueError, OSError, SyntaxError):
                        spec = importlib.util.find_spec(name, package)
                        if spec and spec.origin and self._ours(spec.origin):
                            yield name, digest(_syntax(ast.parse(Path(spec.origin).read_bytes())))

    def _class_parts(self, kind: type) -> Any:
        fields = getattr(kind, "model_fields", {})  # of a Pydantic model
        shapes = {name: re.sub(r" at 0x\w+", "", repr(field)) for name, field in fields.items()}
        return [kind.__name__, self.members(kind), shapes]

    def _follows(self, name: str, value: Any) -> bool:
        # Not by module, since `from app import PROMPT` gives one object two homes.
        identity = hash((name, id(value)))
        self.reached.add(identity)
        return identity not in self._leave_out and not name.startswith("__")

    def _function_parts(self, function: types.FunctionType) -> Any:
        names = sorted(set(_names(function.__code__)))
        scopes = [function.__globals__]
        # `helpers.score(...)` names a module and one of its attributes.
        for value in map(function.__globals__.get, names):
            if isinstance(value, types.ModuleType) and self._ours(vars(value).get("__file__")):
                scopes.append(vars(value))
        used = [
            [name, scope[name]]
            for scope in scopes
            for name in names
            if name in scope and self._follows(name, scope[name])
        ]
        closed_over = {}
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with contextlib.suppress(ValueError):  # not assigned yet
                if self._follows(name, cell.cell_contents):
                    closed_over[name] = cell.cell_contents
        defaults = [function.__defaults__, function.__kwdefaults__]
        return [_source(self._written_as(function.__code__)), used, closed_over, defaults]

    def _written_as(self, code: types.CodeType) -> Iterator[Any]:
        return _nodes(code)
