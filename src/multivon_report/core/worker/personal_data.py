"""Holds the text of exceptions to the suite's PII evaluators, like any output."""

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


def cleared(error: str, case: Any, checks: Sequence[Any], ask_judges: bool = True) -> str:
    """The error, or only its type if it does not pass. An outage's is not worth a judge's fee."""
    for check in checks if error else ():
        try:
            if ask_judges or not is_judge(check):
                result = check.evaluate(case, error)
                if not (result.passed or (result.metadata or {}).get("skipped")):
                    return _withheld(error)
        except Exception:
            return _withheld(error)
    return error


def cleared_without_a_suite(error: str) -> str:
    """For a suite that does not load, and so has no evaluators of its own."""
    return cleared(error, EvalCase(""), [PIIEvaluator()])


def _withheld(error: str) -> str:
    kind, colon, _ = error.partition(":")
    return f"{kind}: {WITHHELD}" if colon else WITHHELD
