"""Makes the Python programs that a suite starts import their own side's code."""

from __future__ import annotations

import functools
import json
import os
from typing import Any

from .paths import METER_VARIABLE, TREE_VARIABLE, Tree

_STARTUP = os.path.join(os.path.dirname(os.path.realpath(__file__)), "startup")


def pass_on(tree: Tree) -> None:
    """Called in the worker."""
    import subprocess

    def with_side(env: Any) -> dict[str, str]:
        path = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
        python_path = os.pathsep.join(dict.fromkeys([_STARTUP, *path]))
        return {**env, TREE_VARIABLE: json.dumps(tree.arguments), "PYTHONPATH": python_path}

    os.environ.update(with_side(os.environ))
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_on_our_side(*args: Any, **options: Any) -> None:
        # Clients of tool servers, for one, give their child only a few variables.
        if options.get("env") is not None:
            options["env"] = with_side(options["env"])
        start(*args, **options)

    subprocess.Popen.__init__ = start_on_our_side  # type: ignore[method-assign]


def join() -> None:
    """Called in the child, by startup/sitecustomize.py."""
    Tree(*json.loads(os.environ[TREE_VARIABLE])).take_over_imports()
    if address := os.environ.get(METER_VARIABLE):
        from .commands import meter_through

        meter_through(address)
