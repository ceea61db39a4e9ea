"""Calls the model function and the evaluators as the engine does, without its bookkeeping."""

from __future__ import annotations

import asyncio
import dataclasses
import functools
import inspect
import threading
import time
import traceback
from collections.abc import Awaitable, Sequence
from typing import Any, NamedTuple

from multivon_eval import AgentStep, JudgeUnavailable, Latency, MaxLatency, ToolCall
from multivon_eval.evaluators.base import Evaluator

from . import engine_private, keys
from .loading import LoadedSuite
from .packing import pack, unpack
from .protocol import OutputData
from .step import Step

TIMED = (Latency, MaxLatency)  # the evaluators that grade how long the app took


@dataclasses.dataclass
class Output:
    """What the app gave for one case."""

    case: Any  # with the trace of this run
    value: Any = ""
    latency_ms: float | None = None
    error: str = ""
    crashed: bool = False  # the app's own fault, unlike a provider's outage
    unfit: bool = False  # this side cannot take the case
    handled: bool = False  # as in the command's Failure
    late: bool = False
    frames: Sequence[traceback.FrameSummary] = ()  # of the app's exception

    @classmethod
    def from_data(cls, case: Any, data: OutputData) -> Output:
        trace, value = unpack(data["trace"]) if data["trace"] else (None, None)
        value = data["text"] if value is None else value
        return cls(dataclasses.replace(case, agent_trace=trace), value, data["latency_ms"])

    def as_data(self) -> OutputData:
        trace, value = self.case.agent_trace, self.value if self.kind else None
        packed = ""
        if trace is not None or value is not None:
            packed = pack((trace, value)) or pack((trace and list(map(_as_text, trace)), None))
        return {"text": str(self.value), "trace": packed, "latency_ms": self.latency_ms}

    @property
    def kind(self) -> str:
        """The type of a value that is no text."""
        return "" if isinstance(self.value, str) else type(self.value).__name__

    @property
    def tools(self) -> list[str]:
        calls = (c for step in self.case.agent_trace or () for c in getattr(step, "tool_calls", ()))
        return [str(getattr(call, "name", call)) for call in calls]


def _as_text(step: Any) -> Any:
    """For a trace that holds objects which cannot be packed."""
    calls = [
        ToolCall(call.name, {k: str(v) for k, v in call.arguments.items()}, str(call.result))
        for call in step.tool_calls
    ]
    return AgentStep(str(step.thought), calls, str(step.output))


class Result(NamedTuple):
    """What one evaluator made of an Output."""

    outcome: str
    reason: str = ""
    score: float = 0.0
    outage: bool = False
    frames: Sequence[traceback.FrameSummary] = ()  # of its exception


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


class Caller:
    """The only code that calls the app and the evaluators."""

    def __init__(self, loaded: LoadedSuite) -> None:
        self._loaded = loaded
        self._model = loaded.tracer.instrument(loaded.model) if loaded.tracer else loaded.model
        self._with_case = engine_private.case_aware_call(self._model, loaded.loop is not None)
        self._loop = loaded.loop or asyncio.new_event_loop()
        if loaded.loop is None:
            threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def answer(self, case: Any, step: Step) -> Output:
        output, tracer = Output(case), self._loaded.tracer
        step.input, step.missing_key = str(case.input), "".join(keys.failed_at_load[:1])
        try:
            if tracer:
                tracer.reset()
            started = time.perf_counter()
            with step:
                output.value = self._settle(
                    self._with_case(case) if self._with_case else self._model(case.input)
                )
            seconds = time.perf_counter() - started - step.queued_seconds + step.replayed_seconds
            output.latency_ms = seconds * 1000
            if tracer:  # a trace that came with the case says nothing of this run
                output.case = dataclasses.replace(case, agent_trace=tracer.get_trace() or None)
        except BaseException as error:
            output.error, output.crashed = error_text(error), True
            output.frames = traceback.extract_tb(error.__traceback__)
        if output.value is None:
            output.error, output.crashed = "It returned `None`, which is no text", True
        # Also when the app swallowed the error: its apology says nothing about its answers.
        if failure := step.failure():
            output.handled, output.late = not (output.error or failure.outage), failure.late
            output.error, output.crashed, output.frames = failure.text, not failure.outage, ()
        return output

    def grade(self, evaluator: Any, output: Output, step: Step) -> Result:
        evaluate = evaluator.evaluate
        if self._loaded.loop and _has_own_async(evaluator):
            evaluate = evaluator.aevaluate
        if isinstance(evaluator, TIMED):
            if output.latency_ms is None:
                return Result("S", "No latency was recorded")
            evaluate = functools.partial(evaluate, latency_ms=output.latency_ms)
        try:
            with step:
                result = _result(self._settle(evaluate(output.case, output.value)))
        except BaseException as error:
            about = f" (the output is a {output.kind}, not text)" if output.kind else ""
            unreachable = isinstance(error, JudgeUnavailable) and not step.requests
            frames = traceback.extract_tb(error.__traceback__)
            result = Result("E", error_text(error) + about, outage=unreachable, frames=frames)
        failure = step.failure()
        return Result("E", failure.text, outage=failure.outage) if failure else result

    def _settle(self, value: Any) -> Any:
        if not inspect.isawaitable(value):
            return value
        return asyncio.run_coroutine_threadsafe(_guarded(value), self._loop).result()


def _has_own_async(evaluator: Any) -> bool:
    return getattr(type(evaluator), "aevaluate", None) not in (None, Evaluator.aevaluate)


async def _guarded(pending: Awaitable[Any]) -> Any:
    try:
        return await pending
    except (SystemExit, KeyboardInterrupt) as error:  # these would stop the loop for everyone
        raise RuntimeError(error_text(error)) from error


def _result(result: Any) -> Result:
    metadata = result.metadata or {}
    if metadata.get("error_kind"):
        return Result("E", str(result.reason))
    outcome = "S" if metadata.get("skipped") else "P" if result.passed else "F"
    score = float(result.score)
    reason = "" if outcome == "P" else str(result.reason)
    return Result(outcome, reason, min(score, 1.0) if score > 0 else 0.0)
