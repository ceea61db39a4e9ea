"""What a CI job must provide for the suites."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from multivon_report.cli.setup.checking import Checked
from multivon_report.cli.setup.imports import Code
from multivon_report.cli.setup.installs import Install, install_commands
from multivon_report.cli.setup.manifest import Manifest
from multivon_report.cli.setup.model_keys import model_keys
from multivon_report.cli.setup.python_version import job_python, python_versions


class Needs(NamedTuple):
    python: str
    installs: list[Install]
    keys: list[str]


def needs_of(
    suites: list[Checked],
    root: Path,
    known: Collection[Path],
    python: str | None,
    oldest_minor: int,
) -> Needs:
    """`python` is the job's, if there is a job already."""
    code, keys = Code(root, known), set[str]()
    modules: dict[Path, set[str]] = defaultdict(set)
    for suite in suites:
        reach = code.reach([suite.path, *(path for path in suite.imported if path in known)])
        modules[suite.virtualenv_folder] |= reach.modules
        keys |= model_keys(reach, suite.judges)
    manifests = [Manifest(folder) for folder in sorted(modules)]
    versions = [python_versions(manifest, root) for manifest in manifests]
    python, installs = python or job_python(versions, oldest_minor), []
    for manifest, fitting in zip(manifests, versions, strict=True):
        own_python = None if python in fitting else fitting[0]
        paths = [suite.path for suite in suites if suite.virtualenv_folder == manifest.folder]
        with manifest.shape_checked():
            commands = install_commands(manifest, modules[manifest.folder], own_python, paths)
        installs.append(Install(manifest.folder.relative_to(root).as_posix(), commands))
    return Needs(python, installs, sorted(keys))
