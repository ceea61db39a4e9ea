"""One side's world: where its code is, and what runs it."""

import os
from collections.abc import Collection
from pathlib import Path

from attrs import frozen

from multivon_report.core.git.repository import environment_without_repository

_WITHHELD = ("MULTIVON_GITHUB_TOKEN", "MULTIVON_GITLAB_TOKEN", "MULTIVON_INPUT_")


@frozen
class Checkout:
    """A root, a commit and an interpreter."""

    root: Path
    commit: str
    python: str
    suite: Path  # under `root`
    home: Path  # the user's checkout
    project: Path  # the folder that the suite runs in, under `home`
    changed: Collection[str] = ()  # a baseline that reads the head's copy of one is refused
    packages: Path | None = None  # this side's versions, where they are not the installed ones
    hidden: tuple[str, ...] = ()  # installed modules that this side does not have

    @property
    def cwd(self) -> Path:
        mirrored = self.root / self.project.relative_to(self.home)
        return mirrored if mirrored.is_dir() else self.suite.parent

    def environment(self) -> dict[str, str]:
        env = {
            name: os.pathsep.join(map(self._mirror, value.split(os.pathsep)))
            for name, value in environment_without_repository().items()
            if not name.startswith(_WITHHELD)
        }
        # As if the interpreter's environment were active, for suites that start `python`.
        path = os.pathsep.join([os.path.dirname(self.python), env.get("PATH", os.defpath)])
        # One hash seed, so that the order of a set cannot differ between the sides.
        return {"PYTHONHASHSEED": "0", **env, "PATH": path, "PWD": str(self.cwd)}

    def _mirror(self, value: str) -> str:
        """A path into the head, as in PYTHONPATH or PROMPT_DIR, means this side's copy of it."""
        if self.root == self.home or not value.startswith(os.sep):
            return value
        path = Path(os.path.realpath(value))
        if not path.is_relative_to(self.home):
            return value
        ours = self.root / path.relative_to(self.home)
        return str(ours) if os.path.exists(ours) else value
