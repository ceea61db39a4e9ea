"""Reading lock files."""

import json
import posixpath
import tomllib
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from urllib.parse import parse_qs, urlsplit

from attrs import evolve
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from multivon_report.core.dependencies.files import beside
from multivon_report.core.dependencies.pyproject import Table, git_url
from multivon_report.core.dependencies.records import Pin, PinFile


def read_lock(raw: bytes, file: str) -> PinFile:
    parse = json.loads if file.endswith("Pipfile.lock") else tomllib.loads
    found = _READERS[posixpath.basename(file)](parse(raw.decode("utf-8-sig")), file)
    # Bad values fail here, where the file can be named.
    for specifier in {pin.specifier for pin in found.versions}:
        SpecifierSet(specifier)
    for marker in {pin.marker for pin in (*found.versions, *found.declared)} - {""}:
        Marker(marker)
    return found


def _pin(package: Table, file: str, markers: Iterable[str], hashes: Iterable[str]) -> Pin:
    version = package.get("version", "").lstrip("=")
    alternatives = sorted(set(markers))
    return Pin(
        canonicalize_name(package["name"]),
        file,
        f"=={version}" if version else "",
        marker=" or ".join(f"({marker})" for marker in alternatives) if all(alternatives) else "",
        hashes=tuple(digest for digest in hashes if digest.startswith("sha256:")),
    )


def _location(file: str, place: str) -> str:
    return place if "://" in place or not place else beside(file, place)


def _uv(data: Table, file: str) -> PinFile:
    found = PinFile()
    for package in data.get("package", ()):
        source = package["source"]
        archives = (package.get("sdist", {}), *package.get("wheels", ()))
        hashes = (archive.get("hash", "") for archive in archives)
        pin = _pin(package, file, package.get("resolution-markers", ()), hashes)
        if "registry" in source:
            pin = evolve(pin, index=_location(file, source["registry"]))
        elif "git" in source:
            parts = urlsplit(source["git"])
            subdirectory = parse_qs(parts.query).get("subdirectory", [""])[0]
            address = f"{parts.scheme}://{parts.netloc}{parts.path}"
            pin = evolve(pin, url=git_url(address, parts.fragment, subdirectory))
        elif archive := source.get("url") or source.get("path"):
            pin = evolve(pin, url=_location(file, archive))
        else:
            pin = evolve(pin, local=True)
            for edge in chain(
                package.get("dependencies", ()),
                *package.get("optional-dependencies", {}).values(),
                *package.get("dev-dependencies", {}).values(),
            ):
                needed = _pin(edge, file, [edge.get("marker", "")], ())
                found.declared.append(evolve(needed, extras=tuple(edge.get("extra", ()))))
        found.versions.append(pin)
    return found


def _poetry(data: Table, file: str) -> PinFile:
    found = PinFile()
    for package in data.get("package", ()):
        markers = package.get("markers", "")
        if isinstance(markers, dict):  # by group, leaving out the groups that have none
            markers = [markers.get(group, "") for group in package.get("groups", markers)]
        hashes = (archive["hash"] for archive in package.get("files", ()))
        pin = _pin(package, file, [markers] if isinstance(markers, str) else markers, hashes)
        source = package.get("source", {})
        match source.get("type"):
            case "legacy":
                pin = evolve(pin, index=source["url"], index_name=source.get("reference", ""))
            case "git":
                commit = source.get("resolved_reference") or source["reference"]
                url = git_url(source["url"], commit, source.get("subdirectory", ""))
                pin = evolve(pin, url=url)
            case "file" | "url":
                pin = evolve(pin, url=_location(file, source["url"]))
            case "directory":
                pin = evolve(pin, local=True)
        found.versions.append(pin)
    return found


def _flat(package: Table, file: str, hashes: Iterable[str]) -> Pin:
    """PDM and Pipenv write the source and the whole marker on the package itself."""
    pin = _pin(package, file, [package.get("marker") or package.get("markers", "")], hashes)
    if "git" in package:
        commit = package.get("revision") or package.get("ref", "")
        return evolve(pin, url=git_url(package["git"], commit, package.get("subdirectory", "")))
    place = package.get("url") or package.get("file") or package.get("path", "")
    if place and "://" not in place and not place.endswith((".whl", ".tar.gz", ".zip")):
        return evolve(pin, local=True)
    return evolve(pin, url=_location(file, place))


def _pdm(data: Table, file: str) -> PinFile:
    return PinFile(
        [
            _flat(package, file, (archive["hash"] for archive in package.get("files", ())))
            for package in data.get("package", ())
        ]
    )


def _pipenv(data: Table, file: str) -> PinFile:
    indexes = {entry["name"]: entry["url"] for entry in data["_meta"].get("sources", ())}
    pins = [
        evolve(
            _flat({**package, "name": name}, file, package.get("hashes", ())),
            index=indexes.get(package.get("index"), ""),
        )
        for category in sorted(data.keys() - {"_meta"})
        for name, package in data[category].items()
    ]
    return PinFile(pins, pins)


def _pylock(data: Table, file: str) -> PinFile:
    pins = []
    for package in data.get("packages", ()):
        archives = (package.get("sdist", {}), *package.get("wheels", ()))
        digests = (archive.get("hashes", {}).get("sha256") for archive in archives)
        source = package.get("archive") or package.get("directory") or {}
        if vcs := package.get("vcs"):
            source = {**vcs, "git": vcs["url"], "revision": vcs["commit-id"]}
        pin = _flat({**package, **source}, file, (f"sha256:{it}" for it in digests if it))
        pins.append(evolve(pin, index=package.get("index", "")))
    return PinFile(pins, pins)


_READERS: Mapping[str, Callable[[Table, str], PinFile]] = {
    "uv.lock": _uv,
    "poetry.lock": _poetry,
    "pdm.lock": _pdm,
    "pylock.toml": _pylock,
    "Pipfile.lock": _pipenv,
}
