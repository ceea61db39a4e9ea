"""Reading requirements files."""

import re
from urllib.parse import unquote

from attrs import evolve
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from multivon_report.core.dependencies.files import INCLUDE, beside, logical_lines
from multivon_report.core.dependencies.records import Option, Pin, PinFile

_OPTION = re.compile(r"(?:^|\s)(--[a-z-]+|-[a-z])(?:[\s=]*(\"[^\"]*\"|'[^']*'|[^\s=-]\S*))?")
_LONG_FLAGS = {"-i": "--index-url", "-f": "--find-links"}
_ARCHIVES = (".whl", ".tar.gz", ".zip", ".tar.bz2", ".tgz")
_UNNAMED = re.compile(r"[\w+]+://|file:|[./$]|[^@;\s]*/|[^@;\s]+\.(whl|tar\.gz|zip)\b")


def read_requirements(raw: bytes, file: str, folder: str, only_constrains: bool) -> PinFile:
    """`folder` is where the installer is taken to run, which is where paths start from."""
    found = PinFile()
    for line in logical_lines(raw):
        line = re.sub(r"^(-e|--editable)[\s=]*", "", line)
        if INCLUDE.fullmatch(line):
            if "://" in line:
                found.unreadable.append(line)
        elif line.startswith("-"):
            for flag, value in _OPTION.findall(line):
                if flag != "--require-hashes":  # a pin that has hashes is checked anyway
                    found.options.append(
                        Option(_LONG_FLAGS.get(flag, flag), value.strip("'\""), file)
                    )
        else:
            try:
                pin = parse_pin(re.split(r"\s--", line)[0].strip(), file, folder)
            except ValueError:
                found.unreadable.append(line)
                continue
            if pin:
                hashes = tuple(re.findall(r"--hash[\s=]+(\S+)", line))
                found.versions.append(evolve(pin, hashes=hashes))
                if not only_constrains:
                    found.declared.append(pin)
    return found


def parse_pin(text: str, file: str, folder: str) -> Pin | None:
    """None for a folder with no name, such as `.`."""
    name_is_guessed = False
    if _UNNAMED.match(text):
        match = re.fullmatch(r"(.*?)(\[[\w,. -]*\])?(?:\s*;\s*(.*))?", text)
        assert match
        location, extras, marker = match.groups("")
        if _is_folder(location):
            return None
        name, name_is_guessed = _name_in(location)
        location = location.replace(" ", "%20")
        text = f"{name}{extras} @ {location}" + (f" ; {marker}" if marker else "")
    requirement = Requirement(text)
    url = requirement.url or ""
    return Pin(
        canonicalize_name(requirement.name),
        file,
        str(requirement.specifier),
        url
        if not url or "://" in url
        else beside(f"{folder}/", unquote(url.removeprefix("file:"))),
        str(requirement.marker or ""),
        tuple(sorted(requirement.extras)),
        local=bool(url) and _is_folder(url),
        name_is_guessed=name_is_guessed,
    )


def _is_folder(location: str) -> bool:
    is_on_disk = "://" not in location or location.startswith("file:")
    return is_on_disk and not location.partition("#")[0].endswith(_ARCHIVES)


def _name_in(location: str) -> tuple[str, bool]:
    """The package's name, and whether that is a guess."""
    if egg := re.search(r"[#&]egg=([\w.-]+)", location):
        return egg[1], False
    address = re.sub(r"[?#].*", "", location).rstrip("/")
    address = re.sub(r"(://[^/]*/[^@]*)@.*|/archive/.*", lambda match: match[1] or "", address)
    last = address.rpartition("/")[2]
    return re.sub(r"(-\d.*|\.git|\.zip|\.tar\.gz)$", "", last), not last.endswith(".whl")
