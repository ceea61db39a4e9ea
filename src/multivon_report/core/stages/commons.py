"""What the suites of one job share: the runner, the baseline's worktree and the stored replies."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from multivon_report.core.git.worktree import worktree
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.settings import Settings
from multivon_report.core.render.console import warn
from multivon_report.core.runner.host import Host
from multivon_report.core.runner.processes import Machine
from multivon_report.core.runner.runner import Runner
from multivon_report.core.stages.caching import open_replies
from multivon_report.core.stages.resolve import Inputs

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Shows a titled batch of so many trials, and gives the function to call after each."""


class Commons:
    def __init__(
        self, settings: Settings, suites: Sequence[Inputs], host: Host, progress: Progress
    ) -> None:
        self.progress, self._suites = progress, suites
        self.suite_count = len(suites)  # grows as files list their calls
        self.loading: set[str] = set()  # the suites whose first load is under way
        self.files_read: list[Callable[[], set[str]]] = []
        # By checkout and command: its failure, and why it spoils the comparison. None as it runs.
        self.commands: dict[object, tuple[str, Finding | None] | None] = {}
        self.cleanup = contextlib.ExitStack()
        self._worktrees: dict[str, Path] = {}
        self.keeping = open_replies(
            suites, lambda: {name for read in self.files_read for name in read()}
        )
        self.runner = Runner(host, settings, self.keeping)

    def worktree(self, commit: str) -> Path:
        """Raises GitError or OSError."""
        if commit not in self._worktrees:
            repo = self._suites[0].repo
            assert repo
            folders = {folder for suite in self._suites for folder in suite.env_folders}
            self._worktrees[commit] = self.cleanup.enter_context(
                worktree(repo, commit, sorted(folders))
            )
        return self._worktrees[commit]


@contextlib.contextmanager
def open_commons(
    settings: Settings, suites: Sequence[Inputs], progress: Progress
) -> Iterator[Commons]:
    commons = Commons(settings, suites, Machine(), progress)
    with commons.cleanup:
        try:
            yield commons
        finally:
            commons.runner.kill()
            if commons.keeping:
                commons.keeping.store.close()
                if trouble := commons.keeping.store.trouble:
                    warn(f"{trouble} Delete the file, or choose another --cache-dir.")
