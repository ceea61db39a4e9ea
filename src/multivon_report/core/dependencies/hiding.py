"""The modules that only the change brought in."""

from collections.abc import Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from multivon_report.core.dependencies.environment import Package
from multivon_report.core.dependencies.needs import ENGINE, Needs


def added_modules(base: Needs, overlaid: Mapping[str, Package], root: Path) -> tuple[str, ...]:
    packages = {**base.environment.packages, **overlaid}
    unneeded = {
        name
        for name in base.changed
        if name in packages and name not in (ENGINE, *overlaid) and _is_added(name, base)
    }
    if not unneeded:
        return ()
    # A lock has said all that its packages need. A project's own metadata is the head's.
    queue = [
        name
        for name in packages.keys() - unneeded
        if not (base.ours.is_locked(name) or base.ours.is_local(name) or base.theirs.is_local(name))
    ]
    for name in queue:
        package = packages[name]
        for requirement in package.requires:
            needed = canonicalize_name(requirement.name)
            # Nothing records which extras were asked for, so any of them may be in use.
            marker = str(requirement.marker or "")
            if needed in unneeded and base.environment.accepts(marker, package.extras):
                unneeded.remove(needed)
                queue.append(needed)
    modules = {module for name in unneeded for module in packages[name].modules()}
    for name in packages.keys() - unneeded if modules else ():
        modules -= packages[name].modules()  # a namespace that others share
    return tuple(sorted(m for m in modules if not _is_vendored(m, root / base.ours.folder)))


def _is_added(name: str, base: Needs) -> bool:
    """A new pin file may only write down what the base used all along."""
    if name in base.ours.versions:
        return False
    files = {pin.file for pin in base.theirs.versions[name]}
    return bool(base.ours.lock) or files <= set(base.ours.files)


def _is_vendored(module: str, project: Path) -> bool:
    places = (project / inner / module for inner in ("", "src"))
    return any(place.is_dir() or place.with_suffix(".py").exists() for place in places)
