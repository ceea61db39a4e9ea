"""Real worker processes, and the pipes to and from them."""

import contextlib
import os
import selectors
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO

from multivon_report.core.runner.checkout import Checkout
from multivon_report.core.runner.host import Event, Exited, Process
from multivon_report.core.system import programs
from multivon_report.core.worker import protocol

_START_SCRIPT = Path(protocol.__file__).with_name("start.py")
_FULL_PIPE_SECONDS = 0.002


def last_line(log: IO[bytes]) -> str:
    start = max(0, os.fstat(log.fileno()).st_size - 4000)
    return os.pread(log.fileno(), 4000, start).decode(errors="replace").strip().rpartition("\n")[2]


class WorkerProcess:
    """One worker under the user's interpreter, in a process group of its own."""

    def __init__(self, checkout: Checkout, selector: selectors.BaseSelector) -> None:
        # What the suite prints may hold personal data, so it goes to a file with no name.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._log_position = 0
        self._process = programs.start(
            [checkout.python, str(_START_SCRIPT)],
            bufsize=0,
            cwd=checkout.cwd,
            env=checkout.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        assert self._process.stdin and self._process.stdout
        self._to, self._from = self._process.stdin, self._process.stdout
        os.set_blocking(self._to.fileno(), False)  # a stuck worker must not hold up the others
        self._unsent, self._unread = bytearray(), bytearray()
        self._selector = selector
        selector.register(self._from, selectors.EVENT_READ, self)

    def send(self, message: protocol.ToWorker) -> None:
        self._unsent += protocol.encode(message)

    def flush(self) -> bool:
        """Whether all that was sent has been written."""
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            if self._unsent:
                del self._unsent[: os.write(self._to.fileno(), self._unsent)]
        return not self._unsent

    def read(self) -> list[Event]:
        if not (data := os.read(self._from.fileno(), 1 << 20)):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            return [self.exit() or Exited("closed its output")]
        self._unread += data
        if b"\n" not in data:
            return []
        *lines, rest = bytes(self._unread).split(b"\n")
        self._unread[:] = rest
        return [protocol.decode_from_worker(line) for line in lines if protocol.is_message(line)]

    def printed(self) -> str:
        file = self._log.fileno()
        unread = os.pread(file, os.fstat(file).st_size - self._log_position, self._log_position)
        lines = unread[: unread.rfind(b"\n") + 1]
        self._log_position += len(lines)
        return lines.decode(errors="replace")

    def exit(self) -> Exited | None:
        if (status := self._process.poll()) is None:
            return None
        how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        return Exited(how, last_line(self._log), status)

    def kill(self) -> None:
        programs.end(self._process)
        self._selector.unregister(self._from)
        for file in (self._to, self._from, self._log):
            file.close()


class Machine:
    """The Host of real processes."""

    now = staticmethod(time.monotonic)

    def __init__(self) -> None:
        self._selector = selectors.PollSelector()

    def start(self, checkout: Checkout) -> Process:
        return WorkerProcess(checkout, self._selector)

    def receive(self, seconds: float) -> list[tuple[Process, Event]]:
        workers: list[WorkerProcess] = [key.data for key in self._selector.get_map().values()]
        unwritten = [worker for worker in workers if not worker.flush()]
        # A child that a worker forked may hold the pipe open after the worker's death.
        dead = {worker: exited for worker in workers if (exited := worker.exit())}
        wait = 0 if dead else _FULL_PIPE_SECONDS if unwritten else seconds
        ready = [key.data for key, _ in self._selector.select(wait)]
        events: list[tuple[Process, Event]] = [(w, event) for w in ready for event in w.read()]
        return events + [(w, exited) for w, exited in dead.items() if w not in ready]
