"""Runs a suite file up to the call that would run the suite."""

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

from . import protocol
from .passing import Passing, Refusal, Stop
from .paths import Tree
from .protocol import MOST_SUITES

_RUN_METHODS = ("run", "run_async", "run_on_cases")
_HOW_TO_NAME_A_MODEL = (
    "Call suite.run(your_function) in the file, define model_fn there, or pass "
    "--model package.module:function"
)


class NoSuite(Refusal):
    """It may be a helper that a pattern has matched, or a draft."""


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


class Loader:
    """Serves from inside a `run` call, where the file's clients and servers are still open.

    With no call named, it serves the file's only one. If there are several it lists them instead.
    """

    def __init__(
        self, load: protocol.Load, tree: Tree, serve: Callable[[LoadedSuite], None]
    ) -> None:
        self._load, self._serve = load, serve
        self.passing = Passing(tree, load.suite)
        self.test: str | None = None  # pytest's name for the one that is running
        self.found: list[protocol.RunCall] = []
        self.served = False
        self._originals = {name: getattr(EvalSuite, name) for name in _RUN_METHODS}

    def intercept(self) -> None:
        def given(method: str, *args: Any, **options: Any) -> dict[str, Any]:
            return dict(inspect.signature(self._originals[method]).bind(*args, **options).arguments)

        def run(*args: Any, **options: Any) -> Any:
            return self._run(_from_call(given("run", *args, **options)))

        def run_on_cases(*args: Any, **options: Any) -> Any:
            return self._run(_from_recorded_call(given("run_on_cases", *args, **options)))

        def run_async(*args: Any, **options: Any) -> Any:
            loaded = _from_call(given("run_async", *args, **options))
            # Decided at once, since a task no longer knows which statement has made it.
            blank = None if self._is_wanted(loaded) else self.passing.pass_over()

            async def pending() -> Any:
                if blank is not None:
                    return blank
                await asyncio.to_thread(
                    self._start, replace(loaded, loop=asyncio.get_running_loop())
                )
                raise Stop

            return pending()

        EvalSuite.run, EvalSuite.run_async, EvalSuite.run_on_cases = run, run_async, run_on_cases

    def _run(self, loaded: LoadedSuite) -> Any:
        if not self._is_wanted(loaded):
            return self.passing.pass_over()
        self._start(loaded)
        raise Stop

    def _is_wanted(self, loaded: LoadedSuite) -> bool:
        if self.served or not self.passing.listening():
            raise Stop
        index = sum(call["test"] == (self.test or "") for call in self.found)
        call: protocol.RunCall = {
            "test": self.test or "",
            "index": index,
            "name": str(loaded.suite.name),
        }
        self.found.append(call)
        self.passing.arrive()
        if wanted := self._load.call:
            return index == wanted["index"]
        if len(self.found) > MOST_SUITES:
            raise Refusal(
                f"it has over {MOST_SUITES} `run` calls, or a loop that waits for a result"
            )
        if self.passing.more_ahead():
            return False
        if len(self.found) == 1 and self.test is None:
            return True
        self.passing.finish()
        raise Stop

    def _start(self, loaded: LoadedSuite) -> None:
        self.passing.finish()
        if self._load.model:
            loaded = replace(loaded, model=_import_model(self._load.model), recorded=None)
        _check_model(loaded)
        self.served = True
        for name, original in self._originals.items():
            setattr(EvalSuite, name, original)
        self._serve(loaded)

    def run_script(self) -> None:
        path = self._load.suite
        script = sys.modules["__main__"] = types.ModuleType("__main__")
        script.__file__ = path
        sys.argv = [path, *self._load.args]
        status: object = None
        try:
            exec(self.passing.compile(), vars(script))
        except SystemExit as stop:
            status = stop.code
        except Stop:
            pass
        except BaseException:
            if not self.served:
                raise
        if self.passing.refusal:
            raise Refusal(self.passing.refusal)
        if not self.found:
            self._start(_from_declarations(vars(script), status))
        elif not self.served and self.passing.listening() and (line := self.passing.more_ahead()):
            raise Refusal(f"it exited with {status!r} before the `run` call on line {line}")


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
        raise NoSuite(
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
        raise NoSuite(f"it names no model function. {_HOW_TO_NAME_A_MODEL}")
    constants = getattr(getattr(loaded.model, "__code__", None), "co_consts", ())
    if any(isinstance(text, str) and text.startswith("[stub model") for text in constants):
        raise NoSuite(f"its model is still the placeholder stub_model. {_HOW_TO_NAME_A_MODEL}")
