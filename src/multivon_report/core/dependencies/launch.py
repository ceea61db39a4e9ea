"""The one place where this package starts a process."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


def launch(
    command: Sequence[str], cwd: Path, env: Mapping[str, str], seconds: float
) -> tuple[int, str]:
    """The exit status and all output. Raises OSError or subprocess.TimeoutExpired."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=seconds,
    )
    return done.returncode, done.stdout.decode(errors="replace")
