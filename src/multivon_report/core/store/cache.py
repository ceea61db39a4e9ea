"""Stored baseline results, keyed on all that decides them."""

import contextlib
import hashlib
import json
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve, frozen

from multivon_report.core.model.errors import UserError
from multivon_report.core.model.results import Results
from multivon_report.core.model.suite import Side
from multivon_report.core.redaction.masking import is_secret_name
from multivon_report.core.store.files import MIB, read_bytes, write_whole
from multivon_report.core.store.saved_run import parse_results, results_data, to_text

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


def deciding_variables(env: Mapping[str, str], root: Path) -> list[tuple[str, str]]:
    found = []
    for name, value in sorted(env.items()):
        if _ALWAYS_DECIDES.search(name) or not (
            _INCIDENTAL.fullmatch(name) or is_secret_name(name)
        ):
            found.append((name, value.replace(str(root), ".")))
        elif value and not _INCIDENTAL.fullmatch(name):
            found.append((name, ""))  # suites pick their judge by which keys exist; keys rotate
    return found


@frozen
class Cache:
    """A folder of results. `setting` is all that decides them, but for the tree and the suite."""

    folder: Path
    setting: object

    def _path(self, tree: str, suite: str) -> Path:
        key = hashlib.sha256(json.dumps([tree, suite, self.setting]).encode()).hexdigest()
        return self.folder / f"{key}.json"

    def read(self, tree: str, suite: str) -> Results | None:
        path = self._path(tree, suite)
        with contextlib.suppress(UserError):  # absent or damaged: the baseline runs again
            raw = read_bytes(path, "cached run", MAX_CACHE_BYTES)
            results = parse_results(raw, str(path), Side.BASELINE)
            if -60 < time.time() - (results.suite.created or 0) < MAX_AGE_SECONDS:
                return results
        return None

    def write(self, tree: str, suite: str, results: Results) -> None:
        """Leaves out the cases that had errors. Raises UserError if it cannot write."""
        sound = {k: runs for k, runs in results.trials.items() if all(t.complete for t in runs)}
        try:
            data = results_data(evolve(results, trials=sound))
            write_whole(self._path(tree, suite), to_text(data))
        finally:
            with contextlib.suppress(OSError):  # another job is tidying up too
                self._evict()

    def _evict(self) -> None:
        entries = [(p.stat(), p) for p in self.folder.iterdir() if _ENTRY.fullmatch(p.name)]
        total = 0
        for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            total += stat.st_size
            if total > MAX_CACHE_BYTES or time.time() - stat.st_mtime > MAX_AGE_SECONDS:
                path.unlink(missing_ok=True)
