"""What a suite consists of, before anything has run."""

from __future__ import annotations

import ast
import dataclasses
from pathlib import Path
from typing import Any

import multivon_eval
from multivon_eval.lockfile import fingerprint_evaluator

from . import engine_private
from .fingerprint import Encoder, digest
from .loading import LoadedSuite
from .paths import Tree
from .protocol import CaseData, Described, EvaluatorData

_RUN_METHODS = ("run_async", "run_on_cases", "run_with_")
_CREDENTIAL_WORDS = ("api_key", "secret", "password", "credential")


def describe_suite(loaded: LoadedSuite, tree: Tree, suite_file: str, lanes: int) -> Described:
    app = Encoder(tree)
    app.encode(loaded.model)
    # What the model function reaches is the change under test, even if an evaluator reads it too.
    app_globals = frozenset({*app.reached, id(loaded.model)})
    recorded = loaded.recorded is not None
    return Described(
        name=str(loaded.suite.name),
        engine=multivon_eval.__version__,
        cases=[_case(case, tree, recorded) for case in loaded.cases],
        cases_hash=engine_private.cases_hash(loaded.cases),
        evaluators=[_evaluator(ev, tree, app_globals) for ev in loaded.suite.evaluators],
        runs=loaded.runs,
        lanes=lanes,
        recorded=recorded,
        traced=loaded.tracer is not None,
        run_calls=_count_run_calls(suite_file),
    )


def _case(case: Any, tree: Tree, recorded: bool) -> CaseData:
    return {
        "digest": _case_digest(case, tree, recorded),
        "id": str(case.case_id or ""),
        "input": tree.neutral(str(case.input)),
        "tags": [str(tag) for tag in case.tags or ()],
        "tools": [str(tool) for tool in case.expected_tool_calls or ()],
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


def _evaluator(evaluator: Any, tree: Tree, app_globals: frozenset[int]) -> EvaluatorData:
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


def _lock_entry(evaluator: Any) -> dict[str, Any]:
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
