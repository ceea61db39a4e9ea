"""All that a job reads before it starts a worker, so that a mistake costs nothing."""

import time
from pathlib import Path

from attrs import evolve, frozen

from multivon_report.core.git import history
from multivon_report.core.git.base import BaseCommit, refuse_pointer
from multivon_report.core.git.discovery import find_suite, suite_at
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.audit import AUDIT_FOLDERS
from multivon_report.core.model.change import Change
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.findings import Finding, GateFileEdited, KeyWaits
from multivon_report.core.model.policy import Policy
from multivon_report.core.model.report import Baseline, BaselineKind
from multivon_report.core.model.results import Results
from multivon_report.core.model.settings import NO_BASELINE, Settings
from multivon_report.core.model.suite import Lock, Side
from multivon_report.core.policy.file import MAX_POLICY_BYTES, parse_policy, read_policy
from multivon_report.core.policy.rules import DEFAULT_POLICY, tightened, waits_for_merge
from multivon_report.core.redaction.masking import learn_dotenv
from multivon_report.core.render.words import quote
from multivon_report.core.store.cache import default_folder
from multivon_report.core.store.engine_lock import read_lock
from multivon_report.core.store.files import check_writable
from multivon_report.core.store.saved_run import MAX_RUN_BYTES, parse_results

_COMMITTED_BASELINE = "baseline_report.json"


@frozen
class Source:
    """Where the baseline comes from."""

    baseline: Baseline
    saved: Results | None = None
    suite: str = ""  # its path at the commit, for a baseline that we run


@frozen
class Inputs:
    """The settings, resolved against the repository."""

    settings: Settings
    change: Change
    repo: Repo | None
    root: Path
    suite: Path
    commit: str = ""
    source: Source = Source(Baseline(BaselineKind.NONE, ""))
    policy: Policy = DEFAULT_POLICY
    lock: Lock | None = None
    notes: tuple[Finding, ...] = ()
    diff_base: str = ""  # the commit that the change starts from, if that is known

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

    @property
    def cache_folder(self) -> Path:
        return self.settings.cache_dir or default_folder()

    @property
    def identity(self) -> str:
        """Tells this suite from every other on this machine."""
        settings = self.settings
        return repr(
            (settings.home or self.root, self.suite_path, settings.suite_args, settings.model)
        )

    def trusts(self, cache: Path) -> bool:
        """A change must not be able to bring its own baseline along."""
        inside = self.repo and self.repo.relative(cache.resolve())
        return not (self.repo and inside and self.repo.paths("ls-files", "--", inside))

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


def resolve(settings: Settings, base: BaseCommit) -> Inputs:
    for path in output_paths(settings):
        check_writable(path)
    if settings.staleness and not settings.staleness.is_dir():
        raise UserError(
            f"--staleness {settings.staleness} is not a folder. Give the repository's path."
        )
    repo = base.repo
    suite = find_suite(settings.project, settings.suite).resolve()
    root = repo.root if repo else settings.project
    if not suite.is_relative_to(root):
        raise UserError(
            f"The suite {suite} is outside {root}. Move it in, so that it has a baseline."
        )
    if settings.audit:
        settings = _for_an_audit(settings, base)
    source = _source(settings, base, suite.relative_to(root).as_posix())
    policy = _policy(settings, base)
    lock = read_lock(settings.lockfile) if settings.lockfile else None
    commit = (repo and repo.commit("HEAD")) or ""
    diff_base = source.baseline.commit if source.suite else ""
    if not diff_base and (settings.audit or source.saved):
        diff_base = (
            (base.found[0] if base.found else "") if settings.audit else base.trusted_commit or ""
        )
    inputs = Inputs(
        settings,
        base.change,
        repo,
        root,
        suite,
        commit,
        source,
        policy,
        lock,
        tuple(base.notes),
        diff_base,
    )
    learn_dotenv(file for folder in inputs.env_folders for file in folder.glob("*.env*"))
    return inputs


def _for_an_audit(settings: Settings, base: BaseCommit) -> Settings:
    """An audit saves time by using a committed baseline, if there is one."""
    if (repo := base.repo) is None:
        raise UserError("--audit reads the change from git. Run it in a checkout, or drop --audit.")
    for home in (
        () if settings.baseline else (settings.project, settings.project / "evals", repo.root)
    ):
        path = home / _COMMITTED_BASELINE
        if base.is_tracked(path) and not base.adds(path):
            return evolve(settings, baseline=path)
    return settings


def _policy(settings: Settings, base: BaseCommit) -> Policy:
    """The base's policy, and whatever of the change's is stricter."""
    path, proposed = settings.gate_policy, settings.proposed
    raw = base.base_version(path, MAX_POLICY_BYTES) if path else None
    old = DEFAULT_POLICY
    if path and raw is not None:
        old = parse_policy(refuse_pointer(raw, "policy", path), path.name)
    elif path and not base.adds(path):
        old = read_policy(path)  # git does not know it, so no change has brought it
    new_path = proposed.gate_policy if proposed.edits_policy_key else path
    gone = new_path is None or (new_path == path and not new_path.exists())
    new = DEFAULT_POLICY if gone or new_path is None else read_policy(new_path)
    if waits_for_merge(old, new):
        edited = GateFileEdited("policy", path.name) if path and path == new_path else None
        base.notes.append(edited or KeyWaits("gate-policy"))
    return tightened(old, new)


def saved_baseline(path: Path, saved: Results) -> Baseline:
    created = saved.suite.created
    age = max(0.0, time.time() - created) if created else None
    return Baseline(BaselineKind.SAVED, path.name, saved.suite.commit, age)


def _none(why: str) -> Source:
    return Source(Baseline(BaselineKind.NONE, why))


def _source(settings: Settings, base: BaseCommit, suite: str) -> Source:
    named, repo = settings.baseline, base.repo
    if named == NO_BASELINE:
        return _none("`--baseline none` was given")
    if isinstance(named, Path) and base.adds(named):  # a change cannot bring its own baseline
        base.notes.append(GateFileEdited("baseline", named.name))
        named = None
    if isinstance(named, Path):
        first_save = named == settings.save_report and not named.exists()
        if first_save and base.base_version(named, MAX_RUN_BYTES) is None:
            return _none(f"this run saves the first {quote(named.name)}")
        raw = base.read(named, "baseline", MAX_RUN_BYTES)
        saved = parse_results(raw, f"The saved run {named}", Side.BASELINE)
        return Source(saved_baseline(named, saved), saved)
    if repo is None:
        if settings.save_report and not (named or base.change.base_commit):
            return _none("this folder is not a git checkout")
        raise UserError(
            f"{settings.project} is not a git checkout, so there is no baseline to run. Save one "
            "with --save-report FILE.json, then pass it as --baseline."
        )
    found = (history.find_commit(repo, named), named) if named else base.found
    if found is None:
        return _none("nothing came before this run, and `--baseline` is not set")
    commit, label = found
    moved_from = settings.proposed.base_suite and repo.relative(settings.proposed.base_suite)
    moved = moved_from and repo.has(commit, moved_from) and not repo.has(commit, suite)
    if old_path := moved_from if moved else suite_at(repo, commit, suite):
        return Source(Baseline(BaselineKind.RUN, label, commit), suite=old_path)
    if repo.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--", suite):
        raise UserError(
            f"Git ignores the suite {suite}, so it can never have a baseline. Commit it."
        )
    return _none(f"the suite is new since {quote(label)}")
