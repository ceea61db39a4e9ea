"""The Python version that a project asks for."""

import re
from pathlib import Path

from packaging.specifiers import SpecifierSet

from multivon_report.cli.setup.manifest import Manifest
from multivon_report.core.dependencies.files import logical_lines, working_file
from multivon_report.core.dependencies.pyproject import standard_range
from multivon_report.core.model.errors import UserError

USUAL_PYTHON = "3.12"
# By preference. The engine needs 3.10.
_VERSIONS = (USUAL_PYTHON, "3.13", "3.11", "3.14", "3.10", "3.15")
_LAST_PATCH = 99


def python_versions(manifest: Manifest, root: Path) -> list[str]:
    """Those that will do, the best first."""
    wanted = manifest.get("project", "requires-python") or manifest.get(
        "tool", "poetry", "dependencies", "python"
    )
    with manifest.shape_checked():
        allowed = SpecifierSet(standard_range(str(wanted or "*")))
    fitting = []
    for version in _VERSIONS:
        patches = [f"{version}.{patch}" for patch in range(_LAST_PATCH + 1)]
        if found := list(allowed.filter(patches)):
            # A bare 3.12 gets the newest patch release, which an exact pin rules out.
            fitting.append(version if found[-1] == patches[-1] else found[-1])
    folders = (f for f in (manifest.folder, *manifest.folder.parents) if f.is_relative_to(root))
    for folder in folders:
        lines = logical_lines(working_file(folder, ".python-version") or b"")
        # pyenv also takes a virtualenv's name, which means nothing in CI.
        if lines and (pinned := re.match(r"(?:c?python[-@]?)?(3\.[1-9]\d)(\.\d+)?", lines[0])):
            version = pinned[1] + (pinned[2] or "")
            if pinned[1] in fitting or version in allowed:
                return [version]
    if not fitting:
        raise UserError(
            f"{manifest.folder / 'pyproject.toml'} asks for Python {wanted}, and multivon-eval "
            "needs 3.10 or later. Widen the range."
        )
    return fitting


def job_python(each: list[list[str]], oldest_minor: int) -> str:
    """The version that suits the most virtualenvs."""
    usable = [v for versions in each for v in versions if int(v.split(".")[1]) >= oldest_minor]
    return max(usable, key=usable.count, default=USUAL_PYTHON)
