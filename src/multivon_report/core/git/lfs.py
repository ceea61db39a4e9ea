"""Git LFS content for another commit, wherever the head's checkout has content."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from attrs import frozen

from multivon_report.core.model.errors import UserError
from multivon_report.core.store.files import check_size

_LARGEST_POINTER = 1024
_POINTER = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n(?P<extensions>(?:ext-.*\n)*)"
    rb"oid sha256:(?P<oid>[0-9a-f]{64})\r?\nsize (?P<size>[0-9]+)\s*"
)
_TRANSFER_SETTINGS = re.compile(
    r"(lfs|remote|url|http|credential|ssh|protocol)\.|core\.(sshcommand|askpass)$"
)
_MOST_NAMED = 3
# Makes git give pointers, so that only the head decides which become content.
FILTER_OFF = {
    "filter.lfs.process": "",
    "filter.lfs.smudge": "",
    "filter.lfs.clean": "",
    "filter.lfs.required": "false",
}


class Unavailable(Exception):
    """Content is needed and cannot be had."""


class Git(Protocol):
    """The part of `Repo` that is used here, since `Repo` reads files through this module."""

    def __init__(self, root: Path) -> None: ...
    @property
    def root(self) -> Path: ...
    def output(self, *args: str, config: Sequence[tuple[str, str]]) -> bytes: ...
    def run(self, *args: str, config: Mapping[str, str] | None = None) -> str: ...
    def ask(self, *args: str) -> str | None: ...
    def paths(self, command: str, *args: str) -> list[str]: ...


@frozen
class Pointer:
    """What git stores in place of a large file."""

    oid: str
    size: int
    has_extensions: bool

    @classmethod
    def parse(cls, content: bytes) -> "Pointer | None":
        match = _POINTER.fullmatch(content) if len(content) <= _LARGEST_POINTER else None
        if match is None:
            return None
        return cls(match["oid"].decode(), int(match["size"]), bool(match["extensions"]))

    @classmethod
    def read(cls, file: Path) -> "Pointer | None":
        return cls.parse(file.read_bytes()) if file.stat().st_size <= _LARGEST_POINTER else None

    def place_in(self, storage: Path) -> Path:
        return storage / "objects" / self.oid[:2] / self.oid[2:4] / self.oid

    def describes(self, file: Path) -> bool:
        if not file.is_file() or file.stat().st_size != self.size:
            return False
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == self.oid


def unlogged_storage(folder: Path) -> dict[str, str]:
    """On an error git-lfs logs its environment, token and all, unless a file is in the way."""
    folder.mkdir(exist_ok=True)
    (folder / "logs").touch()
    return {"lfs.storage": str(folder)}


def fill_in(checkout: Git, head: Git, origin: Git, prefix: str) -> None:
    """Replaces a checkout's pointers from `origin`, where `head` has content under `prefix`."""
    pointers = {path: pointer for path, pointer in _large_files(checkout).items() if pointer}
    in_head = {prefix + path: pointer for path, pointer in pointers.items()}
    for path, source in _LargeFiles(head, origin).contents(in_head).items():
        # A copy, since the suite may write to its data.
        shutil.copyfile(source, checkout.root / path.removeprefix(prefix))


def content_of(head: Git, path: str, blob: bytes, limit: int, label: str) -> bytes:
    """What `blob` points to, if it is a pointer and the head has content. Otherwise `blob`."""
    pointer, files = Pointer.parse(blob), _LargeFiles(head, head)
    if pointer is None or not files.wants_content(path, pointer):
        return blob
    check_size(pointer.size, limit, label)
    return files.contents({path: pointer})[path].read_bytes()


class _LargeFiles:
    """Goes by the head's files, since LFS settings do not tell what was pulled."""

    def __init__(self, head: Git, origin: Git) -> None:
        self._head, self._origin = head, origin

    def contents(self, pointers: Mapping[str, Pointer]) -> dict[str, Path]:
        """A file with the content of each path that should have any, fetched in one batch."""
        wanted = {path: p for path, p in pointers.items() if self.wants_content(path, p)}
        if extended := [path for path, pointer in wanted.items() if pointer.has_extensions]:
            raise Unavailable(
                f"Git LFS extensions are not supported, and the base uses one for "
                f"{_listed(extended)}. Pass a saved run as --baseline."
            )
        local = {path: self._local_copy(path, pointer) for path, pointer in wanted.items()}
        if missing := {path: wanted[path] for path, file in local.items() if file is None}:
            _download(self._origin, missing, self._storage)
        return {path: file or wanted[path].place_in(self._storage) for path, file in local.items()}

    @cached_property
    def _storage(self) -> Path:
        git_folder = self._origin.root / self._origin.run("rev-parse", "--git-common-dir")
        return git_folder / (self._origin.ask("config", "lfs.storage") or "lfs")

    @cached_property
    def _head_files(self) -> dict[str, Pointer | None]:
        return _large_files(self._head, "--others", "--exclude-standard")

    @cached_property
    def _head_pointers(self) -> set[Pointer]:
        return set(filter(None, self._head_files.values()))

    @cached_property
    def _head_content_by_size(self) -> dict[int, list[Path]]:
        by_size: dict[int, list[Path]] = {}
        for path, pointer in self._head_files.items():
            file = self._head.root / path
            if pointer is None and (size := file.stat().st_size):  # LFS never stores an empty file
                by_size.setdefault(size, []).append(file)
        return by_size

    def wants_content(self, path: str, pointer: Pointer) -> bool:
        if (file := self._head.root / path).is_file():
            return Pointer.read(file) is None
        if pointer in self._head_pointers:  # moved, and not pulled
            return self._in_head(pointer) is not None
        only_pointers = self._head_pointers and not self._head_content_by_size
        return not only_pointers or pointer.place_in(self._storage).is_file()

    def _in_head(self, pointer: Pointer) -> Path | None:
        alike = self._head_content_by_size.get(pointer.size, [])
        return next(filter(pointer.describes, alike), None)

    def _local_copy(self, path: str, pointer: Pointer) -> Path | None:
        likely = (pointer.place_in(self._storage), self._head.root / path)
        return next(filter(pointer.describes, likely), None) or self._in_head(pointer)


