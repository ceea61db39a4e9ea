"""Notes which files the suite really uses, and traffic that the meter cannot see."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from .paths import Tree
from .protocol import ANY_FILE, FilesUsed
from .step import current_step
from .wire import being_sent

_PROVIDER_REQUEST = re.compile(
    rb"POST \S*(completions|/messages|/responses|/embeddings|[gG]enerateContent|/invoke|/converse)"
)
_PROGRAMS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"}
_OUTSIDE_WORK = {*_PROGRAMS, "socket.connect", "http.client.send"}
_STARTERS = {"subprocess", "os", "asyncio", (__package__ or "").partition(".")[0]}
_NEVER_SERVE = {"platform", "ctypes", "uuid", "multivon_eval"}  # they run uname, git and the like
_FILE_EVENTS = {"open", "os.listdir", "os.scandir", "os.mkdir", "sqlite3.connect"}


class Watch:
    """An audit hook on the whole process."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._relative = functools.cache(tree.relative)
        self._seen: set[tuple[str, str, int | None]] = (
            set()
        )  # how, the path, and by which evaluator
        self._news: list[tuple[str, str, int | None]] = []
        self._modules: set[str] = set()
        self._module_count = 0
        self._made: list[str] = []
        self._paused = False
        self._reporting = threading.Lock()
        self._stat = os.stat
        self.may_serve = False  # it has opened a port, or started a program that may have
        sys.addaudithook(self._observe)
        for name in ("stat", "lstat", "access"):  # os.path.exists raises no audit event
            setattr(os, name, self._noting(getattr(os, name)))

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._paused = True
        try:
            yield
        finally:
            self._paused = False

    def news(self) -> FilesUsed | None:
        """The project's files that were used since the last call, if there are any."""
        if not self._news and self._module_count == len(sys.modules):
            return None
        tree, files = self._tree, FilesUsed()
        with self._reporting:
            self._module_count = len(sys.modules)
            modules = set(tree.modules().values()) - self._modules
            self._modules |= modules
            news = [self._news.pop() for _ in range(len(self._news))]
            files.missed += [f"*/{name}.py" for name in tree.failed_imports]
            tree.failed_imports.clear()
        files.installed_copies += filter(tree.installed_copy, modules)
        for how, path, evaluator in (*news, *(("imported", path, None) for path in modules)):
            if name := path if path == ANY_FILE else self._relative(path):
                if evaluator is not None and how == "opened":
                    files.graded_with.append((evaluator, name))
                else:
                    getattr(files, how).append(name)
            elif path not in tree.lent and (name := self._relative(path, tree.home)):
                {"imported": files.head_modules, "opened": files.head_files}.get(how, []).append(
                    name
                )
        return files if any(vars(files).values()) else None

    def on_listening(self, report: Callable[[], None]) -> None:
        """Listening raises no audit event, and libraries bind a socket merely to test IPv6."""
        listen = socket.socket.listen

        def noting_listen(*args: Any) -> None:
            self.may_serve = True
            report()
            listen(*args)

        socket.socket.listen = noting_listen  # type: ignore[method-assign]

    def remove_empty_folders(self) -> None:
        """Suites make folders for the reports that we keep them from writing."""
        for folder in reversed(self._made):
            with contextlib.suppress(OSError):
                os.rmdir(folder)

    def _noting(self, look: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(look)
        def noting(path: Any, *args: Any, **options: Any) -> Any:
            if isinstance(path, (str, os.PathLike)) and options.get("dir_fd") is None:
                caller = sys._getframe(1).f_code.co_name
                if "realpath" not in caller:  # our own, among others
                    self._note("probed", path)
            return look(path, *args, **options)

        for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if look in abilities:
                abilities.add(noting)
        return noting

    def _observe(self, event: str, args: tuple[Any, ...]) -> None:
        if event in _FILE_EVENTS:
            if isinstance(args[0], (str, bytes, os.PathLike)):
                self._note_event(event, args)
            return
        if event in _PROGRAMS and _starting_package() not in _NEVER_SERVE:
            self.may_serve = True
            self._record(("probed", ANY_FILE, None))
        if event in _OUTSIDE_WORK and (step := current_step.get()):
            step.reached_out = True
            if event == "http.client.send" and isinstance(args[1], bytes) and not being_sent.get():
                step.bypassed_meter |= bool(_PROVIDER_REQUEST.match(args[1]))
            if event in _PROGRAMS and step.evaluator is not None:
                self._record(("opened", ANY_FILE, step.evaluator))

    def _note_event(self, event: str, args: tuple[Any, ...]) -> None:
        # Imports are read from sys.modules; their searches would make every folder look used.
        if "importlib._bootstrap" in (caller := sys._getframe(2).f_code.co_filename):
            return
        if event == "os.mkdir":
            path = os.path.abspath(os.fsdecode(args[0]))
            if self._relative(path) and not os.path.exists(path):
                self._made.append(path)
        elif event in ("os.listdir", "os.scandir"):
            if "importlib" not in caller:
                self._note("listed", args[0])
        elif event == "sqlite3.connect":  # it may be a URI
            self._note("opened", os.fsdecode(args[0]).removeprefix("file:").partition("?")[0])
        else:
            self._note("written" if args[2] & os.O_WRONLY else "opened", args[0])

    def _note(self, how: str, path: Any) -> None:
        if self._paused:
            return
        step = current_step.get()
        with contextlib.suppress(ValueError, FileNotFoundError):  # a bad path; no working folder
            absolute = os.path.abspath(os.fsdecode(path))
            if self._record((how, absolute, step.evaluator if step else None)):
                try:
                    self._stat(absolute)
                except OSError:
                    self._record(("missed", absolute, None))

    def _record(self, use: tuple[str, str, int | None]) -> bool:
        if new := use not in self._seen:
            self._seen.add(use)
            self._news.append(use)
        return new


def _starting_package() -> str:
    """Whose code is starting a program."""
    names = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    return next((top for name in names if (top := name.partition(".")[0]) not in _STARTERS), "")
