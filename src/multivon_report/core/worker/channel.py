"""JSON lines to and from the command, on what were standard input and output."""

from __future__ import annotations

import itertools
import json
import os
import queue
import signal
import threading
from concurrent.futures import Future
from typing import Any

Message = dict[str, Any]


class Channel:
    def __init__(self) -> None:
        self._in = os.fdopen(os.dup(0), "rb")
        self._out = os.fdopen(os.dup(1), "wb")
        # From here on, nothing that the suite prints or reads can touch the conversation.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._writing = threading.Lock()
        self._ids = itertools.count()
        self._awaited: dict[int, Future[Message]] = {}
        self.requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.halted = threading.Event()  # start no more trials of the current request
        self._pid = os.getpid()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def usable(self) -> bool:
        """Not in a forked child, where nobody listens for the answers."""
        return os.getpid() == self._pid

    def send(self, kind: str, **fields: Any) -> None:
        # The leading newline parts it from whatever was printed before we took the stream.
        line = b"\n" + json.dumps({"kind": kind, **fields}).encode() + b"\n"
        with self._writing:
            self._out.write(line)
            self._out.flush()

    def ask(self, kind: str, **fields: Any) -> Future[Message]:
        question = next(self._ids)
        answer = self._awaited[question] = Future()
        answer.set_running_or_notify_cancel()
        self.send(kind, id=question, **fields)
        return answer

    def _listen(self) -> None:
        for line in self._in:
            message = json.loads(line)
            if message["kind"] == "answer":
                self._awaited.pop(message["id"]).set_result(message)
            elif message["kind"] == "halt":
                self.halted.set()
            else:
                self.halted.clear()
                self.requests.put(message)
        # The command is gone, perhaps by SIGKILL. Stop spending, and take our children along.
        os.killpg(0, signal.SIGKILL)
