"""Runs one trial: the calling lane asks the app, and judges follow on other threads."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from . import protocol
from .calls import Caller, Output, Result
from .channel import Channel
from .loading import LoadedSuite
from .step import Step
from .watch import Watch

# Far above what the command keeps, so that it can mask a secret before it cuts the text.
_LONGEST_REASON = 64_000
_NO_KEY = re.compile("JudgeUnavailable: .*api_key", re.IGNORECASE)


def is_built_in(evaluator: Any) -> bool:
    return type(evaluator).__module__.startswith("multivon_eval.")


def is_judge(evaluator: Any) -> bool:
    return bool(getattr(evaluator, "uses_llm_judge", False))


class TrialMaker:
    """Carries out RunTrial messages, from as many lanes as the suite has workers."""

    def __init__(
        self, channel: Channel, watch: Watch, loaded: LoadedSuite, load: protocol.Load, lanes: int
    ) -> None:
        self._channel, self._watch, self._cases = channel, watch, loaded.cases
        self._caller = Caller(loaded)
        self._evaluators = evaluators = loaded.suite.evaluators
        self._quick = [is_built_in(ev) and not is_judge(ev) for ev in evaluators]
        self._at_once = load.evaluator_concurrency or loaded.evaluator_concurrency
        # Enough to keep every request slot busy while some trials wait on shared replies.
        depth = lanes + 2 * load.max_requests
        self._room = threading.Semaphore(depth)
        self._pool = ThreadPoolExecutor(depth * max(1, len(evaluators)))
        self.unprepared: dict[int, str] = {}  # why each evaluator that is not ready is not

    def run(self, order: protocol.RunTrial) -> None:
        """Returns when the app is free for the next trial. Judges may still be at work."""
        judged = not all(self._quick[index] for index in order.evaluators)
        if judged:
            self._room.acquire()
        self._channel.send(protocol.Started(order.trial))
        step = Step("model", order.trial)
        output = (
            Output.from_data(self._cases[order.case], order.output)
            if order.output
            else self._caller.answer(order.case, step)
        )
        self._report_unobserved(step)
        wanted = [] if output.error else order.evaluators
        slow = [index for index in wanted if not self._quick[index]]
        grades = [self._grade(index, output, order) for index in wanted if self._quick[index]]
        self._send(
            protocol.Answered(
                order.trial,
                output.as_data(),
                grades,
                output.error[:_LONGEST_REASON],
                output.crashed,
                output.tools,
                step.requests,
                step.usd,
                step.input_tokens,
                step.output_tokens,
            )
        )
        if judged:
            self._grade_slowly(
                slow,
                lambda n: self._send(protocol.Graded(order.trial, self._grade(n, output, order))),
            )

    def _send(self, message: protocol.Answered | protocol.Graded) -> None:
        if files := self._watch.news():  # first, since the message may end the job's last trial
            self._channel.send(files)
        self._channel.send(message)

    def _grade_slowly(self, indexes: list[int], grade: Callable[[int], None]) -> None:
        """Returns once the custom evaluators are done, since they may read the app's state."""
        if not indexes:
            self._room.release()
            return
        turns = threading.Semaphore(self._at_once or len(indexes))
        unfinished = set(indexes)
        counting = threading.Lock()

        def task(index: int) -> None:
            with turns:
                grade(index)
            with counting:
                unfinished.remove(index)
                if not unfinished:
                    self._room.release()

        custom = [index for index in indexes if not is_judge(self._evaluators[index])]
        pooled = {n: self._pool.submit(task, n) for n in indexes if n not in custom[:1]}
        if custom:
            task(custom[0])
            wait([pooled[index] for index in custom[1:]])

    def _grade(self, index: int, output: Output, order: protocol.RunTrial) -> protocol.GradeData:
        step = Step("judge", order.trial, order.fresh)
        if index in self.unprepared:
            result = Result("E", self.unprepared[index])
        else:
            result = self._caller.grade(self._evaluators[index], output, step)
        self._report_unobserved(step)
        if result.outcome == "E" and not step.requests and _NO_KEY.match(result.reason):
            self._channel.send(protocol.Keyless(result.reason.partition("\n")[0]))
        if result.outcome == "E" and step.shared_keys:
            self._channel.send(protocol.Forget(step.shared_keys))
        return index, result.outcome, result.score, result.reason[:_LONGEST_REASON], step.usd

    def _report_unobserved(self, step: Step) -> None:
        if step.unobserved:
            self._channel.send(protocol.Unobserved(step.trial, step.role))
