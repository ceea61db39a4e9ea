"""Calls the model function and the evaluators as the engine does, without its bookkeeping."""

from __future__ import annotations

import asyncio
import dataclasses
import functools
import inspect
import threading
import time
from collections.abc import Awaitable
from typing import Any

from multivon_eval import Latency, MaxLatency
from multivon_eval.evaluators.base import Evaluator

from . import engine_private
from .channel import Message
from .loading import Plan
from .step import Step


@dataclasses.dataclass
class Answer:
    case: Any  # with the trace of this run
    output: Any = ""
    latency_ms: float | None = None
    error: str = ""
    crashed: bool = False  # the app's own fault, unlike a provider's outage


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def error_grade(reason: str) -> Message:
    return {"verdict": "E", "score": 0.0, "reason": reason}


class Caller:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._model = plan.tracer.instrument(plan.model) if plan.tracer else plan.model
        self._with_case = engine_private.case_aware_call(self._model, plan.loop is not None)
        self._loop = plan.loop or asyncio.new_event_loop()
        if plan.loop is None:
            threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def answer(self, index: int, step: Step) -> Answer:
        case, tracer = self._plan.cases[index], self._plan.tracer
        if self._plan.recorded is not None:
            return Answer(case, *self._plan.recorded[index])
        answer = Answer(case)
        try:
            if tracer:
                tracer.reset()
            started = time.perf_counter()
            with step.active():
                answer.output = self._settle(
                    self._with_case(case) if self._with_case else self._model(case.input)
                )
            answer.latency_ms = (time.perf_counter() - started - step.queued_seconds) * 1000
            if tracer and (trace := tracer.get_trace()):
                answer.case = dataclasses.replace(case, agent_trace=trace)
        except BaseException as error:
            answer.error, answer.crashed = error_text(error), True
        # Also when the app swallowed the outage: its apology says nothing about the change.
        if step.provider_failure:
            answer.error, answer.crashed = step.provider_failure, False
        return answer

    def grade(self, evaluator: Any, answer: Answer, step: Step) -> Message:
        evaluate = evaluator.evaluate
        own_async = getattr(type(evaluator), "aevaluate", None) not in (None, Evaluator.aevaluate)
        if self._plan.loop and own_async:
            evaluate = evaluator.aevaluate
        if isinstance(evaluator, (Latency, MaxLatency)):
            if answer.latency_ms is None:
                return {"verdict": "S", "score": 0.0, "reason": "No latency was recorded"}
            evaluate = functools.partial(evaluate, latency_ms=answer.latency_ms)
        try:
            with step.active():
                grade = _grade(self._settle(evaluate(answer.case, answer.output)))
        except BaseException as error:
            grade = error_grade(error_text(error))
        return error_grade(step.provider_failure) if step.provider_failure else grade

    def _settle(self, value: Any) -> Any:
        if not inspect.isawaitable(value):
            return value
        return asyncio.run_coroutine_threadsafe(_guarded(value), self._loop).result()


async def _guarded(pending: Awaitable[Any]) -> Any:
    try:
        return await pending
    except (SystemExit, KeyboardInterrupt) as error:  # these would stop the loop for everyone
        raise RuntimeError(error_text(error)) from error


def _grade(result: Any) -> Message:
    metadata = result.metadata or {}
    if metadata.get("error_kind"):
        return error_grade(str(result.reason))
    verdict = "S" if metadata.get("skipped") else "P" if result.passed else "F"
    score = float(result.score)
    return {
        "verdict": verdict,
        "score": min(score, 1.0) if score > 0 else 0.0,
        "reason": "" if verdict == "P" else str(result.reason),
    }
