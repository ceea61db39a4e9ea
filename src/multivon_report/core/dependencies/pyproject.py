"""Reading the dependencies in pyproject.toml."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from attrs import evolve
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from multivon_report.core.dependencies.records import Pin, PinFile
from multivon_report.core.dependencies.requirements import parse_pin

Table = Mapping[str, Any]


def read_pyproject(data: Table, file: str) -> PinFile:
    project, tool = data.get("project", {}), data.get("tool", {})
    poetry, uv = tool.get("poetry", {}), tool.get("uv", {})
    sources = {canonicalize_name(name): source for name, source in uv.get("sources", {}).items()}
    indexes = named_indexes(data)
    found = PinFile()
    for text in chain(
        project.get("dependencies", ()),
        *project.get("optional-dependencies", {}).values(),
        *data.get("dependency-groups", {}).values(),
        uv.get("dev-dependencies", ()),
    ):
        try:
            # A table includes another group, which is read in its own right.
            if isinstance(text, str) and (
                pin := parse_pin(text, file, posixpath.dirname(file) or ".")
            ):
                found.declared.extend(
                    _from_source(pin, source, indexes)
                    for source in _listed(sources.get(canonicalize_name(pin.name), {}))
                )
        except ValueError:
            found.unreadable.append(text)
    found.declared.extend(_poetry_pins(poetry, file, indexes))
    found.versions.extend(found.declared)
    if name := project.get("name") or poetry.get("name"):
        found.versions.append(Pin(canonicalize_name(name), file, local=True))
    return found


def named_indexes(data: Table) -> dict[str, str]:
    tool = data.get("tool", {})
    entries = (*tool.get("uv", {}).get("index", ()), *tool.get("poetry", {}).get("source", ()))
    return {entry["name"]: entry["url"] for entry in entries if "name" in entry and "url" in entry}


def git_url(address: str, revision: str, subdirectory: str) -> str:
    address = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", address.removeprefix("git+"))
    url = f"git+{address}@{revision}" if revision else f"git+{address}"
    return f"{url}#subdirectory={subdirectory}" if subdirectory else url


def all_of(*markers: str) -> str:
    return " and ".join(f"({marker})" for marker in markers if marker)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _from_source(pin: Pin, source: Table, indexes: Mapping[str, str]) -> Pin:
    """uv and Poetry use nearly the same keys."""
    pin = evolve(pin, marker=all_of(pin.marker, source.get("marker", "")))
    if "git" in source:
        revision = source.get("rev") or source.get("tag") or source.get("branch", "")
        return evolve(pin, url=git_url(source["git"], revision, source.get("subdirectory", "")))
    if location := source.get("url") or source.get("path"):
        text = f"{pin.name} @ {location.replace(' ', '%20')}"
        located = parse_pin(text, pin.file, posixpath.dirname(pin.file) or ".") or pin
        return evolve(pin, url=located.url, local=located.local)
    name = source.get("index") or source.get("source", "")
    local = pin.local or bool(source.get("workspace"))
    return evolve(pin, index=indexes.get(name, ""), index_name=name, local=local)


def _poetry_pins(poetry: Table, file: str, indexes: Mapping[str, str]) -> Iterator[Pin]:
    groups = [group.get("dependencies", {}) for group in poetry.get("group", {}).values()]
    for table in (poetry.get("dependencies", {}), poetry.get("dev-dependencies", {}), *groups):
        for name, value in table.items():
            for entry in _listed(value) if name != "python" else ():
                entry = {"version": entry} if isinstance(entry, str) else entry
                pythons = SpecifierSet(standard_range(entry.get("python", "*")))
                marker = all_of(
                    entry.get("markers", ""),
                    f"sys_platform == '{entry['platform']}'" if "platform" in entry else "",
                    *sorted(f"python_version {s.operator} '{s.version}'" for s in pythons),
                )
                specifier = standard_range(entry.get("version", "*"))
                extras = tuple(sorted(entry.get("extras", ())))
                pin = Pin(canonicalize_name(name), file, specifier, marker=marker, extras=extras)
                yield _from_source(pin, entry, indexes)


def standard_range(constraint: str) -> str:
    """Poetry's notation in PEP 440, which has no "or": a union becomes the range that spans it."""
    first, *others = (
        [
            clause
            for part in re.findall(r"([<>=!~^]*)\s*(\d[^\s,]*)", it)
            for clause in _clauses(*part)
        ]
        for it in re.split(r"\|+", constraint)
    )
    if others:
        first = [c for c in first if c[0] == ">"] + [c for c in others[-1] if c[0] == "<"]
    return str(SpecifierSet(",".join(first)))


def _clauses(operator: str, version: str) -> list[str]:
    if operator not in ("^", "~"):
        return [("==" if operator in ("", "=") else operator) + version]
    release = Version(version).release
    last = len(release) - 1
    leading = next((place for place, number in enumerate(release) if number), last)
    raised = leading if operator == "^" else min(1, last)
    return [f">={version}", "<" + ".".join(map(str, (*release[:raised], release[raised] + 1)))]
