"""Runs a suite file as a script, up to the call that would run the suite."""

from __future__ import annotations

import asyncio
import inspect
import pkgutil
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from multivon_eval import EvalSuite

_HOW_TO_NAME_A_MODEL = (
    "Call suite.run(your_function) in the file, define model_fn there, or pass "
    "--model package.module:function"
)


class Refusal(BaseException):
    """The file loads but cannot be gated. No `except Exception` in it may swallow this."""


class _Served(BaseException):
    """Unwinds the script, so that its `finally` blocks run and its reporting code does not."""


@dataclass(frozen=True)
class LoadedSuite:
    """The suite, and what the script passed to its `run` call."""

    suite: Any
    cases: list[Any]
    model: Any = None
    tracer: Any = None
    runs: int | None = None
    workers: int | None = None
    evaluator_concurrency: int | None = None
    fail_threshold: float | None = None
    loop: asyncio.AbstractEventLoop | None = None  # the script's own, under run_async
    recorded: list[tuple[Any, float | None]] | None = None  # output and latency, for run_on_cases


def load_suite(
    path: str, args: list[str], model_name: str | None, serve: Callable[[LoadedSuite], None]
) -> None:
    """Serves from inside the `run` call, where the script's clients and servers are still open."""
    originals = {name: getattr(EvalSuite, name) for name in ("run", "run_async", "run_on_cases")}
    served = False

    def start(loaded: LoadedSuite) -> None:
        nonlocal served
        if served:
            raise _Served
        if model_name:
            loaded = replace(loaded, model=_import_model(model_name), recorded=None)
        _check_model(loaded)
        served = True
        for name, original in originals.items():
            setattr(EvalSuite, name, original)
        serve(loaded)

    def given(method: str, *args: Any, **options: Any) -> dict[str, Any]:
        return dict(inspect.signature(originals[method]).bind(*args, **options).arguments)

    def run(*args: Any, **options: Any) -> None:
        start(_from_call(given("run", *args, **options)))
        raise _Served

    async def run_async(*args: Any, **options: Any) -> None:
        loaded = _from_call(given("run_async", *args, **options))
        loop = asyncio.get_running_loop()
        await asyncio.to_thread(start, replace(loaded, loop=loop))
        raise _Served

    def run_on_cases(*args: Any, **options: Any) -> None:
        start(_from_recorded_call(given("run_on_cases", *args, **options)))
        raise _Served

    EvalSuite.run, EvalSuite.run_async, EvalSuite.run_on_cases = run, run_async, run_on_cases
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    script.__file__ = path
    sys.argv = [path, *args]
    status: object = None
    try:
        exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(script))
    except SystemExit as stop:
        status = stop.code
    except BaseException:
        if not served:
            raise
    if not served:
        start(_from_declarations(vars(script), status))


def _from_call(call: dict[str, Any]) -> LoadedSuite:
    return LoadedSuite(
        suite=call["self"],
        cases=call["self"].cases,
        model=call["model_fn"],
        tracer=call.get("tracer"),
        runs=call.get("runs"),
        workers=call.get("workers", call.get("concurrency")),
        evaluator_concurrency=call.get("evaluator_concurrency"),
        fail_threshold=call.get("fail_threshold"),
    )


def _from_recorded_call(call: dict[str, Any]) -> LoadedSuite:
    pairs = list(call["traced_outputs"])
    latencies = call.get("latencies_ms") or [None] * len(pairs)
    recorded = [(output, ms) for (_, output), ms in zip(pairs, latencies, strict=True)]
    return LoadedSuite(
        call["self"],
        [case for case, _ in pairs],
        runs=1,
        fail_threshold=call.get("fail_threshold"),
        recorded=recorded,
    )


def _from_declarations(names: dict[str, Any], exit_status: object) -> LoadedSuite:
    # The old action imported such a file and never ran its main guard, whatever that does.
    if exit_status and not {"build_suite", "model_fn"} <= names.keys():
        raise Refusal(
            f"it exited with {exit_status!r} before it ran a suite. If it needs arguments, "
            "give them after --"
        )
    suite = names["build_suite"]() if callable(names.get("build_suite")) else names.get("suite")
    if not isinstance(suite, EvalSuite):
        raise Refusal(
            "it holds no suite. Call suite.run(your_function) in it, or define `suite` or "
            "`build_suite()`"
        )
    return LoadedSuite(
        suite, suite.cases, names.get("model_fn") or getattr(suite, "model_fn", None)
    )


def _import_model(name: str) -> Any:
    module, _, function = name.partition(":")
    script = sys.modules["__main__"]
    try:
        if module.rpartition(".")[2] == Path(sys.argv[0]).stem and hasattr(script, function):
            return getattr(script, function)
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise Refusal(f"--model {name} cannot be imported: {error}") from error


def _check_model(loaded: LoadedSuite) -> None:
    if loaded.recorded is not None:
        return
    if not callable(loaded.model):
        raise Refusal(f"it names no model function. {_HOW_TO_NAME_A_MODEL}")
    constants = getattr(getattr(loaded.model, "__code__", None), "co_consts", ())
    if any(isinstance(text, str) and text.startswith("[stub model") for text in constants):
        raise Refusal(f"its model is still the placeholder stub_model. {_HOW_TO_NAME_A_MODEL}")
