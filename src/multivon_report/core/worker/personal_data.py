"""Holds exceptions and requests to the suite's PII evaluators, like any output."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from multivon_eval import EvalCase, PIIEvaluator

from .evaluators import is_judge
from .protocol import WITHHELD


def pii_evaluators(evaluators: Sequence[Any]) -> list[Any]:
    return [
        evaluator
        for evaluator in evaluators
        if isinstance(evaluator, PIIEvaluator)
        or "pii" in f"{getattr(evaluator, 'name', '')} {type(evaluator).__name__}".lower()
    ]


def _passes(text: str, case: Any, checks: Sequence[Any], ask_judges: bool) -> bool:
    try:
        results = (c.evaluate(case, text) for c in checks if ask_judges or not is_judge(c))
        return all(result.passed or (result.metadata or {}).get("skipped") for result in results)
    except Exception:
        return False


def cleared(error: str, case: Any, checks: Sequence[Any], ask_judges: bool = True) -> str:
    """The error, or only its type if it does not pass. An outage's is not worth a judge's fee."""
    return error if not error or _passes(error, case, checks, ask_judges) else _withheld(error)


def cleared_lines(lines: Sequence[str], evaluators: Sequence[Any]) -> list[bool]:
    """Which may be shown. The engine's own check applies too, since the suite may have none."""
    case, checks = EvalCase(""), [PIIEvaluator(), *pii_evaluators(evaluators)]
    alone = [_passes(line, case, checks, ask_judges=False) for line in lines]
    rest = "\n".join(line for line, passed in zip(lines, alone, strict=True) if passed)
    return alone if _passes(rest, case, checks, ask_judges=True) else [False] * len(lines)


def cleared_without_a_suite(error: str) -> str:
    """For a suite that does not load, and so has no evaluators of its own."""
    return cleared(error, EvalCase(""), [PIIEvaluator()])


def _withheld(error: str) -> str:
    kind, colon, _ = error.partition(":")
    return f"{kind}: {WITHHELD}" if colon else WITHHELD
