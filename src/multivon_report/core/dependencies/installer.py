"""Running pip or uv to fill a folder."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from attrs import frozen

from multivon_report.core.dependencies.environment import Environment
from multivon_report.core.dependencies.errors import DependencyError
from multivon_report.core.dependencies.indexes import index_variables, option_lines, pin_lines
from multivon_report.core.dependencies.launch import launch
from multivon_report.core.dependencies.records import Pin, SidePins
from multivon_report.core.git.repository import environment_without_repository

_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_USER": "0",  # pip refuses it together with --target
    "UV_NO_WRAP": "1",
}
_ASIDE = re.compile(
    r"\W*(hint|help|note|notice|warning|see above|this usually)\b"
    r"|\s*(expected|computed|sha\d+):",
    re.IGNORECASE,
)


def cannot_install(pins: Iterable[Pin], reason: str) -> DependencyError:
    names = ", ".join(f"{pin.name} {pin.text}" for pin in pins)
    return DependencyError(f"Cannot install {names}: {reason.rstrip('.')}.")


@frozen
class Installer:
    environment: Environment
    side: SidePins
    root: Path
    deadline: float  # on the monotonic clock

    def install(self, pins: Iterable[Pin], folder: Path) -> None:
        """Without their dependencies, most of which the environment has."""
        # A run has one index, and checks hashes for all of its packages or for none.
        batches: dict[tuple[str, bool], list[Pin]] = {}
        for pin in pins:
            batches.setdefault((pin.index, bool(pin.hashes)), []).append(pin)
        for batch in batches.values():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                self._run(batch, Path(scratch))
                # pip would not merge a namespace package into a target that has part of it.
                target = Path(scratch, "target")
                shutil.copytree(target, folder, copy_function=os.replace, dirs_exist_ok=True)

    def _run(self, pins: Sequence[Pin], scratch: Path) -> None:
        command, is_uv = self._command(pins)
        lines = [*option_lines(self.side, self.root)]
        lines += [line for pin in pins for line in pin_lines(pin, self.root)]
        wanted = scratch / "requirements.txt"
        wanted.write_text("\n".join(dict.fromkeys(lines)) + "\n", encoding="utf-8")
        command += ["--quiet", "--no-deps", "--target", str(scratch / "target"), "-r", str(wanted)]
        env = environment_without_repository() | _UNATTENDED
        env |= index_variables(pins[0], env, is_uv)
        seconds = max(0.0, self.deadline - time.monotonic())
        try:
            status, output = launch(command, self.root / self.side.folder, env, seconds)
        except subprocess.TimeoutExpired:
            raise cannot_install(pins, "the installer ran out of time") from None
        if status:
            raise cannot_install(pins, _last_word(output) or f"the installer exited with {status}")

    def _command(self, pins: Sequence[Pin]) -> tuple[list[str], bool]:
        """The tool that filled the environment, since neither reads the other's configuration."""
        python = self.environment.python
        near = (os.path.dirname(python), *os.get_exec_path(), os.path.dirname(sys.executable))
        uv = shutil.which(os.environ.get("UV") or "uv", path=os.pathsep.join(near))
        pip = []
        if self.environment.pip:
            pip = [python, "-I", *self.environment.pip]
        elif importlib.util.find_spec("pip"):
            pip = [sys.executable, "-I", "-m", "pip", "--python", python]
        if uv and (not pip or self._uses_uv()):
            return [uv, "pip", "install", "--python", python], True
        if not pip:
            raise cannot_install(pins, "neither pip nor uv was found")
        return [*pip, "install", "--no-compile"], False

    def _uses_uv(self) -> bool:
        packages = self.environment.packages.values()
        by_uv = sum((it.files.read_text("INSTALLER") or "").strip() == "uv" for it in packages)
        return self.side.lock.endswith("uv.lock") or 2 * by_uv > len(packages)


def _last_word(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip() and not _ASIDE.match(line)]
    # pip follows some errors with indented detail, such as two hashes.
    errors = [line for line in lines if line.startswith("ERROR:")]
    return re.sub(
        r"^\W*((error|cause|caused by):\s*)?", "", (errors or lines or [""])[-1], flags=re.I
    )
