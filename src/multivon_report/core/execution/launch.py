"""Where and how one side's worker starts."""

import os
import subprocess
import tempfile
from collections.abc import Collection
from pathlib import Path

from attrs import frozen

from multivon_report.core.execution.process import WorkerProcess, kill_group, last_line
from multivon_report.core.git import environment_without_repository
from multivon_report.core.privacy import clean
from multivon_report.core.settings import Settings

_WITHHELD = ("MULTIVON_GITHUB_TOKEN", "MULTIVON_GITLAB_TOKEN", "MULTIVON_INPUT_")


@frozen
class Launch:
    python: str
    settings: Settings
    head_root: Path
    root: Path
    suite: Path  # under `root`
    changed: Collection[str] = ()  # a baseline that reads the head's copy of one is refused

    @property
    def cwd(self) -> Path:
        mirrored = self.root / self.settings.project.relative_to(self.head_root)
        return mirrored if mirrored.is_dir() else self.suite.parent

    def environment(self) -> dict[str, str]:
        env = {
            name: os.pathsep.join(map(self._mirror, value.split(os.pathsep)))
            for name, value in environment_without_repository().items()
            if not name.startswith(_WITHHELD)
        }
        # As if the interpreter's environment were active, for suites that start `python`.
        path = os.pathsep.join([os.path.dirname(self.python), env.get("PATH", os.defpath)])
        # One hash seed, so that the order of a set cannot differ between the sides.
        return {"PYTHONHASHSEED": "0", **env, "PATH": path, "PWD": str(self.cwd)}

    def start(self) -> WorkerProcess:
        worker = WorkerProcess(self.python, self.cwd, self.environment())
        settings = self.settings
        worker.send(
            "load",
            root=str(self.root),
            head_root=str(self.head_root),
            suite=str(self.suite),
            args=settings.suite_args,
            model=settings.model,
            workers=settings.workers,
            evaluator_concurrency=settings.evaluator_concurrency,
            max_requests=settings.max_requests,
        )
        return worker

    def run_setup(self, command: str) -> str:
        """Why the command failed, if it did."""
        env = self.environment()
        # Ahead of editable installs, which would make the command use the head's code.
        sources = [self.cwd, self.cwd / "src", self.root / "src", env.get("PYTHONPATH")]
        env["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, sources)))
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(
                command,
                shell=True,
                cwd=self.cwd,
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
            said = last_line(log)
        return clean(f"--baseline-setup exited with {status}: {said}") if status else ""

    def _mirror(self, value: str) -> str:
        """A path into the head, as in PYTHONPATH or PROMPT_DIR, means this side's copy of it."""
        if self.root == self.head_root or not value.startswith(os.sep):
            return value
        path = Path(os.path.realpath(value))
        if not path.is_relative_to(self.head_root):
            return value
        ours = self.root / path.relative_to(self.head_root)
        return str(ours) if os.path.exists(ours) else value
