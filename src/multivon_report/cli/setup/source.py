"""Where CI gets multivon-report: it is on no registry, and has no address of its own."""

import contextlib
import json
import re
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from multivon_report.core.git.repository import Repo
from multivon_report.core.model.errors import UserError
from multivon_report.core.render.console import warn

GITHUB = "github.com"
ASK_FOR_SOURCE = (
    "Pass --source YOUR-ORG/multivon-report@COMMIT for a copy on GitHub, or "
    "--source https://HOST/GROUP/multivon-report@COMMIT."
)


class Hosted(NamedTuple):
    """A repository on a server. It never holds credentials."""

    server: str  # scheme, host and port
    path: str

    @property
    def host(self) -> str:
        return urlsplit(self.server).hostname or ""


class Source(NamedTuple):
    repository: Hosted
    ref: str


def hosted(address: str) -> Hosted | None:
    """From any address that git or pip takes. None for a folder."""
    address = address.strip().removeprefix("git+")
    if "://" not in address:
        address = re.sub(r"^((?:[^/@]+@)?[^/:]+):/?", r"ssh://\1/", address)
    with contextlib.suppress(ValueError):
        url = urlsplit(address)
        path, host = url.path.strip("/").removesuffix(".git"), url.hostname or ""
        if re.fullmatch(r"[\w.-]+(/[\w.-]+)+", path) and re.fullmatch(r"[\w.-]+", host):
            if url.scheme in ("http", "https"):
                return Hosted(f"{url.scheme}://{host}{f':{url.port}' if url.port else ''}", path)
            return Hosted(f"https://{host}", path)  # a runner has no SSH key
    return None


def remote_of(repo: Repo) -> Hosted | None:
    names = sorted(repo.run("remote").split(), key=lambda name: name != "origin")
    return hosted(repo.ask("config", f"remote.{names[0]}.url") or "") if names else None


def named_source(text: str) -> Source:
    address, _, ref = text.strip().rpartition("@")
    if ":" not in address:
        has_host = address.count("/") > 1 and "." in address.partition("/")[0]
        address = f"https://{address}" if has_host else f"https://{GITHUB}/{address}"
    repository = hosted(address)
    if not (repository and re.fullmatch(r"\w[\w./-]*", ref)):
        # The text is not repeated, since it may hold a token.
        raise UserError(f"--source needs a repository, then @ and a commit. {ASK_FOR_SOURCE}")
    return Source(repository, ref)


def installed_source() -> Source:
    record = None
    with contextlib.suppress(metadata.PackageNotFoundError):
        record = metadata.distribution("multivon-report").read_text("direct_url.json")
    if source := recorded_source(record or "{}"):
        return source
    raise UserError(
        "CI needs an address to get multivon-report from, and this copy was not installed from a "
        f"hosted git repository. {ASK_FOR_SOURCE}"
    )


def recorded_source(direct_url: str) -> Source | None:
    """What the installer's direct_url.json leads to."""
    record = json.loads(direct_url)
    url, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    if not url.startswith("file:"):
        repository = hosted(url)
        return Source(repository, commit) if repository and commit else None
    clone = Repo(Path(unquote(urlsplit(url).path)))
    # Not a repository further up: a copy inside another project is no clone of ours.
    if not ((clone.root / ".git").exists() and (repository := remote_of(clone))):
        return None
    if not (commit := commit or clone.commit("HEAD")):
        return None
    if not clone.ask("branch", "--remotes", "--contains", commit):
        warn(f"CI will fetch commit {commit[:10]} of {repository.path}. Push it from {clone.root}.")
    return Source(repository, commit)
