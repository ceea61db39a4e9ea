"""A worker process, and the JSON lines to and from it."""

import contextlib
import json
import os
import queue
import select
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

Message = dict[str, Any]

_LAUNCHER = Path(__file__).parents[1] / "worker" / "launch.py"


class WorkerDied(Exception):
    pass


def kill_group(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def last_line(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - 4000))
    return log.read().decode(errors="replace").strip().rpartition("\n")[2]


class WorkerProcess:
    def __init__(self, python: str, cwd: Path, env: Mapping[str, str]) -> None:
        # What the suite prints may hold personal data, so it goes to a file with no name.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [python, str(_LAUNCHER)],
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,
        )
        self._unfinished = b""
        # A worker that has stopped reading must not block whoever answers it.
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._write, daemon=True).start()

    def send(self, kind: str, **fields: Any) -> None:
        self._outbox.put(json.dumps({"kind": kind, **fields}).encode() + b"\n")

    def receive(self, seconds: float) -> list[Message]:
        assert self._process.stdout
        pipe = self._process.stdout.fileno()
        if select.select([pipe], [], [], seconds)[0]:
            if data := os.read(pipe, 1 << 20):
                *lines, self._unfinished = (self._unfinished + data).split(b"\n")
                return [json.loads(line) for line in lines if line.startswith(b'{"kind": ')]
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
        elif self._process.poll() is None:
            return []
        status = self._process.poll() or 0
        raise WorkerDied(
            f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        )

    def last_words(self) -> str:
        return last_line(self._log)

    def kill(self) -> None:
        kill_group(self._process)

    def close(self) -> None:
        self.kill()
        self._outbox.put(None)
        self._log.close()
        assert self._process.stdout
        self._process.stdout.close()

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError), self._process.stdin as pipe:
            for line in iter(self._outbox.get, None):
                pipe.write(line)
                pipe.flush()
