"""Notes which files the suite really uses, and traffic that the meter cannot see."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from .paths import Tree
from .protocol import FilesUsed
from .step import current_step

_PROVIDER_REQUEST = re.compile(
    rb"POST \S*(completions|/messages|/responses|/embeddings|[gG]enerateContent|/invoke|/converse)"
)
_OUTSIDE_WORK = {"socket.connect", "subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"}
_FILE_EVENTS = {"open", "os.listdir", "os.scandir", "os.mkdir", "sqlite3.connect"}


class Watch:
    """An audit hook on the whole process."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._relative = lru_cache(maxsize=None)(tree.relative)
        self._opened: set[str] = set()
        self._listed: set[str] = set()
        self._made: list[str] = []
        self._paused = False
        self._reporting = threading.Lock()
        self._reported = (0, 0, 0)
        self._known: dict[str, set[str]] = defaultdict(set)
        sys.addaudithook(self._observe)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._paused = True
        try:
            yield
        finally:
            self._paused = False

    def news(self) -> FilesUsed | None:
        """The project's files that were used since the last call, if there are any."""
        if self._reported == (counts := (len(sys.modules), len(self._opened), len(self._listed))):
            return None
        tree = self._tree
        with self._reporting:
            self._reported = counts
            modules = self._unreported("module", tree.modules().values())
            opened = self._unreported("file", self._opened)
            listed = self._unreported("folder", self._listed)
        files = FilesUsed(
            self._own(modules),
            self._own(opened),
            self._own(listed),
            self._from_head(modules),
            self._from_head(opened),
            sorted(filter(tree.installed_copy, modules)),
        )
        return files if any(vars(files).values()) else None

    def _unreported(self, kind: str, paths: Iterable[str]) -> list[str]:
        new = set(paths) - self._known[kind]
        self._known[kind] |= new
        return list(new)

    def _from_head(self, paths: list[str]) -> list[str]:
        tree = self._tree
        foreign = [] if tree.root == tree.head_root else [p for p in paths if not self._relative(p)]
        return sorted(filter(None, (self._relative(path, tree.head_root) for path in foreign)))

    def remove_empty_folders(self) -> None:
        """Suites make folders for the reports that we keep them from writing."""
        for folder in reversed(self._made):
            with contextlib.suppress(OSError):
                os.rmdir(folder)

    def _own(self, paths: list[str]) -> list[str]:
        return sorted(set(filter(None, map(self._relative, paths))))

    def _observe(self, event: str, args: tuple[Any, ...]) -> None:
        if event in _FILE_EVENTS:
            if not self._paused and isinstance(args[0], (str, bytes, os.PathLike)):
                self._note_file(event, os.path.abspath(os.fsdecode(args[0])), args)
        elif (event in _OUTSIDE_WORK or event == "http.client.send") and (
            step := current_step.get()
        ):
            step.reached_out = True
            if event == "http.client.send" and isinstance(args[1], bytes):
                step.bypassed_meter |= bool(_PROVIDER_REQUEST.match(args[1]))

    def _note_file(self, event: str, path: str, args: tuple[Any, ...]) -> None:
        # Imports are read from sys.modules; their searches would make every folder look used.
        if "importlib._bootstrap" in (caller := sys._getframe(2).f_code.co_filename):
            return
        if event == "os.mkdir":
            if self._relative(path) and not os.path.exists(path):
                self._made.append(path)
        elif event in ("os.listdir", "os.scandir"):
            if "importlib" not in caller:
                self._listed.add(path)
        elif event != "open" or not args[2] & os.O_WRONLY:
            self._opened.add(path)
