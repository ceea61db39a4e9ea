"""Makes a side import its own checkout, wherever installs and variables point."""

from __future__ import annotations

import json
import os
import site
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from traceback import FrameSummary

# These tell a child process its side, and where to report its calls.
TREE_VARIABLE, METER_VARIABLE = "MULTIVON_REPORT_TREE", "MULTIVON_REPORT_METER"
_MOST_FRAMES = 3
_OWN_FOLDER = os.path.dirname(os.path.realpath(__file__))


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


class Tree:
    """One side's checkout and packages. It is also an import hook that keeps the side to them.

    `home` is the user's own checkout, where installs and variables point.
    """

    def __init__(
        self,
        root: str,
        home: str,
        packages: str = "",
        hidden: Sequence[str] = (),
        sources: list[str] | None = None,
    ) -> None:
        self.root, self.home, self._packages, self._hidden = root, home, packages, hidden
        self.lent: set[str] = set()  # the other side's files that came with a case
        self.failed_imports: list[str] = []
        self._site = [os.path.realpath(p) for p in (*site.getsitepackages(), site.USER_SITE) if p]
        prefixes = {os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)}
        # A virtualenv often lies inside the checkout, and belongs to both sides.
        self._installed = [
            *self._site,
            _OWN_FOLDER,
            *filter(None, [packages and os.path.realpath(packages)]),
            *(prefix for prefix in prefixes if not _within(self.home, prefix)),
        ]
        self._copies: set[str] = set()
        if sources is None:
            projects = [os.getcwd(), root, *self._projects_installed_as_copies()]
            sources = [path for project in projects for path in (project, f"{project}/src")]
        self._sources = sources
        self.arguments = [root, home, packages, list(hidden), sources]  # for a child's Tree

    def relative(self, path: str, root: str | None = None) -> str | None:
        """The path from the checkout's root, if it is one of the project's own files."""
        root = root or self.root
        real = os.path.realpath(path)
        if not _within(real, root) or any(_within(real, folder) for folder in self._installed):
            return None
        return None if path.startswith("<") else os.path.relpath(real, root)

    def with_own_frames(self, error: str, frames: Sequence[FrameSummary]) -> str:
        """The error with the project's lines of its traceback, the innermost first."""
        names = ((self.relative(frame.filename), frame.lineno) for frame in reversed(frames))
        places = list(dict.fromkeys(f"{name}:{line}" for name, line in names if name))
        return f"{error} (at {', from '.join(places[:_MOST_FRAMES])})" if places else error

    def in_head(self, path: str) -> str | None:
        """Like `relative`, for the head's files as seen from the baseline."""
        return None if self.relative(path) else self.relative(path, self.home)

    def neutral(self, text: str) -> str:
        """The same on both sides, for text that holds the path of either checkout."""
        return text.replace(self.root + os.sep, "./").replace(self.home + os.sep, "./")

    def take_over_imports(self) -> None:
        sys.path[:] = map(self._remap, sys.path)
        sources = [*self._sources, self._packages]
        # After the standard library, before `pip install .`'s stale copy of the project.
        first_site = next(
            (n for n, entry in enumerate(sys.path) if os.path.realpath(entry) in self._site),
            len(sys.path),
        )
        sys.path[first_site:first_site] = [p for p in dict.fromkeys(sources) if os.path.isdir(p)]
        if self.root != self.home:
            sys.meta_path.insert(0, self)
        self._keep_bytecode_out()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        """Editable installs may use a finder of their own, which no change of sys.path reaches."""
        if name in self._hidden and not self._provides(name):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        finders = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        if spec is None:
            self.failed_imports.append(name.rpartition(".")[2])
            return None
        folders = spec.submodule_search_locations
        if spec.has_location and spec.origin and self.in_head(spec.origin):
            ours = self._remap(spec.origin)
            if not os.path.exists(ours):
                raise ModuleNotFoundError(f"No module named {name!r} in the baseline", name=name)
            return spec_from_file_location(name, ours)
        if folders and not spec.has_location and any(map(self.in_head, folders)):
            spec.submodule_search_locations = list(map(self._remap, folders))
        return spec

    def _provides(self, name: str) -> bool:
        """Whether this side has its own module of that name, as before a split."""
        own = [entry for entry in sys.path if entry == self._packages or self.relative(entry)]
        return PathFinder.find_spec(name, own) is not None

    def modules(self) -> dict[str, str]:
        """File by name, read from each module's dict so that lazy modules stay asleep."""
        files = {}
        for name, module in list(sys.modules.items()):
            if isinstance(module, type(sys)):
                file = object.__getattribute__(module, "__dict__").get("__file__")
                if isinstance(file, str):
                    files[name] = file
        return files

    def installed_copy(self, file: str) -> bool:
        return bool(self._copies) and os.path.realpath(file) in self._copies

    def _remap(self, path: str) -> str:
        name = self.in_head(path)
        return os.path.normpath(os.path.join(self.root, name)) if name else path

    def _projects_installed_as_copies(self) -> list[str]:
        # Not at the top, where every child process would pay for them.
        from importlib import metadata
        from urllib.parse import unquote, urlsplit

        projects = []
        for distribution in metadata.distributions(path=self._site):
            origin = json.loads(distribution.read_text("direct_url.json") or "{}")
            if "dir_info" not in origin or origin["dir_info"].get("editable"):
                continue
            if name := self.relative(unquote(urlsplit(origin["url"]).path), self.home):
                projects.append(os.path.normpath(os.path.join(self.root, name)))
                self._copies |= {os.path.realpath(f.locate()) for f in distribution.files or ()}
        return projects

    def _keep_bytecode_out(self) -> None:
        """No __pycache__ in the checkout. Libraries keep theirs, which makes start-up fast."""
        write = SourceFileLoader.set_data

        def set_data(loader: SourceFileLoader, path: str, data: Any, **options: Any) -> None:
            if not self.relative(path):
                write(loader, path, data, **options)

        SourceFileLoader.set_data = set_data  # type: ignore[assignment,method-assign]
