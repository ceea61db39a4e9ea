"""The shell commands that fill a folder's .venv as its own package manager would."""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from multivon_report.cli.setup.manifest import Manifest, Sets
from multivon_report.core.dependencies.files import LOCKS, working_file
from multivon_report.core.dependencies.needs import ENGINE
from multivon_report.core.render.console import warn

ENGINE_RELEASE = "0.20"
_ENGINE_PIN = shlex.quote(f"{ENGINE}=={ENGINE_RELEASE}.*")
_PIP = ".venv/bin/python -m pip install"
_UV_PIP = "uv pip install --python .venv"
_FOR_DEVELOPMENT = re.compile(r"dev(elop(ment)?)?|test(s|ing)?|eval(s|uation)?", re.IGNORECASE)
_MAIN_REQUIREMENTS = re.compile(r"requirements([-_/](base|common|main|requirements))?\.txt")


class Install(NamedTuple):
    folder: str  # from the repository's root
    commands: list[str]


def virtualenv_folder(project: Path, root: Path) -> Path:
    """The nearest folder that declares packages, or the uv workspace that it belongs to."""
    above = [Manifest(f) for f in (project, *project.parents) if f.is_relative_to(root)]
    if not (own := [manifest for manifest in above if manifest.declares_packages]):
        return root
    return next((m.folder for m in above if own[0].folder in m.members), own[0].folder)


def install_commands(
    manifest: Manifest, modules: Collection[str], python: str | None, suites: Collection[Path] = ()
) -> list[str]:
    """`modules` are what the suites import. `python` is given if the job's own will not do."""
    commands = _with_its_manager(manifest, modules, python)
    folders = {suite.parent for suite in suites} - {manifest.folder}
    beside = sorted(filter(Path.is_file, (folder / "requirements.txt" for folder in folders)))
    if not beside:
        return commands
    # The suites' own requirements, as in evals/, come on top of the app's.
    pip = _UV_PIP if any(command.startswith("uv sync") for command in commands) else _PIP
    engine = f"{pip} {_ENGINE_PIN}"
    on_top = pip + _flags("-r", [os.path.relpath(file, manifest.folder) for file in beside])
    return [*(command for command in commands if command != engine), on_top, engine]


def _with_its_manager(
    manifest: Manifest, modules: Collection[str], python: str | None
) -> list[str]:
    wanted = {ENGINE, *map(canonicalize_name, modules)}
    venv = ["python -m venv .venv"]
    if python:
        venv = ["python -m pip install uv", f"uv venv --seed --python {python} .venv"]
    if manifest.has("uv.lock") or (manifest.uses("uv") and _uv_has_work(manifest)):
        return list(_with_uv(manifest, wanted, python))
    if manifest.has("poetry.lock") or manifest.uses("poetry"):
        return [*venv, *_with_poetry(manifest, wanted)]
    for lock in filter(manifest.has, LOCKS):
        warn(f"The install does not use {manifest.folder / lock}. Put in your own command.")
    return list(dict.fromkeys([*venv, *_with_pip(manifest, wanted), f"{_PIP} {_ENGINE_PIN}"]))


def _uv_has_work(manifest: Manifest) -> bool:
    """[tool.uv] may only configure `uv pip`."""
    return not manifest.requirements and not manifest.uses("poetry")


class _Choice:
    """Takes the optional sets that are for development, or that alone have an imported package."""

    def __init__(self, wanted: set[str], installed: set[str]) -> None:
        self._wanted, self.installed = wanted, set(installed)

    def among(self, sets: Sets, conflicts: Collection[Collection[str]] = ()) -> list[str]:
        def for_development(name: str) -> bool:
            return any(map(_FOR_DEVELOPMENT.fullmatch, re.split("[-_./]", name)))

        chosen: list[str] = []
        for name in sorted(sets, key=lambda name: (not for_development(name), len(sets[name]))):
            needed = for_development(name) or sets[name] & self._wanted - self.installed
            if needed and not any(name in c and set(c) & set(chosen) for c in conflicts):
                chosen.append(name)
                self.installed |= sets[name]
        return chosen

    def gives_engine(self, manifest: Manifest, lock: str) -> bool:
        version = manifest.locked_version(lock, ENGINE)
        fits = version.startswith(f"{ENGINE_RELEASE}.")
        if version and not fits:
            warn(
                f"{manifest.folder / lock} has {ENGINE} {version}, so CI installs "
                f"{ENGINE_RELEASE} over it. Move the lock to {ENGINE_RELEASE}."
            )
        return fits and ENGINE in self.installed


