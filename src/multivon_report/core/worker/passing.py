"""Takes a suite file past its earlier `run` calls, with no results and without making any up.

A statement that would use such results is left out. The others set up what comes later, so they
run, but may not reach outside the process. Once no call lies ahead, the file is stopped.
"""

from __future__ import annotations

import ast
import contextlib
import itertools
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NoReturn

from .ahead import Ahead, Place, header_of
from .hooks import compile_with_hooks, hooked_nodes
from .paths import Tree
from .results_in_use import ResultsInUse, names_in
from .run_calls import is_run_method

_OUTWARD = {"socket.connect", "http.client.send", "subprocess.Popen", "os.system", "os.posix_spawn"}


class Refusal(BaseException):
    """The file loads but cannot be gated. No `except Exception` in it may swallow this."""


class NoResult(BaseException):
    """Ends the statement that wanted the results of a call that was passed over."""


class Stop(BaseException):
    """Unwinds the file, so that its `finally` blocks run and its reporting code does not."""


class _Blank:
    """Stands for results until their statement has made its other calls. It has no value."""

    def __getattr__(self, name: str) -> _Blank:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def _still_blank(self, *args: Any, **options: Any) -> Any:
        return self

    def _wanted(self, *args: Any) -> NoReturn:
        raise NoResult

    __call__ = __getitem__ = __lt__ = __le__ = __gt__ = __ge__ = _still_blank
    __add__ = __radd__ = __sub__ = __mul__ = __rmul__ = __truediv__ = __round__ = _still_blank
    __bool__ = __iter__ = __len__ = __float__ = __int__ = __repr__ = __eq__ = _wanted
    __format__ = _wanted
    __hash__ = object.__hash__


