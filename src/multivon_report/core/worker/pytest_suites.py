"""Suites inside tests, reached through the project's own pytest."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from typing import Any

from . import protocol
from .loading import Loader, NoSuite
from .passing import NoResult, Refusal, Stop
from .run_calls import Function

_OPTIONS = ["-s", "-q", "--assert=plain", "--maxfail=0", "-m", "", "-p", "no:cacheprovider"]
_OPTIONS += ["--junitxml="]
# A project's own options for these plugins would run the tests elsewhere, cut them short or write.
_PLUGIN_OPTIONS = {"xdist": "-n0", "pytest_timeout": "--timeout=0", "pytest_cov": "--no-cov"}


def holds_tests(loader: Loader) -> bool:
    """A file that runs or declares a suite by itself is a script, whatever else it holds."""
    source = loader.passing.source
    tests = (d for d in source.definitions if isinstance(d, Function) and d.name.startswith("test"))
    in_tests = any(not isinstance(source.parent[test], Function) for test in tests)
    declared = {d.name for d in source.definitions} & {"build_suite", "model_fn"}
    guarded = any(
        isinstance(n, ast.If)
        and "__main__" in ast.unparse(n.test)
        and "pytest" not in ast.unparse(n)
        for n in source.tree.body
    )
    return in_tests and not (
        declared or guarded or loader.passing.finder.calls(source.tree.body, source, {})
    )


def run_tests(loader: Loader, load: protocol.Load) -> list[str]:
    """Only the tests that may run a suite. Returns those of them that pytest skipped, and why."""
    if not find_spec("pytest"):
        raise Refusal(f"it holds tests, and {sys.executable} has no pytest. Install it there")
    import pytest

    get_code, skipped, errors = SourceFileLoader.get_code, [], []

    def get_code_with_hooks(files: SourceFileLoader, name: str) -> Any:
        ours = os.path.realpath(files.path) == os.path.realpath(load.suite)
        return loader.passing.compile() if ours else get_code(files, name)

    def name_of(item: Any) -> str:
        return str(item.nodeid.partition("::")[2])

    class Plugin:
        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            named = [i for i in items if load.call and name_of(i) == load.call["test"]]
            items[:] = named if load.call else _suite_tests(items, loader)

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_setup(self, item: Any) -> None:
            loader.test = name_of(item)
            loader.passing.start_afresh()

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_teardown(self) -> None:
            loader.passing.finish()

        def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
            error = call.excinfo and call.excinfo.value
            if isinstance(error, pytest.skip.Exception):
                skipped.append(f"{name_of(item)}: {error.msg}")
            elif error and call.when != "teardown" and not isinstance(error, (Stop, NoResult)):
                errors.append(error)

        def pytest_exception_interact(self, call: Any) -> None:
            if call.when == "collect":
                errors.append(call.excinfo.value.__cause__ or call.excinfo.value)

    SourceFileLoader.get_code = get_code_with_hooks  # type: ignore[assignment,method-assign]
    options = [
        *_OPTIONS,
        *(option for plugin, option in _PLUGIN_OPTIONS.items() if find_spec(plugin)),
    ]
    status = pytest.main([load.suite, *options, *load.args], [Plugin()])
    if loader.served:
        return []
    if loader.passing.refusal or errors:
        raise Refusal(loader.passing.refusal) if loader.passing.refusal else errors[0]
    if status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR):
        raise Refusal(
            f"pytest could not start. Run it on {os.path.basename(load.suite)} to see why"
        )
    if not loader.found:
        raise (Refusal if skipped else NoSuite)(
            f"pytest skipped {skipped[0]}"
            if skipped
            else "none of its tests calls suite.run(your_function)"
        )
    return skipped


def _suite_tests(items: list[Any], loader: Loader) -> list[Any]:
    """Of the tests that only look at one fixture's results, the first will do."""
    runs_a_suite, chosen, seen = loader.passing.finder.runs_a_suite, [], set()
    for item in items:
        fixtures = [fixture for fixture in _fixtures(item) if runs_a_suite(fixture.func)]
        needs = {name for fixture in fixtures for name in (fixture.argname, *_needs(fixture, item))}
        values = getattr(getattr(item, "callspec", None), "params", {})
        use = (
            *map(id, fixtures),
            *((name, id(values[name])) for name in sorted(needs & values.keys())),
        )
        if runs_a_suite(getattr(item, "function", None)) or (fixtures and use not in seen):
            chosen.append(item)
            seen.add(use)
    return chosen


def _fixtures(item: Any) -> list[Any]:
    found = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    return [definitions[-1] for definitions in found.values()]


def _needs(fixture: Any, item: Any) -> Iterator[str]:
    for other in _fixtures(item):
        if other.argname in fixture.argnames and other is not fixture:
            yield from (other.argname, *_needs(other, item))
