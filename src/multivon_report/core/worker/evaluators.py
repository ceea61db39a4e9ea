"""What defines an evaluator, in parts that can be compared one by one."""

from __future__ import annotations

import dataclasses
import inspect
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import multivon_eval
from multivon_eval.lockfile import fingerprint_evaluator

from . import engine_private
from .fingerprint import Encoder, digest, without_local_names
from .paths import Tree
from .protocol import EvaluatorData

_CREDENTIAL_WORDS = ("api_key", "secret", "password", "credential")


def is_built_in(evaluator: Any) -> bool:
    return type(evaluator).__module__.startswith("multivon_eval.")


def is_judge(evaluator: Any) -> bool:
    return bool(getattr(evaluator, "uses_llm_judge", False))


def describe_evaluators(evaluators: list[Any], model: Any, tree: Tree) -> list[EvaluatorData]:
    app = Encoder(tree)
    app.encode(model)
    return [_describe(ev, model, frozenset(app.reached), tree) for ev in evaluators]


def _describe(evaluator: Any, model: Any, app_globals: frozenset[int], tree: Tree) -> EvaluatorData:
    settings = {
        f"setting {name.lstrip('_')}": value
        for name, value in vars(evaluator).items()
        if name not in {"name", "threshold", *engine_private.WIRING_ATTRIBUTES}
        and not any(word in name.lower() for word in _CREDENTIAL_WORDS)
    }
    parts = _Parts(model, app_globals, tree)
    parts.add("kind", [k.__name__ for k in type(evaluator).__mro__ if not parts.our_class(k)][:1])
    for members in parts.members(type(evaluator)):
        for name in sorted(members.keys() - {"name", "threshold", "__init__"}):
            parts.add(f"code of {name}", members[name])
    for name, value in settings.items():
        parts.add(name, value)
    for members in parts.members(type(evaluator)):
        # What __init__ does shows in the settings, among them a threshold that may rise.
        parts.add("code of __init__", members.get("__init__"), shared=True)
    whole = {"code": type(evaluator), **settings}
    leave_out = app_globals | {id(model)}
    return {
        "pii": isinstance(evaluator, multivon_eval.PIIEvaluator),
        "lock": _lock_entry(evaluator),
        "fingerprint": {
            k: digest(Encoder(tree, leave_out).encode(v))[:16] for k, v in whole.items()
        },
        "parts": parts.digests(shared=False) | {"outline": digest(parts.outline())[:16]},
        "shared": parts.digests(shared=True),
        "custom": parts.found_code or not is_built_in(evaluator),
        "calls_app": parts.found_model or engine_private.samples_a_model(evaluator),
    }


class _Parts(Encoder):
    """Encodes each global apart, so that one that differs on every load hides no other's edit."""

    def __init__(self, model: Any, app_globals: frozenset[int], tree: Tree) -> None:
        super().__init__(tree, frozenset({id(model)}))
        self._model, self._app_globals = model, app_globals
        self._encoded: dict[tuple[bool, str], list[Any]] = defaultdict(list)
        self._waiting: list[tuple[bool, str, Any]] = []
        self._in_shared_part = False
        self.found_code = self.found_model = False

    def add(self, name: str, value: Any, shared: bool = False) -> None:
        self._waiting.append((shared, name, value))
        while self._waiting:
            self._in_shared_part, name, value = self._waiting.pop(0)
            self._encoded[self._in_shared_part, name].append(self.encode(value))

    def encode(self, value: Any, depth: int = 0) -> Any:
        self.found_model |= value is self._model and value is not None
        return super().encode(value, depth)

    def _is_a_library(self, value: Any) -> bool:
        return inspect.ismodule(value) and not self._tree.relative(
            getattr(value, "__file__", None) or os.sep
        )

    def _follows(self, name: str, value: Any) -> bool:
        if name == "__class__":  # of super(), and already covered
            return False
        if (identity := hash((name, id(value)))) not in self.reached and not name.startswith("__"):
            self.reached.add(identity)
            both_use = identity in self._app_globals and not self._is_a_library(value)
            shared = self._in_shared_part or both_use
            self._waiting.append((shared, f"use of {name}", value))
        return False

    def _function_parts(self, function: Any) -> Any:
        self.found_code = True
        for module, syntax in self.late_imports(function):
            self._waiting.append((True, f"import of {module}", syntax))
        return super()._function_parts(function)

    def _written_as(self, code: Any) -> Iterator[Any]:
        return map(without_local_names, super()._written_as(code))

    def digests(self, shared: bool) -> dict[str, str]:
        return {
            n: digest(v)[:16] for (is_shared, n), v in self._encoded.items() if is_shared == shared
        }

    def outline(self) -> list[str]:
        """A part that only one side has shows here. What the code uses shows in the code."""
        own = (name for shared, name in self._encoded if not shared)
        return sorted(name for name in own if name.startswith(("code", "setting")))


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
