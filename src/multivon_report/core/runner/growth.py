"""How many processes a side is worth."""

import os

from attrs import define

from multivon_report.core.runner.description import Description
from multivon_report.core.worker import protocol

_SECONDS_TO_START = 2.0  # a process must have more work ahead of it than this


@define
class Workload:
    """What the app's answers so far say of the time that it needs."""

    answers: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    must_be_alone: bool = False  # it holds a port or pays to load, or a second process did not load

    def note(self, answered: protocol.Answered) -> None:
        self.answers += 1
        self.seconds += (answered.output["latency_ms"] or 0) / 1000
        self.cpu_seconds += answered.cpu_seconds

    def processes(self, suite: Description, waiting: int) -> int:
        """Threads serve an app that waits. One with a tracer, or that computes, needs processes."""
        if self.must_be_alone or suite.recorded or not self.answers:
            return 1
        if suite.traced:
            most, seconds = suite.workers, self.seconds
        else:
            most, seconds = min(suite.workers, (os.cpu_count() or 2) // 2), self.cpu_seconds
        return max(1, min(most, int(waiting * seconds / self.answers / _SECONDS_TO_START)))
