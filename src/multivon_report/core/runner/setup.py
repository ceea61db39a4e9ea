"""Runs --baseline-setup."""

import os
import subprocess
import tempfile

from multivon_report.core.runner.checkout import Checkout, SideFailed
from multivon_report.core.runner.processes import kill_group, last_line


def run_setup(checkout: Checkout, command: str) -> None:
    env, cwd = checkout.environment(), checkout.cwd
    # Ahead of editable installs, which would make the command use the head's code.
    sources = [cwd, cwd / "src", checkout.root / "src", env.get("PYTHONPATH")]
    env["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, sources)))
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            status = process.wait()
        finally:
            kill_group(process)
        if status:
            raise SideFailed(f"--baseline-setup exited with {status}: {last_line(log)}")
