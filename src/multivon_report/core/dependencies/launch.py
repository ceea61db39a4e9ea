"""The one place where this package starts a process."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from multivon_report.core.system import programs


def launch(
    command: Sequence[str], cwd: Path, env: Mapping[str, str], seconds: float
) -> tuple[int, str]:
    """The exit status and all output. Raises OSError or subprocess.TimeoutExpired."""
    done = programs.run(command, seconds, cwd, env, stderr=subprocess.STDOUT)
    return done.returncode, done.stdout.decode(errors="replace")
