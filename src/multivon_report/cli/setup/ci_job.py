"""What `init` asks of a forge's configuration."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from multivon_report.cli.setup.needs import Needs
from multivon_report.cli.setup.source import Source
from multivon_report.cli.setup.yaml_text import Document, Node
from multivon_report.core.render.console import warn

Files = dict[Path, str]  # to write


class CiJob(Protocol):
    oldest_python_minor: int
    document: Document  # that holds the job, or will
    exists: bool
    inputs: Node
    python: str | None

    def create(self, source: Source, needs: Needs, inputs: Mapping[str, str]) -> Files: ...
    def installs_in(self, folder: str) -> bool: ...
    def extend(self, needs: Needs) -> Files: ...
    def next_steps(self, keys: list[str]) -> str: ...


def works_in(script: str, folder: str) -> bool:
    """The commands may have been edited, so any that go to the folder count as its install."""
    name = rf"""["']?(\./)?{re.escape(folder)}"""
    enters = rf"""(cd|--directory|--project|-C)[ =]+{name}/?["']?(?![^\s;&)])"""
    reads = rf"(?<![^\s=]){name}/(\.venv|requirements)"
    return entering(folder) in script or bool(re.search(f"{enters}|{reads}", script))


def entering(folder: str) -> str:
    return f"(cd {shlex.quote(f'./{folder}')}\n"


def ask_to_add(document: Document, where: str, lines: list[str]) -> None:
    if lines:
        warn(f"{document.path} was left as it is. Add {where}:\n  " + "\n  ".join(lines))
