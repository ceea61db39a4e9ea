"""A folder of the packages that one side pins and the environment lacks."""

import hashlib
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import astuple, frozen

from multivon_report.core.dependencies.environment import inspect_environment, packages_in
from multivon_report.core.dependencies.folders import cached_folder
from multivon_report.core.dependencies.hiding import added_modules
from multivon_report.core.dependencies.installer import Installer, cannot_install
from multivon_report.core.dependencies.needs import Needs
from multivon_report.core.dependencies.records import Pin, PinChange
from multivon_report.core.model.suite import Side


@frozen
class Overlay:
    folder: Path | None = None  # goes on sys.path ahead of site-packages
    hidden: tuple[str, ...] = ()  # top-level modules that this side must not see


def overlay_for(
    changes: Sequence[PinChange], side: Side, python: str, root: Path, cache: Path, seconds: float
) -> Overlay:
    """`seconds` is for all of the processes together."""
    if not changes:
        return Overlay()
    deadline = time.monotonic() + seconds
    sides, names = changes[0].sides, {change.name for change in changes}
    environment = inspect_environment(python, root, seconds)
    needs = Needs(sides[side], sides[side.other], names, environment)
    folder = None
    if lacking := needs.lacking({}):
        installer = Installer(environment, sides[side], root, deadline)
        try:
            key = _key(needs, lacking, root)
            folder = cached_folder(cache, key, lambda draft: _fill(draft, needs, installer))
        except OSError as error:
            raise cannot_install(lacking.values(), str(error)) from error
    if side is Side.HEAD:
        return Overlay(folder)
    return Overlay(folder, added_modules(needs, packages_in([str(folder)] if folder else []), root))


def _fill(folder: Path, needs: Needs, installer: Installer) -> None:
    installed: dict[str, Pin] = {}
    tried: set[Pin] = set()
    while lacking := needs.lacking(packages_in([str(folder)]) if installed else {}):
        if repeated := [pin for pin in lacking.values() if pin in tried]:
            raise cannot_install(repeated, "what was installed does not meet the pin")
        tried.update(lacking.values())
        if lacking.keys() & installed.keys():  # a later package narrowed an earlier one's range
            shutil.rmtree(folder)
            lacking = installed | lacking
        installer.install(lacking.values(), folder)
        installed |= lacking


def _key(needs: Needs, lacking: Mapping[str, Pin], root: Path) -> str:
    environment, side = needs.environment, needs.ours
    pins = [pin for name in sorted(side.versions) for pin in side.versions[name]]
    installed = [(name, it.version, it.origin) for name, it in sorted(environment.packages.items())]
    described = [
        environment.build,
        environment.markers,
        installed,
        sorted(needs.changed),
        sorted(lacking),
        [astuple(pin) for pin in (*pins, *side.declared)],
        [astuple(option) for option in side.options],
    ]
    digest = hashlib.sha256(repr(described).encode())
    for pin in pins:
        if pin.url and "://" not in pin.url and (root / pin.url).is_file():
            digest.update((root / pin.url).read_bytes())  # it may be rebuilt under one name
    return digest.hexdigest()
