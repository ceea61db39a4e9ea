"""All that a job reads before it starts a worker, so that a mistake costs nothing."""

import os
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve, field, frozen

from multivon_report.core.git.base import BaseCommit, refuse_pointer
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.audit import AUDIT_FOLDERS
from multivon_report.core.model.change import Change
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.findings import GateFileEdited, KeyWaits
from multivon_report.core.model.policy import Policy
from multivon_report.core.model.settings import Settings, SuiteFile
from multivon_report.core.model.suite import Lock
from multivon_report.core.policy.file import MAX_POLICY_BYTES, parse_policy, read_policy
from multivon_report.core.policy.rules import DEFAULT_POLICY, for_suite, tightened, waits_for_merge
from multivon_report.core.redaction.masking import learn_dotenv
from multivon_report.core.stages.sources import Source, find_source, no_baseline
from multivon_report.core.store.cache import default_folder
from multivon_report.core.store.engine_lock import read_lock
from multivon_report.core.store.files import check_writable
from multivon_report.core.worker.protocol import RunCall

_COMMITTED_BASELINE = "baseline_report.json"


@frozen
class Job:
    """One use of the command."""

    settings: Settings
    files: Sequence[SuiteFile]
    base: BaseCommit
    chosen: tuple[Path, ...] = ()  # the files and globs of --suite


@frozen
class Inputs:
    """One suite's settings, resolved against the repository."""

    settings: Settings
    change: Change
    repo: Repo | None
    root: Path
    suite: Path
    commit: str = ""
    source: Source = field(factory=lambda: no_baseline(""))
    policy: Policy = DEFAULT_POLICY
    lock: Lock | None = None
    diff_base: str = ""  # the commit that the change starts from, if that is known
    proposed_policy: Policy | None = None  # the change's; `policy` is the base's
    number: int = 1  # as in SuiteFile
    call: RunCall | None = None  # which of the file's, if it has listed them

    @property
    def suite_path(self) -> str:
        return self.suite.relative_to(self.root).as_posix()

    @property
    def file_key(self) -> str:
        return self.suite_path + f" ({self.number})" * (self.number > 1)

    @property
    def key(self) -> str:
        """Tells the suite from the job's others."""
        call = self.call
        return self.file_key + (
            f"::{call['test']}::{call['index'] + 1}".replace("::::", "::") if call else ""
        )

    def names(self, *suite_names: str) -> list[str]:
        """By which a policy may name the suite."""
        paths = (
            self.suite_path,
            self.source.suite,
            os.path.relpath(self.suite, self.settings.project),
        )
        return [name for name in (*suite_names, *paths) if name]

    def policy_for(self, base_name: str, head_name: str) -> Policy:
        """The base's rules, and whatever of the change's is stricter. A new name escapes none."""
        old = for_suite(self.policy, self.names(base_name or head_name))
        new = self.proposed_policy and for_suite(
            self.proposed_policy, self.names(base_name, head_name)
        )
        return tightened(old, new) if new else old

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
        return repr((settings.home or self.root, self.key, settings.suite_args, settings.model))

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


def resolve(job: Job, file: SuiteFile) -> Inputs:
    settings, base, suite = file.settings, job.base, file.path
    for path in output_paths(settings):
        check_writable(path)
    if settings.staleness and not settings.staleness.is_dir():
        raise UserError(
            f"--staleness {settings.staleness} is not a folder. Give the repository's path."
        )
    repo = base.repo
    root = repo.root if repo else job.settings.project
    if not suite.is_relative_to(root):
        raise UserError(
            f"The suite {suite} is outside {root}. Move it in, so that it has a baseline."
        )
    if settings.audit:
        settings = _for_an_audit(settings, base)
    if not (file.removed or (settings.project.is_dir() and settings.project.is_relative_to(root))):
        raise UserError(f"The working-directory {settings.project} is no folder of this project.")
    paths = [path.relative_to(root).as_posix() for path in (suite, file.moved_from) if path]
    key = paths[0] + f" ({file.number})" * (file.number > 1)
    source = find_source(settings, base, paths, key, alone=len(job.files) == 1)
    policy, proposed_policy = _policies(settings, base)
    lock = read_lock(settings.lockfile) if settings.lockfile and not file.removed else None
    commit = (repo and repo.commit("HEAD")) or ""
    diff_base = source.baseline.commit if source.suite else ""
    if not diff_base and (settings.audit or source.saved_runs):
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
        diff_base,
        proposed_policy,
        file.number,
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


def _policies(settings: Settings, base: BaseCommit) -> tuple[Policy, Policy]:
    """The base's, and the change's."""
    path, proposed = settings.gate_policy, settings.proposed
    raw = base.base_version(path, MAX_POLICY_BYTES) if path else None
    old = DEFAULT_POLICY
    if path and raw is not None:
        old = parse_policy(refuse_pointer(raw, "policy", path), path.name)
    elif path and not base.adds(path):
        old = read_policy(path)  # git does not know it, so no change has brought it
    new_path = proposed.gate_policy if proposed.edits_policy_key else path
    if path and new_path == path and base.left_out(path):
        return old, old
    gone = new_path is None or (new_path == path and not new_path.exists())
    new = DEFAULT_POLICY if gone or new_path is None else read_policy(new_path)
    if waits_for_merge(old, new):
        edited = GateFileEdited("policy", path.name) if path and path == new_path else None
        base.notes.append(edited or KeyWaits("gate-policy"))
    return old, new