def _large_files(repo: Git, *also: str) -> dict[str, Pointer | None]:
    """The checkout's LFS files, with None for those that have their content."""
    listing = ("ls-files", "-z", "--cached", *also)
    paths = repo.run("--no-literal-pathspecs", *listing, "--", ":(attr:filter=lfs)").split("\0")
    files = {path: repo.root / path for path in paths if path}
    return {
        path: Pointer.read(file)
        for path, file in files.items()
        if file.is_file() and not file.is_symlink()
    }


def _download(repo: Git, missing: Mapping[str, Pointer], storage: Path) -> None:
    """From a scratch repository, since git-lfs edits the config of the one it runs in."""
    with tempfile.TemporaryDirectory(prefix="multivon-report-lfs-") as folder:
        scratch, downloads = type(repo)(Path(folder)), Path(folder) / ".git" / "lfs"
        commit = _commit_pointers(scratch, missing.values())
        if lfs_config := _lfs_config(repo):
            (scratch.root / ".lfsconfig").write_bytes(lfs_config)
        inherited = _settings(scratch)
        config = [setting for setting in _settings(repo) if setting not in inherited]
        config += [*unlogged_storage(downloads).items(), ("lfs.fetchrecentalways", "false")]
        cause = ""
        for remote in sorted(repo.run("remote").split(), key=lambda name: name != "origin"):
            try:
                scratch.output(
                    "lfs", "fetch", "--include=", "--exclude=", remote, commit, config=config
                )
            except UserError as error:
                cause = cause or _cause(error)
            missing = {
                path: pointer
                for path, pointer in missing.items()
                if not _keep(pointer, downloads, storage)
            }
            if not missing:
                return
    raise Unavailable(
        f"The base's Git LFS content of {_listed(missing)} is not here and could not be fetched: "
        f"{cause or 'no remote has it'}. Run `git lfs fetch REMOTE BASE_COMMIT` first, with "
        "git-lfs installed and credentials that can read the repository."
    )


def _commit_pointers(scratch: Git, pointers: Iterable[Pointer]) -> str:
    """A commit of just these, since `git lfs fetch` takes commits and not objects."""
    scratch.run("init", "--quiet", "--template=")
    for pointer in pointers:
        (scratch.root / pointer.oid).write_text(
            "version https://git-lfs.github.com/spec/v1\n"
            f"oid sha256:{pointer.oid}\nsize {pointer.size}\n"
        )
    scratch.run("add", "--force", ".")
    author = {"user.name": "multivon-report", "user.email": "multivon-report@localhost"}
    scratch.run("commit", "--quiet", "--no-gpg-sign", "--message=Pointers", config=author)
    return scratch.run("rev-parse", "HEAD")


def _lfs_config(repo: Git) -> bytes:
    if (file := repo.root / ".lfsconfig").is_file():
        return file.read_bytes()
    return os.fsencode(repo.ask("cat-file", "blob", "HEAD:.lfsconfig") or "")


def _settings(repo: Git) -> list[tuple[str, str]]:
    """Those that say how to reach the remote, with `fetch_config` among them."""
    entries = (entry.partition("\n") for entry in repo.paths("config", "--list"))
    return [
        (key, value if has_value else "true")
        for key, has_value, value in entries
        if _TRANSFER_SETTINGS.match(key)
    ]


def _keep(pointer: Pointer, downloads: Path, storage: Path) -> bool:
    """Moves a download into the repository's store, so that the next job has it."""
    downloaded, kept = pointer.place_in(downloads), pointer.place_in(storage)
    if downloaded.is_file():
        kept.parent.mkdir(parents=True, exist_ok=True)
        partial = kept.with_suffix(f".{os.getpid()}.tmp")
        shutil.move(downloaded, partial)
        partial.replace(kept)
    return pointer.describes(kept)


def _cause(error: UserError) -> str:
    said = str(error).partition(": ")[2]
    if "'lfs' is not a git command" in said:
        return "git-lfs is not installed"
    lines = (line for line in said.splitlines() if line and not line.startswith("Fetching"))
    return next(lines, said).rstrip(".")


def _listed(paths: Iterable[str]) -> str:
    names = sorted(paths)
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
