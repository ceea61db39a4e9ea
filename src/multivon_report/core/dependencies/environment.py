"""What an interpreter is, and what is installed for it."""

import contextlib
import json
import os
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from attrs import frozen
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from multivon_report.core.dependencies.errors import DependencyError
from multivon_report.core.dependencies.launch import launch
from multivon_report.core.dependencies.records import Pin

_PROBE = """
import sys
if not sys.path[0]:
    del sys.path[0]
import glob, importlib.util, json, os, platform, sysconfig
markers = {
    "implementation_name": sys.implementation.name,
    "implementation_version": "%d.%d.%d" % sys.implementation.version[:3],
    "platform_machine": platform.machine(),
    "platform_python_implementation": platform.python_implementation(),
    "python_full_version": platform.python_version().rstrip("+"),
    "python_version": "%d.%d" % sys.version_info[:2],
    "sys_platform": sys.platform,
}
build = repr([sys.version, sysconfig.get_config_var("SOABI"), platform.libc_ver()])
bundled = glob.glob(os.path.join(os.path.dirname(os.__file__), "ensurepip/_bundled/pip-*.whl"))
pip = ["-m", "pip"] if importlib.util.find_spec("pip") else [w + "/pip" for w in bundled[:1]]
print("\\nenvironment:", json.dumps([markers, build, pip, sys.path]))
"""


@frozen
class Package:
    """An installed distribution."""

    version: str
    requires: tuple[Requirement, ...]
    extras: tuple[str, ...]
    origin: Mapping[str, Any]  # direct_url.json, if it did not come from an index
    files: metadata.Distribution

    def meets(self, pin: Pin) -> bool:
        if not pin.url:
            with contextlib.suppress(ValueError):  # a version from before PEP 440
                return SpecifierSet(pin.specifier).contains(self.version, prereleases=True)
            return not pin.specifier
        wanted, ours = _address(pin.url), _address(self.origin.get("url", ""))
        if vcs := self.origin.get("vcs_info"):
            address, _, revision = wanted.partition("@")
            return address.removesuffix(".git") == ours.removesuffix(".git") and (
                revision == vcs.get("requested_revision", "")
                or (len(revision) > 6 and vcs.get("commit_id", "").startswith(revision))
            )
        return ours == wanted or ours.endswith(f"/{wanted}")

    def modules(self) -> set[str]:
        listed = (self.files.read_text("RECORD") or "").splitlines()
        found = (re.match(r"(\w+)(/.*|\.[\w.-]*)(?<=\.)(py|so|pyd),", line) for line in listed)
        named = (self.files.read_text("top_level.txt") or "").split()
        return {match[1] for match in found if match and "-info/" not in match[2]} or set(named)


@frozen
class Environment:
    python: str
    markers: Mapping[str, str]  # those that can differ from our own interpreter's
    build: str
    pip: Sequence[str]  # the arguments that make `python` run pip, if it can
    packages: Mapping[str, Package]

    def accepts(self, marker: str, extras: Iterable[str] = ()) -> bool:
        try:
            return not marker or any(
                Marker(marker).evaluate({**self.markers, "extra": extra}) for extra in ("", *extras)
            )
        except (ValueError, KeyError):  # about a lock's groups, which only the user knows
            return True


def inspect_environment(python: str, root: Path, seconds: float) -> Environment:
    try:
        _, output = launch([python, "-c", _PROBE], root, os.environ, seconds)
        markers, build, pip, path = json.loads(re.findall("^environment: (.*)", output, re.M)[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError) as error:
        raise DependencyError(f"Cannot list the packages of {python}.") from error
    return Environment(python, markers, build, pip, packages_in(path))


def packages_in(folders: list[str]) -> dict[str, Package]:
    found: dict[str, Package] = {}
    for files in metadata.distributions(path=folders):
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):  # a broken install
            fields = files.metadata
            if "Name" in fields:
                package = Package(
                    fields["Version"] or "",
                    tuple(_valid(fields.get_all("Requires-Dist") or ())),
                    tuple(fields.get_all("Provides-Extra") or ()),
                    json.loads(files.read_text("direct_url.json") or "{}"),
                    files,
                )
                found.setdefault(canonicalize_name(fields["Name"]), package)
    return found


def _valid(lines: Iterable[str]) -> Iterable[Requirement]:
    for line in lines:
        with contextlib.suppress(ValueError):
            yield Requirement(line)


def _address(url: str) -> str:
    """Without the scheme, credentials and fragment, which installers record differently."""
    return unquote(re.sub(r"^[\w+]+://([^/]*@)?|#.*", "", url))
