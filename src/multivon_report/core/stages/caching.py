"""Which cache a job uses, and under which key."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path

from attrs import frozen

from multivon_report import __version__
from multivon_report.core.audit.impact import looks_inert
from multivon_report.core.git.repository import Repo, environment_without_repository
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.results import Results
from multivon_report.core.model.suite import FileUse, Side
from multivon_report.core.render.console import warn
from multivon_report.core.runner.traffic.replies import Keeping
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.stages.worlds import Worlds
from multivon_report.core.store.cache import Cache, deciding_variables
from multivon_report.core.store.replies import ReplyStore


@frozen
class BaselineCache:
    """The cache by commit. Two commits with one tree share an entry."""

    _repo: Repo
    _cache: Cache

    def read(self, commit: str, suite: str) -> Results | None:
        return self._cache.read(self._repo.tree(commit), suite)

    def write(self, suite: str, results: Results) -> None:
        try:
            self._cache.write(self._repo.tree(results.suite.commit), suite, results)
        except UserError as error:
            warn(f"{error} The run was not cached; choose another --cache-dir.")


def open_cache(inputs: Inputs, worlds: Worlds) -> BaselineCache | None:
    repo, settings = inputs.repo, inputs.settings
    folder = inputs.cache_folder
    if repo is None or settings.no_cache or not inputs.trusts(folder):
        return None
    interpreter = worlds.interpreters[Side.BASELINE]
    files = [*(parent / ".env" for parent in inputs.env_folders), *worlds.shared_files()]
    setting = [
        __version__,
        repo.relative(settings.project),
        [settings.suite_args, settings.model, settings.baseline_setup, settings.prepare],
        [settings.proposed.base_prepare, repr(settings.proposed.on_head)],
        [settings.runs_per_case, settings.workers, settings.timeout, settings.no_replay],
        repr(sorted(settings.prices.items())),
        [interpreter.version, interpreter.packages],
        [_digest(file) for file in files if file.is_file()],
        deciding_variables(environment_without_repository(), settings.home or repo.root),
    ]
    return BaselineCache(repo, Cache(folder, setting))


def open_replies(inputs: Inputs, worlds: Worlds, used: Callable[[], FileUse]) -> Keeping | None:
    """`used` gives the files that either side's suite has used so far."""
    settings = inputs.settings
    folder = inputs.cache_folder
    if settings.no_cache or settings.no_replay or not inputs.trusts(folder):
        return None

    @functools.cache
    def not_yet_used() -> set[str]:
        changed = {*worlds.edits.files, *inputs.changed_since(inputs.diff_base)}
        return {path for path in changed if not looks_inert(path)}

    def servers_unchanged() -> bool:
        """A changed file that the suite does not use may be what builds its server."""
        unused = not_yet_used()
        if unused:
            unused -= used().read  # in place, so that later calls have less to check
        return not unused

    # A scheduled run is there to notice a provider that has changed.
    return Keeping(ReplyStore(folder), not inputs.change.scheduled, servers_unchanged)


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
