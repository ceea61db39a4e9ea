"""Splits a file into its tool definitions, its cases and the rest, to see which part changed."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any

import yaml
from attrs import frozen


@frozen
class Parts:
    tools: dict[str, list[str]]
    cases: list[str]
    rest: str


def split(path: str, text: str, tools: Collection[str]) -> Parts | None:
    """None if the file is of no kind that we can take apart."""
    suffix = PurePosixPath(path).suffix
    splitter = _Splitter(tools)
    try:
        if suffix == ".py":
            rest = ast.unparse(splitter.visit(ast.parse(text)))
        elif suffix == ".json":
            rest = repr(splitter.visit_data(json.loads(text)))
        elif suffix in (".yaml", ".yml") and not re.search(r"(^|[\s\[,])\*\w", text):  # no aliases
            rest = repr(splitter.visit_data(yaml.safe_load(text)))
        else:
            return None
    except (SyntaxError, ValueError, RecursionError, yaml.YAMLError):
        return None
    return Parts(dict(splitter.found), splitter.cases, rest)


def changed_tools(old: Parts, new: Parts) -> set[str]:
    """With the tools that call a changed one."""
    changed = {
        name for name in {*old.tools, *new.tools} if old.tools.get(name) != new.tools.get(name)
    }
    while callers := {
        name
        for name, texts in new.tools.items()
        if name not in changed and changed & set(re.findall(r"\w+", " ".join(texts)))
    }:
        changed |= callers
    return changed


class _Splitter(ast.NodeTransformer):
    def __init__(self, tools: Collection[str]) -> None:
        self._tools = tools
        self.found: dict[str, list[str]] = defaultdict(list)
        self.cases: list[str] = []

    def _take(self, name: str, node: ast.AST) -> ast.expr:
        self.found[name].append(ast.unparse(node))
        return ast.Constant(f"<tool {name}>")

    def _named(self, node: ast.expr | None) -> str | None:
        named = isinstance(node, ast.Constant) and isinstance(node.value, str)
        return (
            str(node.value)
            if named and isinstance(node, ast.Constant) and node.value in self._tools
            else None
        )

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) if name in self._tools:
                return ast.Expr(self._take(name, node))
            case ast.Call(ast.Name("EvalCase") | ast.Attribute(_, "EvalCase")):
                self.cases.append(ast.unparse(node))
                return ast.Constant("<case>")
            case ast.Call(_, _, keywords):
                if tool := next((self._named(k.value) for k in keywords if k.arg == "name"), None):
                    return self._take(tool, node)
            case ast.Dict(keys, values):
                for position, (key, value) in enumerate(zip(keys, values, strict=True)):
                    is_name = isinstance(key, ast.Constant) and key.value == "name"
                    if is_name and (tool := self._named(value)):
                        return self._take(tool, node)
                    if tool := self._named(key):
                        values[position] = self._take(tool, value)
            case ast.List():
                # How many cases a list holds is a matter of cases, not of the rest.
                self.generic_visit(node)
                node.elts = [e for e in node.elts if getattr(e, "value", None) != "<case>"]
                return node
        return self.generic_visit(node)

    def visit_data(self, data: Any) -> Any:
        if isinstance(data, list):
            return list(map(self.visit_data, data))
        if not isinstance(data, dict):
            return data
        if isinstance(name := data.get("name"), str) and name in self._tools:
            self.found[name].append(repr(data))
            return f"<tool {name}>"
        return {
            key: self.visit_data({"name": key, "is": value} if key in self._tools else value)
            for key, value in data.items()
        }
