"""All that a job reads before it starts a worker, so that a mistake costs nothing."""

import time
from pathlib import Path

from attrs import frozen

from multivon_report.core import history
from multivon_report.core.discovery import find_suite, suite_at
from multivon_report.core.errors import UserError
from multivon_report.core.files import check_writable
from multivon_report.core.git import Repo
from multivon_report.core.jobs.anchor import Anchor
from multivon_report.core.lock import Lock, read_lock
from multivon_report.core.policy.file import MAX_POLICY_BYTES, parse_policy, read_policy
from multivon_report.core.policy.rules import Policy
from multivon_report.core.provider import Change
from multivon_report.core.render.words import quote
from multivon_report.core.report import Baseline, BaselineKind
from multivon_report.core.run import Run
from multivon_report.core.settings import Settings
from multivon_report.core.storage.saved_run import MAX_RUN_BYTES, parse_run

AUDIT_FOLDERS = ("benchmarks/results/eval-audit", "evals/results/eval-audit", ".eval-audit")


@frozen
class Source:
    """Where the baseline comes from."""

    baseline: Baseline
    saved: Run | None = None
    suite: str = ""  # its path at the commit, for a baseline that we run


@frozen
class Inputs:
    settings: Settings
    change: Change
    repo: Repo | None
    root: Path
    suite: Path
    commit: str
    source: Source
    policy: Policy
    lock: Lock | None
    notes: tuple[str, ...]

    @property
    def suite_path(self) -> str:
        return self.suite.relative_to(self.root).as_posix()

    @property
    def env_folders(self) -> list[Path]:
        """Where a suite's `.env` may be."""
        folders = {
            f
            for start in (self.suite.parent, self.settings.project)
            for f in (start, *start.parents)
        }
        return sorted(folder for folder in folders if folder.is_relative_to(self.root))

    def changed_since(self, commit: str) -> list[str]:
        """Leaves out what we write ourselves."""
        if self.repo is None or not commit:
            return []
        settings = self.settings
        ours = [*output_paths(settings), settings.cache_dir, settings.from_shards]
        ours += [settings.project / folder for folder in AUDIT_FOLDERS]
        names = [self.repo.relative(path.resolve()) for path in ours if path]
        prefixes = tuple(f"{name}/" for name in names if name)
        return [p for p in self.repo.changed_since(commit) if not f"{p}/".startswith(prefixes)]


def output_paths(settings: Settings) -> list[Path]:
    paths = (settings.json, settings.markdown, settings.junit, settings.html, settings.save_report)
    return [path for path in paths if path]


def gather(settings: Settings, anchor: Anchor) -> Inputs:
    for path in output_paths(settings):
        check_writable(path)
    if settings.staleness and not settings.staleness.is_dir():
        raise UserError(
            f"--staleness {settings.staleness} is not a folder. Give the repository's path."
        )
    repo = anchor.repo
    suite = find_suite(settings.project, settings.suite).resolve()
    root = repo.root if repo else settings.project
    if not suite.is_relative_to(root):
        raise UserError(
            f"The suite {suite} is outside {root}. Move it in, so that it has a baseline."
        )
    source = _source(settings, anchor, suite.relative_to(root).as_posix())
    policy = _policy(settings.gate_policy, anchor) if settings.gate_policy else Policy()
    lock = read_lock(settings.lockfile) if settings.lockfile else None
    commit = (repo and repo.commit("HEAD")) or ""
    return Inputs(
        settings,
        anchor.change,
        repo,
        root,
        suite,
        commit,
        source,
        policy,
        lock,
        tuple(anchor.notes),
    )


def _policy(path: Path, anchor: Anchor) -> Policy:
    if path.is_file():  # a broken edit must not land, even though it does not count yet
        read_policy(path)
    return parse_policy(anchor.read(path, "policy", MAX_POLICY_BYTES), path.name)


def saved_source(raw: bytes, path: Path) -> Source:
    run = parse_run(raw, f"The saved run {path}")
    age = max(0.0, time.time() - run.created) if run.created else None
    return Source(Baseline(BaselineKind.SAVED, path.name, run.commit, age), run)


def _none(why: str) -> Source:
    return Source(Baseline(BaselineKind.NONE, why))


def _source(settings: Settings, anchor: Anchor, suite: str) -> Source:
    named, repo = settings.baseline, anchor.repo
    if isinstance(named, Path):
        first_save = named == settings.save_report and not named.exists()
        if first_save and anchor.base_version(named, MAX_RUN_BYTES) is None:
            return _none(f"this run saves the first {quote(named.name)}")
        return saved_source(anchor.read(named, "baseline", MAX_RUN_BYTES), named)
    if repo is None:
        if settings.save_report and not (named or anchor.change.base_commit):
            return _none("this folder is not a git checkout")
        raise UserError(
            f"{settings.project} is not a git checkout, so there is no baseline to run. Save one "
            "with --save-report FILE.json, then pass it as --baseline."
        )
    base = (history.find_commit(repo, named), named) if named else anchor.base
    if base is None:
        return _none("nothing came before this run, and `--baseline` is not set")
    commit, label = base
    if old_path := suite_at(repo, commit, suite):
        return Source(Baseline(BaselineKind.RUN, label, commit), suite=old_path)
    if repo.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--", suite):
        raise UserError(
            f"Git ignores the suite {suite}, so it can never have a baseline. Commit it."
        )
    return _none(f"the suite is new since {quote(label)}")
