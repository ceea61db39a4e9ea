"""What a suite consists of, before anything has run."""

from __future__ import annotations

import multivon_eval

from . import engine_private
from .cases import describe_case
from .evaluators import describe_evaluators
from .loading import LoadedSuite
from .paths import Tree
from .protocol import Described


def describe_suite(loaded: LoadedSuite, tree: Tree, workers: int) -> Described:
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
        fail_threshold=None if loaded.fail_threshold is None else float(loaded.fail_threshold),
    )
