"""Where a suite's baseline comes from: a commit, a saved run, or nowhere."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from multivon_report.core.git import history
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.git.discovery import is_at
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.findings import GateFileEdited
from multivon_report.core.model.report import Baseline, BaselineKind
from multivon_report.core.model.results import Results
from multivon_report.core.model.settings import NO_BASELINE, Settings
from multivon_report.core.model.suite import Side
from multivon_report.core.render.words import quote
from multivon_report.core.store.saved_run import MAX_RUN_BYTES, parse_saved
from multivon_report.core.worker.protocol import RunCall


@frozen
class Source:
    baseline: Baseline
    saved: Results | None = None
    suite: str = ""  # its path at the commit, for a baseline that we run
    call: RunCall | None = None  # which of that file's
    saved_runs: Sequence[Results] = ()  # those that may be of this file's suites


def no_baseline(why: str) -> Source:
    return Source(Baseline(BaselineKind.NONE, why))


def saved_baseline(name: str, saved: Results) -> Baseline:
    created = saved.suite.created
    age = max(0.0, time.time() - created) if created else None
    return Baseline(BaselineKind.SAVED, name, saved.suite.commit, age)


@functools.lru_cache(maxsize=4)
def _saved_runs(base: BaseCommit, path: Path) -> list[Results]:
    raw = base.read(path, "baseline", MAX_RUN_BYTES)
    return parse_saved(raw, f"The saved run {path}", Side.BASELINE)


def find_source(
    settings: Settings, base: BaseCommit, paths: Sequence[str], key: str, alone: bool
) -> Source:
    """`paths` are where the suite file is and was, `key` its name in a saved run."""
    named, repo = settings.baseline, base.repo
    if named == NO_BASELINE:
        return no_baseline("`--baseline none` was given")
    if isinstance(named, Path) and base.adds(named):  # a change cannot bring its own baseline
        base.notes.append(GateFileEdited("baseline", named.name))
        named = None
    if isinstance(named, Path):
        first_save = named == settings.save_report and not named.exists()
        if first_save and not base.out_of_reach and base.base_version(named, MAX_RUN_BYTES) is None:
            return no_baseline(f"this run saves the first {quote(named.name)}")
        runs = _saved_runs(base, named)
        own = [run for run in runs if run.suite.path in (key, *paths[1:])]
        certain = len(own) == 1 or (alone and len(runs) == 1)
        if own := own or [run for run in runs if certain or not run.suite.path]:
            return Source(
                saved_baseline(named.name, own[0]), own[0] if certain else None, saved_runs=own
            )
        if base.out_of_reach:
            raise UserError(
                f"The saved run {named} does not have {key}, and git cannot show whether that "
                f"suite is new. Save it again with --baseline none --save-report {named.name}."
            )
        if repo is None:
            return no_baseline(f"{quote(named.name)} does not have this suite")
        named = None
    if repo is None:
        if settings.save_report and not (named or base.out_of_reach):
            return no_baseline("this folder is not a git checkout")
        raise UserError(
            f"{settings.project} is not a git checkout, so there is no baseline to run. Save one "
            "with --baseline none --save-report FILE.json, then pass it as --baseline."
        )
    found = (history.find_commit(repo, named), named) if named else base.found
    if found is None:
        return no_baseline("nothing came before this run, and `--baseline` is not set")
    commit, label = found
    if old_path := next((path for path in paths if is_at(repo, commit, path)), None):
        return Source(Baseline(BaselineKind.RUN, label, commit), suite=old_path)
    if repo.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--", paths[0]):
        raise UserError(
            f"Git ignores the suite {paths[0]}, so it can never have a baseline. Commit it."
        )
    return no_baseline(f"the suite is new since {quote(label)}")
