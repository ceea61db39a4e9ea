"""What a suite consists of, before anything has run."""

from __future__ import annotations

import ast
from pathlib import Path

import multivon_eval

from . import engine_private
from .cases import describe_case
from .evaluators import describe_evaluators
from .loading import LoadedSuite
from .paths import Tree
from .protocol import Described

_RUN_METHODS = ("run_async", "run_on_cases", "run_with_")


def describe_suite(loaded: LoadedSuite, tree: Tree, suite_file: str, workers: int) -> Described:
    recorded = loaded.recorded is not None
    return Described(
        name=str(loaded.suite.name),
        engine=multivon_eval.__version__,
        cases=[describe_case(case, tree, recorded) for case in loaded.cases],
        cases_hash=engine_private.cases_hash(loaded.cases),
        evaluators=describe_evaluators(loaded.suite.evaluators, loaded.model, tree),
        runs=loaded.runs,
        # A tracer has one trace, so it can follow only one call at a time.
        lanes=1 if loaded.tracer else workers,
        workers=1 if loaded.evaluator_concurrency and loaded.tracer else workers,
        recorded=recorded,
        traced=loaded.tracer is not None,
        run_calls=_count_run_calls(suite_file),
        fail_threshold=None if loaded.fail_threshold is None else float(loaded.fail_threshold),
    )


def _count_run_calls(suite_file: str) -> int:
    """A call in a loop counts twice."""
    nodes = list(ast.walk(ast.parse(Path(suite_file).read_bytes())))
    suites = {
        ast.unparse(target)
        for node in nodes
        if isinstance(node, ast.Assign) and "EvalSuite" in ast.unparse(node.value)
        for target in node.targets
    }
    looped = [inner for node in nodes if isinstance(node, ast.For) for inner in ast.walk(node)]
    return sum(
        isinstance(node, ast.Attribute)
        and (node.attr == "run" or node.attr.startswith(_RUN_METHODS))
        and ("suite" in (name := ast.unparse(node.value)).lower() or name in suites)
        for node in (*nodes, *looped)
    )
