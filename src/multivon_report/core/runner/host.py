"""What the runner needs of the machine. Tests stand in for it with scripted workers."""

from typing import NamedTuple, Protocol

from multivon_report.core.runner.checkout import Checkout
from multivon_report.core.worker import protocol


class Process(Protocol):
    def send(self, message: protocol.ToWorker) -> None:
        """Never blocks."""

    def printed(self) -> str:
        """The whole lines that it has printed outside any trial since the last call."""

    def kill(self) -> None:
        """Nothing more is heard from it afterwards."""


class Exited(NamedTuple):
    how: str  # "exited with 9"
    last_words: str = ""
    status: int | None = None


Event = protocol.FromWorker | Exited


class Host(Protocol):
    def start(self, checkout: Checkout) -> Process: ...

    def receive(self, seconds: float) -> list[tuple[Process, Event]]:
        """What the workers have said, after waiting at most this long for any of it."""

    def now(self) -> float: ...