def _flags(flag: str, values: list[str]) -> str:
    return "".join(f" {flag} {shlex.quote(value)}" for value in values)


def _with_uv(manifest: Manifest, wanted: set[str], python: str | None) -> Iterator[str]:
    required = str(manifest.get("tool", "uv", "required-version") or "")
    yield f"python -m pip install {shlex.quote('uv' + '==' * required[:1].isdigit() + required)}"
    members = list(map(Manifest, manifest.members))
    groups: Sets = {}
    extras: Sets = {}
    for one in (manifest, *members):
        for merged, own in ((groups, one.groups), (extras, one.extras)):
            merged |= {name: merged.get(name, set()) | own[name] for name in own}
    choice = _Choice(wanted, manifest.dependencies.union(*(m.dependencies for m in members)))
    conflicts = [
        [side.get("extra") or side.get("group") for side in conflict]
        for conflict in manifest.get("tool", "uv", "conflicts")
    ]
    yield (
        "uv sync"
        + " --locked" * manifest.has("uv.lock")
        + " --all-packages" * bool(members)
        + _flags("--python", [python] if python else [])
        + _flags("--group", choice.among(groups, conflicts))
        + _flags("--extra", choice.among(extras, conflicts))
    )
    if not choice.gives_engine(manifest, "uv.lock"):
        yield f"{_UV_PIP} {_ENGINE_PIN}"


def _with_poetry(manifest: Manifest, wanted: set[str]) -> Iterator[str]:
    lock = working_file(manifest.folder, "poetry.lock") or b""
    writer = re.search(rb"@generated by Poetry (\d+\.\d+\.\d+) ", lock[:200])
    yield f"python -m pip install poetry{'==' + writer[1].decode() if writer else ''}"
    choice = _Choice(wanted, manifest.dependencies)
    groups = manifest.groups
    optional = {
        name: groups.pop(name)
        for name in list(groups)
        if manifest.get("tool", "poetry", "group", name, "optional")
    }
    choice.installed.update(*groups.values())
    # Poetry fills an active virtualenv, wherever its settings would put its own.
    yield (
        'VIRTUAL_ENV="$PWD/.venv" poetry install --no-interaction'
        + " --no-root" * (not _poetry_finds_the_package(manifest))
        + _flags("--with", choice.among(optional))
        + _flags("--extras", choice.among(manifest.extras))
    )
    if not choice.gives_engine(manifest, "poetry.lock"):
        yield f"{_PIP} {_ENGINE_PIN}"


def _poetry_finds_the_package(manifest: Manifest) -> bool:
    name = manifest.get("project", "name") or manifest.get("tool", "poetry", "name")
    module = canonicalize_name(str(name)).replace("-", "_")
    places = (f"{start}{module}{end}" for start in ("", "src/") for end in ("", ".py"))
    listed = manifest.get("tool", "poetry", "packages")
    return bool(listed) or any((manifest.folder / place).exists() for place in places)


def _with_pip(manifest: Manifest, wanted: set[str]) -> Iterator[str]:
    sets = dict(manifest.requirements)
    main = {name: sets.pop(name) for name in list(sets) if _MAIN_REQUIREMENTS.fullmatch(name)}
    choice = _Choice(wanted, manifest.dependencies.union(*main.values()))
    if listed := [*main, *choice.among(sets)] or list(sets)[:1]:
        yield _PIP + _flags("-r", listed)
    groups, extras = choice.among(manifest.groups), choice.among(manifest.extras)
    if manifest.is_package:
        # On its own, since pip refuses a folder beside requirements that have hashes.
        yield _PIP + _flags("-e", [f".[{','.join(extras)}]" if extras else "."])
    elif extras or (manifest.dependencies and not listed):
        # pip would have to build a project that is no package to get at its dependencies.
        yield "python -m pip install uv"
        yield f"{_UV_PIP} -r pyproject.toml" + _flags("--extra", extras)
    if groups:
        yield f"{_PIP} 'pip>=25.1'"
        yield _PIP + _flags("--group", groups)
