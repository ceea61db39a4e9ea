"""Which files hold pins. Every job runs this, so it starts no process and imports little."""

import codecs
import contextlib
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from multivon_report.core.model.errors import UserError
from multivon_report.core.store.files import MIB, read_bytes

LARGEST_PIN_FILE = 64 * MIB
LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock")
PYPROJECT = "pyproject.toml"
INCLUDE = re.compile(r"(-r|-c|--requirements?|--constraints?)[\s=]*(.+)")

_REQUIREMENTS = re.compile(r"(requirements/[^/]*|[^/]*(requirements|constraints)[^/]*)\.txt")

Reader = Callable[[str], bytes | None]


def beside(file: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), path))


def working_file(root: Path, path: str) -> bytes | None:
    file = root / path
    return read_bytes(file, "file", LARGEST_PIN_FILE) if os.path.isfile(file) else None


def is_requirements(path: str) -> bool:
    return posixpath.basename(path) not in (*LOCKS, PYPROJECT)


def pin_files_in(root: Path, folder: str, changed: Collection[str]) -> list[str]:
    """On either side: a file that only the base has is among the changed ones."""
    prefix = "" if folder == "." else f"{folder}/"
    names = {path.removeprefix(prefix) for path in changed if path.startswith(prefix)}
    for inner in ("", "requirements/"):
        with contextlib.suppress(OSError):
            names.update(inner + name for name in os.listdir(root / folder / inner))
    loose = sorted(filter(_REQUIREMENTS.fullmatch, names), key=lambda name: (len(name), name))
    return [prefix + name for name in (*LOCKS, *loose, PYPROJECT) if name in names]


def logical_lines(raw: bytes) -> list[str]:
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = raw.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    bare = "\n".join(re.sub(r"(^|\s)#.*", "", line).rstrip() for line in text.splitlines())
    return [line.strip() for line in f"{bare}\n".replace("\\\n", "").splitlines() if line.strip()]


def with_includes(paths: Iterable[str], read: Reader) -> dict[str, bool]:
    """The files and all that they include, each with whether it only constrains."""
    found: dict[str, bool] = {}
    included: dict[str, bool] = {}
    queue = list(paths)
    for path in queue:
        if path in found:
            continue
        found[path] = "constraints" in posixpath.basename(path)
        with contextlib.suppress(UserError):  # reported when the file is parsed
            for line in logical_lines(read(path) or b"") if is_requirements(path) else ():
                if (match := INCLUDE.fullmatch(line)) and "://" not in line:
                    target = beside(path, match[2].strip("'\""))
                    if not target.startswith(("/", "../")):
                        included[target] = included.get(target, True) and "-c" in match[1]
                        queue.append(target)
    return found | included
