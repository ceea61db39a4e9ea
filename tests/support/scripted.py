"""Workers that follow a script, on a clock that only the runner's waiting moves."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from multivon_report.core.runner.checkout import Checkout
from multivon_report.core.runner.host import Exited
from multivon_report.core.worker import protocol


class Act(NamedTuple):
    """What the app does when it is asked."""

    output: str = "good"
    seconds: float = 0.0
    error: str = ""
    crashed: bool = True
    dies: bool = False


def passes_if_good(output):
    return "P" if output == "good" else "F"


class Script(NamedTuple):
    """One side's suite file."""

    cases: list[str]
    app: Callable[[str], Act] = lambda case: Act()
    evaluators: tuple = (("quality", passes_if_good),)
    lanes: int = 2
    recorded: bool = False
    load_seconds: float = 0.0
    runs: int | None = None


def checkout(name):
    root = Path("/", name)
    return Checkout(root, "", "python", root / "eval.py", root, root)


class ScriptedHost:
    def __init__(self, **scripts):
        """Scripts by the name of their checkout."""
        self.scripts, self.workers, self.asked = scripts, [], []
        self.most_alive = 0
        self._time, self._events, self._order = 0.0, [], itertools.count()

    def now(self):
        return self._time

    def start(self, checkout):
        self.workers.append(ScriptedWorker(self, checkout.root.name))
        self.most_alive = max(self.most_alive, sum(worker.alive for worker in self.workers))
        return self.workers[-1]

    def later(self, seconds, worker, action):
        heapq.heappush(self._events, (self._time + seconds, next(self._order), worker, action))

    def receive(self, seconds):
        assert self._time < 100_000, "the runner waits for nothing"
        soonest = self._events[0][0] if self._events else float("inf")
        self._time = min(soonest, self._time + seconds)
        said = []
        while self._events and self._events[0][0] <= self._time:
            *_, worker, action = heapq.heappop(self._events)
            if worker.alive:
                said += [(worker, message) for message in action()]
        return said


class ScriptedWorker:
    def __init__(self, host, name):
        self.host, self.name, self.script = host, name, host.scripts[name]
        self.alive = True
        self._orders, self._busy = deque(), 0

    def kill(self):
        self.alive = False

    def send(self, message):
        def say(*messages, after=0.0):
            self.host.later(after, self, lambda: messages)

        match message:
            case protocol.Load():
                say(self._described(), after=self.script.load_seconds)
            case protocol.Prepare():
                say(protocol.Prepared(message.questions))
            case protocol.RunTrial():
                self._orders.append(message)
                self.host.later(0, self, self._start)
            case protocol.Scan():
                say(protocol.Scanned(text="scanned"))
            case protocol.Quit():
                say(protocol.Finished())

    def _described(self):
        script = self.script
        cases = [
            dict.fromkeys(("digest", "question", "content", "task", "packed", "input"), case)
            | {"id": "", "expected": "", "tags": [], "tools": []}
            for case in script.cases
        ]
        evaluators = [
            {
                "pii": "pii" in name,
                "lock": {"name": name, "class_path": "Scripted", "threshold": 0.5},
                "fingerprint": {},
                "parts": {"code": grade.__name__},
                "shared": {},
                "custom": False,
                "calls_app": False,
            }
            for name, grade in script.evaluators
        ]
        return protocol.Described(
            "scripted",
            "",
            cases,
            None,
            evaluators,
            script.runs,
            script.lanes,
            script.recorded,
            traced=False,
        )

    def _start(self):
        if not self._orders or self._busy == self.script.lanes:
            return []
        order = self._orders.popleft()
        self._busy += 1
        if order.output:
            act = Act(order.output["text"])
        else:
            case = order.case if isinstance(order.case, str) else self.script.cases[order.case]
            self.host.asked.append((self.name, case))
            act = self.script.app(case)
        self.host.later(act.seconds, self, lambda: self._answer(order, act))
        return [protocol.Started(order.trial)]

    def _answer(self, order, act):
        if act.dies:
            self.alive = False
            return [Exited("exited with 9")]
        self._busy -= 1
        grades = [self._grade(index, act.output) for index in order.evaluators if not act.error]
        output = {"text": act.output, "trace": "", "latency_ms": 1000 * act.seconds}
        answered = protocol.Answered(order.trial, output, grades, act.error, act.crashed)
        return [answered, *self._start()]

    def _grade(self, index, output):
        outcome = self.script.evaluators[index][1](output)
        reason = "" if outcome == "P" else "why"
        score = float(outcome == "P")
        return index, outcome, score, reason, False, 0
