"""Rewrites a suite file so that `Passing` hears of each statement and loop before it runs."""

from __future__ import annotations

import ast
import builtins
import pickle
from collections.abc import Mapping, Sequence
from types import CodeType
from typing import Any, TypeVar

from .run_calls import Function, Source, executed_nodes

T = TypeVar("T")

_HOOKS = ("listening", "function", "wanted", "statement", "loop", "no_result")
_DECLARATIONS = (ast.Global, ast.Nonlocal)


def hooked_nodes(source: Source) -> list[ast.AST]:
    """The statements and comprehensions of the file and its functions, but not of its classes."""
    scopes = [source.tree, *(node for node in source.definitions if isinstance(node, Function))]
    nodes = (node for scope in scopes for part in scope.body for node in executed_nodes(part))
    return [node for node in nodes if isinstance(node, (ast.stmt, ast.comprehension))]


def compile_with_hooks(
    source: Source, filename: str, nodes: Sequence[ast.AST], listener: Any
) -> CodeType:
    """A hook is a method of `listener`, and gets its node's position in `nodes`."""
    for name in _HOOKS:
        setattr(builtins, f"__multivon_{name}__", getattr(listener, name))
    tree = _copy(source.tree)
    copies = dict(zip(ast.walk(source.tree), ast.walk(tree), strict=True))
    _Rewriter({copies[node]: number for number, node in enumerate(nodes)}).generic_visit(tree)
    return compile(ast.fix_missing_locations(tree), filename, "exec", dont_inherit=True)


def _copy(syntax: T) -> T:
    copied: T = pickle.loads(pickle.dumps(syntax))  # several times faster than deepcopy
    return copied


def _hook(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(f"__multivon_{name}__", ast.Load()), list(args), [])


def _within(manager: ast.expr, body: list[ast.stmt]) -> ast.stmt:
    return ast.copy_location(ast.With([ast.withitem(manager)], body), body[0])


def _stays(statement: ast.stmt) -> bool:
    """Python wants these at the very start of a file or a function, or they do nothing."""
    text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    future = isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
    return text or future or isinstance(statement, (ast.Pass, *_DECLARATIONS))


class _WithoutDeclarations(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _DECLARATIONS):
            return ast.copy_location(ast.Pass(), node)
        return node if isinstance(node, (Function, ast.ClassDef)) else self.generic_visit(node)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, numbers: Mapping[ast.AST, int]) -> None:
        self._numbers = numbers

    def visit(self, node: ast.AST) -> Any:
        header = getattr(node, "iter", None) or getattr(node, "test", None)
        may_run = not hasattr(node, "body") or (
            header and any(isinstance(n, ast.Call) for n in ast.walk(header))
        )
        if isinstance(node, Function):
            self._rewrite_function(node)
        else:
            self.generic_visit(node)
        if node not in self._numbers:
            return node
        if isinstance(node, (ast.For, ast.comprehension)) and not getattr(node, "is_async", 0):
            counted = _hook("loop", ast.Constant(self._numbers[node]), node.iter)
            node.iter = ast.copy_location(counted, node.iter)
        if not isinstance(node, ast.stmt) or _stays(node):
            return node
        wanted = _hook("wanted", ast.Constant(self._numbers[node]))
        asked: ast.stmt = ast.copy_location(ast.If(wanted, [node], []), node)
        if may_run:  # not every block, since Python allows only twenty inside each other
            asked = _within(_hook("statement"), [asked])
        if isinstance(node, ast.Return) and node.value:  # reached only if the first was left out
            return [asked, ast.copy_location(ast.Return(_hook("no_result")), node)]
        return asked

    def _rewrite_function(self, node: Function) -> None:
        """It keeps its plain body too, so that the app and the evaluators run at full speed."""
        declared = [
            n for part in node.body for n in executed_nodes(part) if isinstance(n, _DECLARATIONS)
        ]
        _WithoutDeclarations().generic_visit(node)
        start = int(ast.get_docstring(node) is not None)
        if plain := _copy(node.body[start:]):
            self.generic_visit(node)
            hooked = _within(_hook("function"), node.body[start:])
            either = ast.copy_location(ast.If(_hook("listening"), [hooked], plain), plain[0])
            node.body[start:] = [*declared, either]
