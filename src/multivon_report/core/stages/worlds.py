"""Gives each side the world that its own commit describes: its files, packages and interpreter."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from multivon_report.core.analysis.plan import Edits
from multivon_report.core.dependencies.errors import DependencyError
from multivon_report.core.dependencies.pins import PinChange, changed_pins
from multivon_report.core.git.repository import GitError, Repo
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.report import PackageChange
from multivon_report.core.model.suite import FileUse, Side
from multivon_report.core.runner.checkout import Checkout
from multivon_report.core.runner.interpreter import find_interpreter
from multivon_report.core.stages import ignored_files
from multivon_report.core.stages.resolve import Inputs

_INSTALL_TIMEOUTS = 10  # as for --prepare


class NoCheckout(Exception):
    """A side's world cannot be made. The message says why."""


class Worlds:
    """Makes each side's Checkout, and notices where one lacks what the other has."""

    def __init__(
        self, inputs: Inputs, cleanup: contextlib.ExitStack, worktree: Callable[[str], Path]
    ) -> None:
        self._inputs, self._cleanup, self._worktree = inputs, cleanup, worktree
        settings = inputs.settings
        self._home = settings.home or inputs.root
        self._project = self._home / settings.project.relative_to(inputs.root)
        head = find_interpreter(settings.python, [self._project, self._home])
        named = settings.baseline_python
        base = find_interpreter(named, [], "--baseline-python") if named else head
        self.interpreters = {Side.HEAD: head, Side.BASELINE: base}
        self._changed = inputs.changed_since(inputs.diff_base)
        self._checkouts: dict[Side, Checkout] = {}
        # Only a run of the baseline's setup shows whether the head's artefacts are up to date.
        self.may_be_stale = bool(
            settings.baseline_setup
            or (settings.prepare and self._changed and ignored_files.has_leftovers(inputs.root))
        )

    @cached_property
    def _pins(self) -> list[PinChange]:
        inputs = self._inputs
        if not (inputs.repo and self._changed):
            return []
        return changed_pins(inputs.repo, inputs.diff_base, inputs.env_folders, self._changed)

    @cached_property
    def changed_packages(self) -> tuple[PackageChange, ...]:
        with contextlib.suppress(DependencyError):  # the checkouts report it
            return tuple(PackageChange(pin.name, pin.before, pin.after) for pin in self._pins)
        return ()

    @cached_property
    def edits(self) -> Edits:
        inputs = self._inputs
        if not (inputs.repo and self._changed):
            return Edits()
        known = inputs.repo.paths("ls-tree", "-r", "--name-only", "--full-tree", inputs.diff_base)
        packages = bool(self.changed_packages or inputs.settings.baseline_python)
        return Edits(frozenset(self._changed), frozenset(self._changed) - {*known}, packages)

    def checkout(self, side: Side) -> Checkout:
        """Raises NoCheckout."""
        inputs = self._inputs
        packages: Path | None = None
        hidden: tuple[str, ...] = ()
        root, commit, suite = inputs.root, inputs.commit, inputs.suite_path
        try:
            if side is Side.BASELINE:
                commit, suite = inputs.source.baseline.commit, inputs.source.suite
                root = self._worktree(commit)
            changed = []
            if root != self._home:
                changed = (
                    Repo(self._home).changed_since(commit)
                    if inputs.settings.home
                    else self._changed
                )
                self._share_files(root)
            # A named interpreter is topped up if that can be done, and else taken as it is.
            named = side is Side.BASELINE and inputs.settings.baseline_python
            with contextlib.suppress(*([DependencyError] if named else [])):
                packages, hidden = self._own_packages(side, root)
        except (GitError, OSError) as error:
            raise NoCheckout(str(error)) from error
        except DependencyError as error:
            fix = "Name an interpreter that has the base's versions with --baseline-python"
            raise NoCheckout(f"{error} {fix}" if side is Side.BASELINE else str(error)) from error
        python = self.interpreters[side].path
        self._checkouts[side] = Checkout(
            root, commit, python, root / suite, self._home, self._project, changed, packages, hidden
        )
        return self._checkouts[side]

    def _own_packages(self, side: Side, root: Path) -> tuple[Path | None, tuple[str, ...]]:
        settings = self._inputs.settings
        try:
            pins = self._pins
        except DependencyError:
            if side is Side.HEAD:  # its own environment is all that it needs
                return None, ()
            raise
        if not pins:
            return None, ()
        # Slow to import, and most changes leave the pins alone.
        from multivon_report.core.dependencies.overlay import overlay_for

        cache = self._inputs.cache_folder
        if settings.no_cache or not self._inputs.trusts(cache):
            cache = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        seconds = _INSTALL_TIMEOUTS * settings.timeout
        python = self.interpreters[side].path
        overlay = overlay_for(pins, side, python, root, cache / "packages", seconds)
        return overlay.folder, overlay.hidden

    def shared_files(self) -> list[Path]:
        return ignored_files.matching(
            self._inputs.settings.shared_files, self._inputs.root, self._home
        )

    def _share_files(self, root: Path) -> None:
        """As copies, so that neither side can write to what the other reads."""
        for file in self.shared_files():
            target = root / file.relative_to(self._home)
            if not target.exists():  # the base may still track it
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, target)

    def lacking_file(self, head: FileUse, base: FileUse) -> Finding | None:
        if self._inputs.repo is None:
            return None
        roots = {side: checkout.root for side, checkout in self._checkouts.items()}
        return ignored_files.lacking(self._home, roots, head, base)

    def watch_setup(self) -> ignored_files.Build:
        """Call it before the baseline's setup runs."""
        root = self._checkouts[Side.BASELINE].root
        on_both_sides = bool(self._inputs.settings.prepare)
        return ignored_files.Build(root, self._inputs.root, self._changed, on_both_sides)
