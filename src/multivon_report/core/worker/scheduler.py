"""Runs one request's trials: `workers` lanes call the model, and judges follow behind them."""

from __future__ import annotations

import collections
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from .calls import Answer, Caller, error_grade
from .channel import Channel, Message
from .step import Step

# Far above what the command keeps, so that it can mask a secret before it cuts the text.
_LONGEST_OUTPUT = 64_000
_NO_KEY = re.compile("JudgeUnavailable: .*api_key", re.IGNORECASE)


def is_built_in(evaluator: Any) -> bool:
    return type(evaluator).__module__.startswith("multivon_eval.")


def is_judge(evaluator: Any) -> bool:
    return bool(getattr(evaluator, "uses_llm_judge", False))


def _tools(case: Any) -> list[str]:
    steps = case.agent_trace or ()
    return [str(getattr(c, "name", c)) for step in steps for c in getattr(step, "tool_calls", ())]


class Scheduler:
    def __init__(
        self,
        channel: Channel,
        caller: Caller,
        evaluators: list[Any],
        workers: int,
        evaluator_concurrency: int | None,
        max_requests: int,
    ) -> None:
        self._channel = channel
        self._caller = caller
        self._evaluators = evaluators
        self._workers = workers
        self._at_once = evaluator_concurrency or len(evaluators)
        # Enough to keep every request slot busy while some trials wait on shared replies.
        self._depth = workers + 2 * max_requests
        self._room = threading.Semaphore(self._depth)
        self._pool = ThreadPoolExecutor(self._depth * max(1, len(evaluators)))

    def run(self, request: Message, unprepared: dict[int, str]) -> None:
        trials = collections.deque(request["trials"])

        def lane() -> None:
            while True:
                self._room.acquire()
                try:
                    if self._channel.halted.is_set():
                        trials.clear()
                    trial = trials.popleft()
                except IndexError:
                    self._room.release()
                    return
                self._trial(trial, request["fresh"], unprepared)
                if request["alone"]:
                    self._drain()

        extra = 0 if request["alone"] else self._workers - 1
        lanes = [threading.Thread(target=lane, daemon=True) for _ in range(extra)]
        for thread in lanes:
            thread.start()
        lane()  # with one worker the model stays on the script's thread, as under the engine
        for thread in lanes:
            thread.join()
        self._drain()

    def _drain(self) -> None:
        for _ in range(self._depth):
            self._room.acquire()
        self._room.release(self._depth)

    def _trial(self, trial: Message, fresh: bool, unprepared: dict[int, str]) -> None:
        number = trial["number"]
        self._channel.send("started", trial=number)
        step = Step("model", number)
        answer = self._caller.answer(trial["case"], step)
        self._report_unobserved(step)
        wanted = [] if answer.error else trial["evaluators"]
        grades = {n: error_grade(unprepared[n]) for n in wanted if n in unprepared}
        slow = []
        for index in wanted:
            evaluator = self._evaluators[index]
            if index in grades:
                continue
            if is_built_in(evaluator) and not is_judge(evaluator):
                grades[index] = self._grade(index, answer, number, fresh)
            else:
                slow.append(index)
        self._channel.send(
            "answered",
            trial=number,
            output=str(answer.output)[:_LONGEST_OUTPUT],
            latency_ms=answer.latency_ms,
            error=answer.error[:_LONGEST_OUTPUT],
            crashed=answer.crashed,
            cost=None if step.unobserved else step.cost,
            tools=_tools(answer.case),
            grades=grades,
        )
        self._grade_slowly(slow, lambda index: self._send_grade(index, answer, number, fresh))

    def _grade_slowly(self, indexes: list[int], grade: Callable[[int], None]) -> None:
        """Returns once the custom evaluators are done, since they may read the app's state."""
        turns = threading.Semaphore(self._at_once)
        unfinished = set(indexes)
        counting = threading.Lock()

        def task(index: int) -> None:
            with turns:
                grade(index)
            with counting:
                unfinished.remove(index)
                if not unfinished:
                    self._room.release()

        if not indexes:
            self._room.release()
        custom = [index for index in indexes if not is_judge(self._evaluators[index])]
        pooled: dict[int, Future[None]] = {
            index: self._pool.submit(task, index) for index in indexes if index not in custom[:1]
        }
        if custom:
            task(custom[0])
            wait([pooled[index] for index in custom[1:]])

    def _send_grade(self, index: int, answer: Answer, trial: int, fresh: bool) -> None:
        self._channel.send(
            "graded", trial=trial, grades={index: self._grade(index, answer, trial, fresh)}
        )

    def _grade(self, index: int, answer: Answer, trial: int, fresh: bool) -> Message:
        step = Step("judge", trial, fresh)
        grade = self._caller.grade(self._evaluators[index], answer, step)
        self._report_unobserved(step)
        if grade["verdict"] == "E" and not step.requests and _NO_KEY.match(grade["reason"]):
            self._channel.send("keyless", failure=grade["reason"].partition("\n")[0])
        if grade["verdict"] == "E" and step.shared_keys:
            self._channel.send("forget", keys=step.shared_keys)
        grade["reason"] = grade["reason"][:_LONGEST_OUTPUT]
        return {**grade, "cost": None if step.unobserved else step.cost}

    def _report_unobserved(self, step: Step) -> None:
        if step.unobserved:
            self._channel.send("unobserved", role=step.role)
