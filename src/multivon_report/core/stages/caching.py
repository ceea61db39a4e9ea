"""Which cache a job uses, and under which key."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from attrs import frozen

from multivon_report import __version__
from multivon_report.core.audit.impact import looks_inert
from multivon_report.core.git.repository import Repo, environment_without_repository
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.results import Results
from multivon_report.core.model.suite import Side
from multivon_report.core.render.console import warn
from multivon_report.core.runner.traffic.replies import Keeping
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.stages.worlds import Worlds
from multivon_report.core.store.cache import Cache, deciding_variables
from multivon_report.core.store.replies import ReplyStore
from multivon_report.core.worker.protocol import RunCall


@frozen
class BaselineCache:
    """The cache by commit. Two commits with one tree share an entry."""

    _repo: Repo
    _cache: Cache

    def read(self, commit: str, suite: str, call: RunCall | None) -> Results | None:
        return self._cache.read(self._repo.tree(commit), _name(suite, call))

    def write(self, suite: str, call: RunCall | None, results: Results) -> None:
        try:
            self._cache.write(self._repo.tree(results.suite.commit), _name(suite, call), results)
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


def open_replies(suites: Sequence[Inputs], used: Callable[[], set[str]]) -> Keeping | None:
    """`used` gives the files that the job's suites have read so far, on either side."""
    inputs = suites[0]
    settings, folder = inputs.settings, inputs.cache_folder
    if settings.no_cache or settings.no_replay or not inputs.trusts(folder):
        return None

    @functools.cache
    def not_yet_used() -> set[str]:
        commits = {suite.diff_base for suite in suites}
        changed = (path for commit in commits for path in inputs.changed_since(commit))
        return {path for path in changed if not looks_inert(path)}

    def servers_unchanged() -> bool:
        """A changed file that no suite uses may be what builds a server."""
        unused = not_yet_used()
        if unused:
            unused -= used()  # in place, so that later calls have less to check
        return not unused

    # A scheduled run is there to notice a provider that has changed.
    return Keeping(ReplyStore(folder), not inputs.change.scheduled, servers_unchanged)


def _name(suite: str, call: RunCall | None) -> str:
    return f"{suite}::{call['test']}::{call['index']}" if call else suite


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
