"""The worker's end of the conversation, on what were standard input and output."""

from __future__ import annotations

import itertools
import os
import queue
import signal
import threading
from concurrent.futures import Future
from typing import Any, BinaryIO, overload

from . import protocol


class Channel:
    """Sends messages from any thread. The command's arrive in `tasks`, or as answers."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._in, self._out = incoming, outgoing
        self._writing = threading.Lock()
        self._awaited: dict[int, Future[Any]] = {}
        self._pid = os.getpid()
        self.new_id = itertools.count(self._pid << 24).__next__  # unique, also when relayed
        self.tasks: queue.SimpleQueue[protocol.Task] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    @classmethod
    def on_standard_streams(cls) -> Channel:
        incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        # From here on, nothing that the suite prints or reads can touch the conversation.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        return cls(incoming, outgoing)

    @property
    def usable(self) -> bool:
        """Not in a forked child, where nobody listens for the answers."""
        return os.getpid() == self._pid

    def send(self, message: protocol.FromWorker) -> None:
        line = protocol.encode(message)
        with self._writing:
            self._out.write(line)
            self._out.flush()

    @overload
    def ask(self, question: protocol.Acquire) -> Future[protocol.Granted]: ...
    @overload
    def ask(self, question: protocol.Release) -> Future[protocol.Receipt]: ...
    @overload
    def ask(self, question: protocol.Claim) -> Future[protocol.Shared]: ...
    def ask(self, question: protocol.Question) -> Future[Any]:
        answer = self._awaited[question.id] = Future()
        answer.set_running_or_notify_cancel()
        self.send(question)
        return answer

    def _listen(self) -> None:
        for message in map(protocol.decode_to_worker, filter(protocol.is_message, self._in)):
            if isinstance(message, protocol.Answer):
                self._awaited.pop(message.id).set_result(message)
            else:
                self.tasks.put(message)
        # The command is gone, perhaps by SIGKILL. Stop spending, and take our children along.
        os.killpg(0, signal.SIGKILL)
