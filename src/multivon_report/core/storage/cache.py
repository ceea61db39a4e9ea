"""Stored baseline runs, keyed on all that decides their result."""

import contextlib
import hashlib
import json
import os
import re
import time
from pathlib import Path

from multivon_report import __version__
from multivon_report.core.errors import UserError
from multivon_report.core.execution.interpreter import Interpreter
from multivon_report.core.files import MIB, read_bytes, write_whole
from multivon_report.core.git import Repo, environment_without_repository
from multivon_report.core.log import warn
from multivon_report.core.masking import is_secret_name
from multivon_report.core.run import ERROR, Run
from multivon_report.core.settings import Settings
from multivon_report.core.storage.saved_run import parse_run, run_data, to_text

MAX_AGE_SECONDS = 3 * 24 * 3600
MAX_CACHE_BYTES = 200 * MIB

_ENTRY = re.compile(r"\.?[0-9a-f]{64}\.json(\.\w+\.tmp)?")
# Any other variable might pick a model or a prompt, so it is part of the key.
_INCIDENTAL = re.compile(
    r"(GITHUB|RUNNER|ACTIONS?|INPUT|CI|GITLAB|GCL|KUBERNETES|DOCKER|SYSTEMD|MEMORY_PRESSURE|XDG"
    r"|SSH|GIT|PRE_COMMIT|TERM|TMUX|ITERM|KITTY|WEZTERM|VSCODE|DBUS|GNOME|XPC|CLAUDE_CODE)(_.*)?"
    r"|MULTIVON_(INPUT_\w+|\w+_TOKEN|DOTENV|OUTPUT_PREFIX)|Image\w+|CLAUDECODE"
    r"|\w+_(COST_USD|COMMENT_URL|PASS_RATE)|MULTIVON_GATE"
    r"|_|PWD|OLDPWD|SHLVL|PATH|HOSTNAME|COLUMNS|LINES|WINDOWID|INVOCATION_ID|JOURNAL_STREAM|TMPDIR"
)
_ALWAYS_DECIDES = re.compile("^(?!MULTIVON_INPUT|GIT_).*(MODEL|PROMPT)")


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "multivon-report"


def _deciding_variables(root: Path) -> list[tuple[str, str]]:
    found = []
    for name, value in sorted(environment_without_repository().items()):
        if _ALWAYS_DECIDES.search(name) or not (
            _INCIDENTAL.fullmatch(name) or is_secret_name(name)
        ):
            found.append((name, value.replace(str(root), ".")))
        elif value and not _INCIDENTAL.fullmatch(name):
            found.append((name, ""))  # suites pick their judge by which keys exist; keys rotate
    return found


class Cache:
    def __init__(
        self, repo: Repo, settings: Settings, interpreter: Interpreter, env_folders: list[Path]
    ) -> None:
        self._repo = repo
        self._folder = settings.cache_dir or default_folder()
        inside = repo.relative(self._folder.resolve())
        # A change must not be able to bring its own baseline along.
        self._usable = not settings.no_cache and not (
            inside and repo.paths("ls-files", "--", inside)
        )
        env_files = [folder / ".env" for folder in env_folders]
        self._setting = [
            __version__,
            repo.relative(settings.project),
            [settings.suite_args, settings.model, settings.baseline_setup, settings.runs_per_case],
            [settings.workers, settings.timeout, repr(sorted(settings.prices.items()))],
            [interpreter.version, interpreter.packages],
            [hashlib.sha256(file.read_bytes()).hexdigest() for file in env_files if file.is_file()],
            _deciding_variables(repo.root),
        ]

    def _path(self, commit: str, suite: str) -> Path:
        tree = self._repo.run("rev-parse", f"{commit}^{{tree}}")
        key = hashlib.sha256(json.dumps([tree, suite, self._setting]).encode()).hexdigest()
        return self._folder / f"{key}.json"

    def read(self, commit: str, suite: str) -> Run | None:
        path = self._path(commit, suite)
        if self._usable:
            with contextlib.suppress(UserError):  # absent or damaged: the baseline runs again
                run = parse_run(read_bytes(path, "cached run", MAX_CACHE_BYTES), str(path))
                if run.created and -60 < time.time() - run.created < MAX_AGE_SECONDS:
                    return run
        return None

    def write(self, commit: str, suite: str, run: Run) -> None:
        if not self._usable:
            return
        failed = {c.key: () for c in run.cases if any(ERROR in t.verdicts for t in c.trials)}
        try:
            write_whole(self._path(commit, suite), to_text(run_data(run.with_trials(failed))))
        except UserError as error:
            warn(f"{error} The run was not cached; choose another --cache-dir.")
        with contextlib.suppress(OSError):  # another job is tidying up too
            self._evict()

    def _evict(self) -> None:
        entries = [(p.stat(), p) for p in self._folder.iterdir() if _ENTRY.fullmatch(p.name)]
        total = 0
        for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            total += stat.st_size
            if total > MAX_CACHE_BYTES or time.time() - stat.st_mtime > MAX_AGE_SECONDS:
                path.unlink(missing_ok=True)