class Passing:
    """`hooks.py` makes the file call its public methods."""

    def __init__(self, tree: Tree, filename: str) -> None:
        self._tree, self._filename = tree, filename
        self._ahead = Ahead(tree, filename)
        self.finder, self.source = self._ahead.finder, self._ahead.source
        self._nodes = hooked_nodes(self.source)
        self._places: dict[FrameType, Place] = {}
        self._guarding = self._in_cleanup = False
        self.refusal = ""  # kept, since the file may catch anything
        self.start_afresh()

    def start_afresh(self) -> None:
        self._ahead.passed, self._finished, self._results = 0, False, ResultsInUse()

    def compile(self) -> CodeType:
        return compile_with_hooks(self.source, self._filename, self._nodes, self)

    def finish(self) -> None:
        """From now on the file runs as it is written."""
        self._finished = True

    def arrive(self) -> None:
        """At a `run` call, which is then either served or passed over."""
        self._ahead.passed += 1

    def more_ahead(self) -> int:
        """The line of a call that may come after the present one, or 0."""
        stuck = self._ahead.out_of_reach()
        lines = (self._ahead.in_frame(frame, place) for frame, place in list(self._places.items()))
        if (
            line := next(filter(None, lines), 0)
        ) and threading.current_thread() is not threading.main_thread():
            stuck = f"{self._tree.relative(self._filename)}:{line}"
        if stuck:
            self._refuse(stuck, "that takes place on another thread or in another file's function")
        return line

    def pass_over(self) -> Any:
        """In place of a `run` call."""
        if not self._guarding:
            self._guarding = True
            sys.addaudithook(self._guard)
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        frame = next((frame for frame in frames if frame in self._places), None)
        if frame and self._ahead.in_statement(frame, self._places[frame]):
            return _Blank()
        raise NoResult

    # The hooks.

    def listening(self) -> bool:
        return not self._finished

    @contextlib.contextmanager
    def _scope(self, frame: FrameType) -> Iterator[None]:
        try:
            yield
        finally:
            self._places.pop(frame, None)

    def function(self) -> contextlib.AbstractContextManager[None]:
        return self._scope(sys._getframe(1))

    def loop(self, number: int, items: Any) -> Any:
        # These cannot say how many rounds are left, and making a list of them does no harm.
        listed = isinstance(items, (enumerate, zip, itertools.product)) and self._may_matter(number)
        iterator = iter(list(items) if listed else items)
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
        if frame := next((frame for frame in frames if frame in self._places), None):
            self._places[frame].loops[self._nodes[number]] = iterator
        return iterator

    def _may_matter(self, number: int) -> bool:
        loop = self._nodes[number]
        whole = self.source.parent[loop] if isinstance(loop, ast.comprehension) else loop
        return bool(self.finder.calls([whole], self.source, names_in(sys._getframe(2))))

    def wanted(self, number: int) -> bool:
        frame, statement = sys._getframe(1), self._nodes[number]
        assert isinstance(statement, ast.stmt)
        place = self._places.setdefault(frame, Place())
        place.statement, place.passed = statement, self._ahead.passed
        if not self._ahead.passed:
            return True
        results, self._in_cleanup = self._results, self._is_cleanup(statement)
        calls = (
            [] if self._finished else self.finder.calls([statement], self.source, names_in(frame))
        )
        if not (calls or self._finished or self._in_cleanup or self.more_ahead()):
            self.finish()
            raise Stop
        if calls:
            header = header_of(statement)
            direct = [c for c in calls if is_run_method(getattr(c, "func", c))]
            own = header if hasattr(statement, "body") else direct
            if results.needs_unset(header, frame, but_for_its_own=True) or results.needs_unfilled(
                own, frame
            ):
                self._refuse_here(calls[0].lineno, "it depends on an earlier call's results")
            results.set_anew(header if hasattr(statement, "body") else (), frame)
            return True
        if results.needs_unset([statement], frame) or results.needs_unfilled([statement], frame):
            results.left_out(statement, frame)
            return False
        results.set_anew([statement], frame)
        return True

    @contextlib.contextmanager
    def _statement(self, frame: FrameType) -> Iterator[None]:
        try:
            yield
        except (NoResult, NameError) as error:
            if isinstance(error, NameError) and not self._results.is_unset(error.name):
                raise
            place = self._places[frame]
            assert place.statement
            inside = self.finder.calls(
                getattr(place.statement, "body", []) + getattr(place.statement, "orelse", []),
                self.source,
                names_in(frame),
            )
            if line := inside[0].lineno if inside else self._ahead.in_statement(frame, place):
                self._refuse_here(line, "it depends on an earlier call's results")
            self._results.left_out(place.statement, frame)
        else:
            place = self._places[frame]
            if (
                place.statement
                and not hasattr(place.statement, "body")
                and self._ahead.passed > place.passed
            ):
                self._results.left_out(place.statement, frame)

    def statement(self) -> contextlib.AbstractContextManager[None]:
        return self._statement(sys._getframe(1))

    def no_result(self) -> Any:
        """In place of a `return` that was left out."""
        others = [(f, place) for f, place in self._places.items() if f is not sys._getframe(1)]
        if any(itertools.starmap(self._ahead.in_statement, others)):
            return _Blank()
        raise NoResult

    def _is_cleanup(self, statement: ast.stmt) -> bool:
        chain = [statement, *self.source.ancestors(statement)]
        return any(
            child in getattr(parent, "finalbody", ()) for child, parent in itertools.pairwise(chain)
        )

    def _guard(self, event: str, args: tuple[Any, ...]) -> None:
        if self._finished or self._in_cleanup or not self._ahead.passed:
            return
        written = (
            event == "open" and isinstance(args[0], (str, os.PathLike)) and args[2] & os.O_WRONLY
        )
        if event in _OUTWARD or (written and self._tree.relative(os.fspath(args[0]))):
            frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
            ours = next((n for n, frame in enumerate(frames) if frame in self._places), None)
            # Libraries look at the machine as they are imported.
            if ours is not None and not any(
                "importlib" in f.f_code.co_filename for f in frames[:ours]
            ):
                does = "writes a file" if written else "uses the network or starts a program"
                line = self.more_ahead() or frames[ours].f_lineno
                self._refuse_here(line, f"line {frames[ours].f_lineno} before it {does}")

    def _refuse_here(self, line: int, why: str) -> NoReturn:
        self._refuse(f"{self._tree.relative(self._filename)}:{line}", why)

    def _refuse(self, where: str, why: str) -> NoReturn:
        self.finish()
        self.refusal = self.refusal or (
            f"the `run` call at {where} cannot be reached safely, since {why}. Set all suites up "
            "first and then run one after the other, or give each its own file"
        )
        raise Refusal(self.refusal)
