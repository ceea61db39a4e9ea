"""The Python that runs the suite."""

import functools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from multivon_report.core.model.errors import UserError
from multivon_report.core.system import programs

_ENGINE_RELEASE = "0.20"
# Folder names only: importing the engine or reading every package's metadata would be slow.
_PROBE = """
import importlib.util, json, os, sys
folders = [path for path in sys.path[1:] if os.path.isdir(path)]
packages = sorted(n for path in folders for n in os.listdir(path) if n.endswith("-info"))
print()
print(json.dumps([bool(importlib.util.find_spec("multivon_eval")), sys.version, packages]))
"""


@frozen
class Interpreter:
    path: str
    version: str
    packages: tuple[str, ...]  # names and versions


def find_interpreter(
    named: str | None, folders: list[Path], option: str = "--python"
) -> Interpreter:
    if named:
        path = shutil.which(named) or shutil.which("python", path=os.path.join(named, "bin"))
        if not path:
            raise UserError(f"{option} {named} is not a program. Give the path of a Python.")
        if found := _probe(os.path.abspath(path)):
            return found
        raise UserError(f"{option} {named} has no multivon-eval. Install it there with pip.")
    for candidate in dict.fromkeys(_candidates(folders)):
        if found := _probe(candidate):
            return found
    raise UserError("No Python with multivon-eval was found. Install it, or pass --python.")


def _candidates(folders: list[Path]) -> Iterator[str]:
    active, search = os.environ.get("VIRTUAL_ENV"), os.get_exec_path()
    if active and os.environ.get("PRE_COMMIT") and Path(active, ".install_state_v2").exists():
        # pre-commit has activated the hook's own environment, which lacks the app's packages.
        search = [folder for folder in search if not folder.startswith(active)]
    elif active:
        yield os.path.join(active, "bin", "python")
    yield from (str(folder / ".venv" / "bin" / "python") for folder in folders)
    for name in ("python", "python3"):
        if found := shutil.which(name, path=os.pathsep.join(search)):
            yield os.path.abspath(found)
    yield sys.executable


@functools.cache
def _probe(path: str) -> Interpreter | None:
    try:
        done = programs.run([path, "-c", _PROBE], 60)
        has_engine, version, packages = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return None
    for package in packages:
        name, _, release = package.removesuffix(".dist-info").partition("-")
        if name == "multivon_eval" and release and not release.startswith(f"{_ENGINE_RELEASE}."):
            raise UserError(
                f"{path} has multivon-eval {release}, and this release works with "
                f"{_ENGINE_RELEASE}. Run, there: pip install 'multivon-eval=={_ENGINE_RELEASE}.*'"
            )
    return Interpreter(path, version, tuple(packages)) if has_engine else None
