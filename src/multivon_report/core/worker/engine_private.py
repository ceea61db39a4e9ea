"""Every use of a name that the engine does not promise to keep.

tests/test_engine_contract.py holds the engine to each of them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from multivon_eval import adapters, judge, lockfile
from multivon_eval.evaluators import llm_judge

# Attributes that say how an evaluator was wired up or warmed up, not what it accepts.
WIRING_ATTRIBUTES = {"_judge_cfg", "_judge", "judge", "_model_fn", "_dependency_contract"}

JudgeCall = Callable[[str, Any], str]


def wrap_judge_calls(wrap: Callable[[JudgeCall], JudgeCall]) -> None:
    judge._make_judge_call_uncached = wrap(judge._make_judge_call_uncached)


def bypass_judge_cache() -> None:
    """It would make one side look free, keeps unusable replies, and would answer reruns."""
    judge._cache_get_safe = lambda prompt, config: (None, None)


def reuse_http_clients() -> None:
    """The engine builds a client for each call. An async one is tied to its loop, so stays so."""
    build = judge.sdk_http_client
    build_once = functools.cache(build)

    def sdk_http_client(sdk: Any, *, asynchronous: bool = False) -> Any:
        return build(sdk, asynchronous=True) if asynchronous else build_once(sdk)

    judge.sdk_http_client = adapters.sdk_http_client = sdk_http_client


def reads_as_yes_or_no(reply: str) -> bool:
    return llm_judge._parse_yes_no(reply) is not None


def judge_of(evaluator: Any) -> Any:
    return lockfile._resolved_judge(evaluator)


def cases_hash(cases: list[Any]) -> str | None:
    """As in a lock, without the scan of all installed packages that building one costs."""
    try:
        hashed: str | None = lockfile._cases_hash(cases)
    except (TypeError, ValueError):
        return None
    return hashed


def pin_questions(evaluator: Any, questions: list[str]) -> None:
    if isinstance(evaluator, llm_judge.CheckEvaluator) and evaluator._questions is None:
        evaluator._questions = [(question, True) for question in questions]


def case_aware_call(model: Any, asynchronous: bool) -> Callable[[Any], Any] | None:
    call = getattr(model, "_acall_with_case" if asynchronous else "_call_with_case", None)
    return call if callable(call) else None


def samples_a_model(evaluator: Any) -> bool:
    """As SelfConsistency(model_fn=...) does."""
    return getattr(evaluator, "_model_fn", None) is not None
