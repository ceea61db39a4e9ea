"""Starts programs so that none outlives the command, not even after a SIGKILL."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# It keeps the latest list that we have sent, and kills those when our end of the pipe closes.
_WATCHDOG = 'while read -r line; do last=$line; done; [ -z "$last" ] || kill -KILL $last'
_targets: dict[int, int] = {}  # by process id: what to kill, which is negative for a group


@functools.cache
def _watchdog() -> subprocess.Popen[bytes]:
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = ["/bin/sh", "-c", _WATCHDOG]
    return subprocess.Popen(
        command, bufsize=0, cwd="/", stdin=subprocess.PIPE, start_new_session=True, **quiet
    )


def _tell_watchdog() -> None:
    pipe = _watchdog().stdin
    assert pipe
    with contextlib.suppress(BrokenPipeError):
        pipe.write(" ".join(map(str, list(_targets.values()))).encode() + b"\n")


def start(
    command: Sequence[str], own_group: bool = True, **options: Any
) -> subprocess.Popen[bytes]:
    """Every program that this starts must go to `end`."""
    _watchdog()
    process = subprocess.Popen(command, start_new_session=own_group, **options)
    _targets[process.pid] = -process.pid if own_group else process.pid
    _tell_watchdog()
    return process


def end(process: subprocess.Popen[bytes], with_children: bool = True) -> None:
    target = _targets.pop(process.pid)
    if process.returncode is None or (with_children and target < 0):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(target, signal.SIGKILL)
    process.wait()
    _tell_watchdog()


def run(
    command: Sequence[str],
    seconds: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stderr: int = subprocess.PIPE,
) -> subprocess.CompletedProcess[bytes]:
    """Like subprocess.run with its output captured. Raises OSError or TimeoutExpired."""
    # In a group of its own it could not ask for a passphrase on the terminal.
    own_group = not (sys.stderr and sys.stderr.isatty())
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
    with start(command, own_group, cwd=cwd, env=env, **streams) as process:
        try:
            output, errors = process.communicate(timeout=seconds)
        finally:
            end(process, with_children=False)  # git may have left a credential cache running
    return subprocess.CompletedProcess(command, process.returncode, output, errors)
