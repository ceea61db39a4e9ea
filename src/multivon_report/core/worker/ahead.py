"""Whether a `run` call may still come, from where each frame of the suite file is."""

from __future__ import annotations

import ast
import operator
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from .paths import Tree
from .results_in_use import names_in
from .run_calls import Finder, executed_nodes, is_run_method, source_of


@dataclass
class Place:
    """Where one frame of the suite file is."""

    statement: ast.stmt | None = None
    passed: int = 0  # how many calls had been passed over when that began
    loops: dict[ast.AST, Iterator[Any]] = field(default_factory=dict)

    def goes_round_again(self, loop: ast.AST) -> bool:
        return loop not in self.loops or operator.length_hint(self.loops[loop], 1) > 0


class Ahead:
    """Each method gives the line of such a call, or nothing."""

    def __init__(self, tree: Tree, filename: str) -> None:
        self._tree, self._filename = tree, filename
        self.finder, self.source = Finder(tree), source_of(filename)
        self.passed = 0  # the calls that have come so far

    def in_statement(self, frame: FrameType, place: Place) -> int:
        if place.statement is None:
            return 0
        header = header_of(place.statement)
        calls = self.finder.calls(header, self.source, names_in(frame))
        nodes = [node for part in header for node in executed_nodes(part)]
        direct = all(is_run_method(getattr(call, "func", call)) for call in calls)
        several = self.passed < place.passed + len(calls) if direct else len(calls) > 1
        looped = any(
            isinstance(n, ast.comprehension) and n in place.loops and place.goes_round_again(n)
            for n in nodes
        )
        mapped = any(
            isinstance(n, ast.Call) and ast.unparse(n.func).endswith(("map", "submit"))
            for n in nodes
        )
        return calls[-1].lineno if calls and (several or looped or mapped) else 0

    def in_frame(self, frame: FrameType, place: Place) -> int:
        if place.statement is None:
            return 0
        around = (place.statement, *self.source.ancestors(place.statement))
        loops = [
            n
            for n in around
            if isinstance(n, (ast.For, ast.AsyncFor, ast.While)) and place.goes_round_again(n)
        ]
        bodies = [*getattr(place.statement, "body", ()), *getattr(place.statement, "orelse", ())]
        calls = self.finder.calls(
            [*bodies, *self.source.after(place.statement), *loops], self.source, names_in(frame)
        )
        return self.in_statement(frame, place) or (calls[0].lineno if calls else 0)

    def out_of_reach(self) -> str:
        """In the project's other files no statement can be left out."""
        for frame, line in traceback.walk_stack(sys._getframe()):
            name = frame.f_code.co_filename
            source = self.finder.source_of(name) if name != self._filename else None
            if source and (statement := source.statement_at(line)):
                loops = [
                    n
                    for n in source.ancestors(statement)
                    if isinstance(n, (ast.For, ast.AsyncFor, ast.While))
                ]
                many = any(isinstance(n, ast.comprehension) for n in ast.walk(statement))
                later = [*source.after(statement), *loops, *[statement] * many]
                if calls := self.finder.calls(later, source, names_in(frame)):
                    return f"{self._tree.relative(name)}:{calls[0].lineno}"
        return ""


def header_of(statement: ast.stmt) -> list[ast.AST]:
    """The statement without the blocks that it holds."""
    if not any(hasattr(statement, name) for name in ("body", "cases")):
        return [statement]
    blocks = (ast.stmt, ast.ExceptHandler, ast.match_case)
    return [node for node in ast.iter_child_nodes(statement) if not isinstance(node, blocks)]
