"""The conversation with one worker, from its start to its end."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from multivon_report.core.execution.launch import Launch
from multivon_report.core.execution.process import Message, WorkerDied
from multivon_report.core.masking import learn_environment, learn_secrets
from multivon_report.core.traffic.broker import BROKER_MESSAGES, Broker

_TICK_SECONDS = 0.05
_SHORTEST_LOAD_SECONDS = 60
_QUIT_SECONDS = 5


class SuiteFailed(Exception):
    """The side cannot run at all, and starting it again would not help."""


class Connection:
    def __init__(self, side: str, launch: Launch, broker: Broker) -> None:
        self._side, self._launch, self._broker = side, launch, broker
        self.worker = launch.start()
        self.patience = max(launch.settings.timeout, _SHORTEST_LOAD_SECONDS)

    def messages(self) -> Iterator[Message]:
        """Serves the broker on the way, and puts in a `tick` several times a second."""
        last_tick = time.monotonic()
        while True:
            for message in self.worker.receive(_TICK_SECONDS):
                if "env" in message:
                    learn_environment(message["env"])
                if message["kind"] in BROKER_MESSAGES:
                    self._broker.handle(self._side, message, self.worker.send)
                elif message["kind"] == "secrets":
                    learn_secrets(message["values"])
                elif message["kind"] == "failed":
                    raise SuiteFailed(message["error"])
                else:
                    self._check_isolation(message.get("usage"))
                    yield message
            if (seconds := time.monotonic() - last_tick) >= _TICK_SECONDS:
                last_tick += seconds
                waiting = self._broker.waiting_trials(self._side)
                yield {"kind": "tick", "seconds": seconds, "waiting": waiting}

    def wait_for(self, kind: str, seconds: float | None = None) -> Message:
        left = seconds or self.patience
        try:
            for message in self.messages():
                if message["kind"] == kind:
                    return message
                if message["kind"] == "tick" and not message["waiting"]:
                    left -= message["seconds"]
                if left < 0:
                    break
        except WorkerDied as death:
            raise SuiteFailed(f"its process {death}: {self.worker.last_words()}") from death
        raise SuiteFailed(f"it was silent for {self.patience:g} seconds. Raise --timeout")

    def ask(self, kind: str, **fields: Any) -> Message:
        self.worker.send(kind, **fields)
        return self.wait_for("done")

    def close(self, gently: bool) -> None:
        try:
            if gently:  # lets the script's own clean-up run
                self.worker.send("quit")
                with contextlib.suppress(SuiteFailed):
                    self.wait_for("finished", _QUIT_SECONDS)
        finally:
            self.worker.close()
            self._broker.drop(self._side)

    def _check_isolation(self, usage: Message | None) -> None:
        if usage is None:
            return
        if usage["installed_copies"]:
            raise SuiteFailed(
                f"it imported an installed copy of the project, {usage['installed_copies'][0]}, "
                "which is the same for both sides. Install the project with pip install -e"
            )
        changed_files = [name for name in usage["head_files"] if name in self._launch.changed]
        if borrowed := [*usage["head_modules"], *changed_files]:
            raise SuiteFailed(
                f"it loaded {borrowed[0]} from the head's checkout. Find files relative to "
                "__file__ or to the working directory"
            )
