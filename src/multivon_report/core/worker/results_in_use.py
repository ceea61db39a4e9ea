"""Which names would hold the results of a `run` call that was passed over."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

from multivon_eval import EvalSuite

from .run_calls import Names, executed_nodes, is_run_method, value_of

_Named = (ast.Name, ast.Attribute)


def names_in(frame: FrameType) -> Names:
    return {**frame.f_globals, **frame.f_locals}


def _named(nodes: Iterable[ast.AST], context: type) -> Iterator[ast.Name | ast.Attribute]:
    inner = [node for outer in nodes for node in executed_nodes(outer)]
    # A comprehension's variables are its own.
    loops = (node.target for node in inner if isinstance(node, ast.comprehension))
    own = {name.id for target in loops for name in ast.walk(target) if isinstance(name, ast.Name)}
    for node in inner:
        if (
            isinstance(node, _Named)
            and isinstance(node.ctx, context)
            and getattr(node, "id", "") not in own
        ):
            yield node


class ResultsInUse:
    """A statement that is left out sets no name, and fills no list."""

    def __init__(self) -> None:
        self._unset: set[tuple[object, str]] = set()
        self._unfilled: dict[int, Any] = {}  # holding each keeps its id from being reused

    def _key(self, node: ast.AST, frame: FrameType) -> tuple[object, str]:
        name, code = ast.unparse(node), frame.f_code
        return frame if name in (*code.co_varnames, *code.co_cellvars) else None, name

    def left_out(self, statement: ast.stmt, frame: FrameType) -> None:
        self._unset |= {self._key(node, frame) for node in _named([statement], ast.Store)}
        for node in executed_nodes(statement):
            owner = None
            if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
                owner = node.value
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                method = node.value.func
                owner = (
                    None
                    if any(map(is_run_method, ast.walk(method)))
                    else getattr(method, "value", None)
                )
            while isinstance(owner, ast.Subscript):
                owner = owner.value
            value = owner and value_of(owner, names_in(frame))
            if isinstance(value, (list, dict, set, EvalSuite)):
                self._unfilled[id(value)] = value

    def set_anew(self, targets: Iterable[ast.AST], frame: FrameType) -> None:
        self._unset -= {self._key(node, frame) for node in _named(targets, ast.Store)}

    def needs_unset(
        self, nodes: list[ast.AST], frame: FrameType, but_for_its_own: bool = False
    ) -> bool:
        """A running total may be added to, since it is left out again."""
        own = {self._key(n, frame) for n in _named(nodes, ast.Store)} if but_for_its_own else set()
        used: list[ast.AST] = [*_named(nodes, ast.Load)]
        used += [n.target for n in nodes if isinstance(n, ast.AugAssign)]
        return any(self._key(node, frame) in self._unset - own for node in used)

    def needs_unfilled(self, nodes: Iterable[ast.AST], frame: FrameType) -> bool:
        names = names_in(frame)
        return any(id(value_of(node, names)) in self._unfilled for node in _named(nodes, ast.Load))

    def is_unset(self, name: str | None) -> bool:
        return any(name == unset for _, unset in self._unset)
