"""Runs one trial: the calling lane asks the app, and judges follow on other threads."""

from __future__ import annotations

import contextlib
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from multivon_eval import EvalCase

from . import protocol
from .calls import TIMED, Caller, Output, Result, error_text
from .cases import unpack_case
from .channel import Channel
from .evaluators import is_built_in, is_judge
from .loading import LoadedSuite
from .paths import Tree
from .personal_data import cleared, pii_evaluators
from .replay import Replayer
from .request_lines import request_lines
from .step import Step
from .watch import Watch

# Far above what the command keeps, so that it can mask a secret before it cuts the text.
_LONGEST_REASON = 64_000
_MOST_CALLS_SHOWN = 12
_NO_KEY = re.compile("JudgeUnavailable: .*api_key|No model call was sent", re.IGNORECASE)


class TrialMaker:
    """Carries out RunTrial messages, from as many lanes as the suite has workers."""

    def __init__(
        self,
        channel: Channel,
        watch: Watch,
        tree: Tree,
        replayer: Replayer,
        loaded: LoadedSuite,
        load: protocol.Load,
        described: protocol.Described,
    ) -> None:
        self._channel, self._watch, self._tree, self._loaded = channel, watch, tree, loaded
        lanes = described.lanes
        self._caller = Caller(loaded)
        self._evaluators = evaluators = loaded.suite.evaluators
        self._quick = [is_built_in(ev) and not is_judge(ev) for ev in evaluators]
        self._replayer = replayer
        replayer.in_real_time = any(isinstance(ev, TIMED) for ev in evaluators)
        self._pii = pii_evaluators(evaluators)
        # These call the app, or run its code, and the app has only so many callers at a time.
        self._in_lane = {
            index
            for index, data in enumerate(described.evaluators)
            if data["calls_app"]
            or (lanes == 1 and any(p.startswith("use of") for p in data["shared"]))
        }
        self._at_once = load.evaluator_concurrency  # in one trial
        # The suite's own bounds them over all trials, as in the engine.
        overall = None if self._at_once else loaded.evaluator_concurrency
        self._turn = threading.Semaphore(overall) if overall else contextlib.nullcontext()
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
        step = Step("model", order.trial, draw=order.draw)
        cpu_before = time.thread_time()
        output = self._output(order, step)
        worked = bool(step.attempts) or step.reached_out or step.drew
        cpu_seconds = time.thread_time() - cpu_before
        if not output.error:
            self._replayer.note_answered(step)
        self._report_unobserved(step)
        wanted = [] if output.error else order.evaluators
        slow = [index for index in wanted if not self._quick[index]]
        grades = [self._grade(index, output, order) for index in wanted if self._quick[index]]
        self._send(
            protocol.Answered(
                order.trial,
                output.as_data(),
                grades,
                self._error_of(output),
                output.crashed,
                output.unfit,
                output.tools,
                step.requests,
                step.usd,
                step.input_tokens,
                step.output_tokens,
                output.kind,
                step.asked,
                worked,
                cpu_seconds,
                output.handled,
                output.late,
                "" if output.error else step.refused_model,
                [request_lines(attempt.call) for attempt in step.attempts[:_MOST_CALLS_SHOWN]],
            )
        )
        if judged:
            self._grade_slowly(
                slow,
                lambda n: self._send(protocol.Graded(order.trial, self._grade(n, output, order))),
            )

    def _error_of(self, output: Output) -> str:
        text = cleared(output.error[:_LONGEST_REASON], output.case, self._pii, output.crashed)
        return self._tree.with_own_frames(text, output.frames)

    def _output(self, order: protocol.RunTrial, step: Step) -> Output:
        position, recorded = order.case, self._loaded.recorded
        try:
            own = isinstance(position, int)
            case = (
                self._loaded.cases[int(position)] if own else unpack_case(str(position), self._tree)
            )
            if order.output:
                return Output.from_data(case, order.output)
        except Exception as error:  # it holds an object of a class that only the other side has
            return Output(EvalCase(""), error=error_text(error), unfit=True)
        if recorded is None:
            return self._caller.answer(case, step)
        if isinstance(position, int):
            return Output(case, *recorded[position])
        return Output(case, error="The suite brings no output for this case", unfit=True)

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
        here = [index for index in indexes if index in self._in_lane] or custom[:1]
        pooled = {n: self._pool.submit(task, n) for n in indexes if n not in here}
        for index in here:
            task(index)
        wait([pooled[index] for index in custom if index in pooled])

    def _grade(self, index: int, output: Output, order: protocol.RunTrial) -> protocol.GradeData:
        step = Step("judge", order.trial, order.fresh, index, order.draw)
        if index in self.unprepared:
            result = Result("E", self.unprepared[index], outage=True)
        else:
            with self._turn:
                result = self._caller.grade(self._evaluators[index], output, step)
        self._report_unobserved(step)
        if result.outcome == "E" and not step.requests and _NO_KEY.match(result.reason):
            self._channel.send(protocol.Keyless(result.reason.partition("\n")[0]))
        if result.outcome == "E" and step.shared_keys:
            self._channel.send(protocol.Forget(step.shared_keys))
        reason = result.reason[:_LONGEST_REASON]
        if result.outcome == "E":
            reason = cleared(reason, output.case, self._pii, ask_judges=False)
            reason = self._tree.with_own_frames(reason, result.frames)
        return index, result.outcome, result.score, reason, result.outage, step.usd

    def _report_unobserved(self, step: Step) -> None:
        if step.unobserved:
            self._channel.send(protocol.Unobserved(step.trial, step.role))
