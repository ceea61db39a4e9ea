"""Telling an installer where the project's packages come from."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

from multivon_report.core.dependencies.records import Pin, SidePins

_UV_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL")


def option_lines(side: SidePins, root: Path) -> Iterator[str]:
    for option in side.options:
        value = option.value
        if option.flag == "--find-links" and not re.search(r"://|\$", value):
            # As pip does: beside the file if it is there, or else where the installer runs.
            starts = ((root / option.file).parent, root / side.folder)
            if not (found := [start / value for start in starts if (start / value).exists()]):
                continue
            value = found[0].resolve().as_uri()
        yield f"{option.flag} {value}".strip()


def pin_lines(pin: Pin, root: Path) -> Iterator[str]:
    if pin.index and "://" not in pin.index:
        for folder in (root / pin.index, root / pin.index / pin.name):
            if folder.is_dir():
                yield f"--find-links {folder.resolve().as_uri()}"
    url = pin.url if "://" in pin.url or not pin.url else (root / pin.url).resolve().as_uri()
    hashes = "".join(f" --hash={digest}" for digest in pin.hashes)
    yield (f"{pin.name} @ {url}" if url else pin.name + pin.specifier) + hashes


def index_variables(pin: Pin, env: Mapping[str, str], for_uv: bool) -> dict[str, str]:
    """Variables, since arguments show in process lists."""
    names = _UV_INDEX_VARIABLES if for_uv else ("PIP_INDEX_URL", *_UV_INDEX_VARIABLES)
    users = next((env[name] for name in names if env.get(name)), "")
    # An index with no name was only the default of whoever locked, so the user's mirror wins.
    if "://" not in pin.index or (users and not pin.index_name):
        return {"PIP_INDEX_URL": re.sub(r"^[\w-]+=", "", users)} if users and not for_uv else {}
    url = _with_credentials(pin, env)
    if for_uv:
        return {"UV_INDEX": f"{url} {env.get('UV_INDEX', '')}".strip()}
    return {"PIP_INDEX_URL": url}


def _with_credentials(pin: Pin, env: Mapping[str, str]) -> str:
    name = re.sub(r"\W", "_", pin.index_name).upper()
    for prefix in (f"UV_INDEX_{name}_", f"POETRY_HTTP_BASIC_{name}_"):
        user, password = (quote(env.get(prefix + it, ""), "") for it in ("USERNAME", "PASSWORD"))
        if user or password:
            return re.sub(r"://([^/]*@)?", f"://{user}:{password}@", pin.index, count=1)
    return pin.index
