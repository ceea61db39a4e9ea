"""What a suite consists of, before anything has run."""

from __future__ import annotations

import ast
import collections
import dataclasses
import os
from pathlib import Path
from typing import Any

import multivon_eval
from multivon_eval.lockfile import fingerprint_evaluator

from . import engine_private
from .channel import Message
from .fingerprint import Encoder, digest
from .loading import Plan
from .paths import Tree

_RUN_METHODS = ("run_async", "run_on_cases", "run_with_")
_CREDENTIAL_WORDS = ("api_key", "secret", "password", "credential")


def describe_suite(plan: Plan, tree: Tree, suite_file: str) -> Message:
    app = Encoder(tree)
    app.encode(plan.model)
    # What the model function reaches is the change under test, even if an evaluator reads it too.
    app_globals = frozenset({*app.reached, id(plan.model)})
    seen: collections.Counter[str] = collections.Counter()
    cases = []
    for case in plan.cases:
        content = _case_digest(case, tree, recorded=plan.recorded is not None)
        seen[content] += 1
        cases.append(
            {
                "digest": content,
                "occurrence": seen[content],
                "id": str(case.case_id or ""),
                "input": tree.neutral(str(case.input)),
                "tags": [str(tag) for tag in case.tags or ()],
                "tools": [str(tool) for tool in case.expected_tool_calls or ()],
            }
        )
    return {
        "name": str(plan.suite.name),
        "engine": multivon_eval.__version__,
        "cases": cases,
        "cases_hash": engine_private.cases_hash(plan.cases),
        "evaluators": [_evaluator(ev, tree, app_globals) for ev in plan.suite.evaluators],
        "runs": plan.runs,
        "recorded": plan.recorded is not None,
        "traced": plan.tracer is not None,
        "run_calls": _count_run_calls(suite_file),
        "env": dict(os.environ),
    }


def _case_digest(case: Any, tree: Tree, recorded: bool) -> str:
    if recorded:  # the trace is then part of the answer, not of the question
        case = dataclasses.replace(case, agent_trace=None)
    shown = repr(case)
    if tree.neutral(shown) == shown:
        try:
            return str(case.identity()[1])
        except (AttributeError, TypeError, ValueError):
            pass  # the engine identifies only cases that are plain JSON
    content = {**vars(case), "case_id": None, "reference_output": None}
    return digest(Encoder(tree).encode(content))


def _evaluator(evaluator: Any, tree: Tree, app_globals: frozenset[int]) -> Message:
    def fingerprint(value: Any) -> str:
        return digest(Encoder(tree, app_globals).encode(value))[:16]

    state = {
        f"setting {name.lstrip('_')}": fingerprint(value)
        for name, value in vars(evaluator).items()
        if name not in {"name", "threshold", *engine_private.WIRING_ATTRIBUTES}
        and not any(word in name.lower() for word in _CREDENTIAL_WORDS)
    }
    return {
        "pii": isinstance(evaluator, multivon_eval.PIIEvaluator),
        "lock": _lock_entry(evaluator),
        "fingerprint": {"code": fingerprint(type(evaluator)), **state},
    }


def _lock_entry(evaluator: Any) -> Message:
    try:
        return dataclasses.asdict(fingerprint_evaluator(evaluator))
    except Exception:
        # As in the engine, a custom evaluator that it cannot lock still runs.
        return {
            "name": str(getattr(evaluator, "name", "evaluator")),
            "class_path": type(evaluator).__name__,
            "threshold": str(getattr(evaluator, "threshold", None)),
        }


def _count_run_calls(suite_file: str) -> int:
    return sum(
        isinstance(node, ast.Attribute)
        and (node.attr == "run" or node.attr.startswith(_RUN_METHODS))
        and "suite" in ast.unparse(node.value).lower()
        for node in ast.walk(ast.parse(Path(suite_file).read_bytes()))
    )
