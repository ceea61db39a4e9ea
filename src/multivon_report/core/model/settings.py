"""What one job was asked to do. The options page of the manual describes each field."""

from enum import StrEnum
from pathlib import Path
from typing import Any

from attrs import field, frozen

DEFAULT_RUNS = 3
NO_BASELINE = "none"  # as a value of --baseline


class ProviderName(StrEnum):
    LOCAL = "local"
    GITHUB = "github"
    GITLAB = "gitlab"


class FailOn(StrEnum):
    """From the most lenient to the strictest."""

    NEVER = "NEVER"
    PR_NEEDS_REWORK = "PR_NEEDS_REWORK"
    PR_FIX_THEN_MERGE = "PR_FIX_THEN_MERGE"
    ANY_REGRESSION = "ANY_REGRESSION"


class CommentMode(StrEnum):
    REPLACE = "replace"
    APPEND = "append"
    OFF = "off"


@frozen
class Shard:
    index: int  # from 1
    count: int


@frozen
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    unless_listed: bool = False  # the change adds it, so it may not undercut a list price


@frozen
class Proposed:
    """What the change sets in pyproject.toml, where the Settings have the base's values."""

    # `model` and `suite_args`. The baseline gets them too if it does not load with its own.
    on_head: dict[str, Any] = field(factory=dict)
    edits_policy_key: bool = False
    gate_policy: Path | None = None
    base_prepare: str | None = None  # the baseline's own command, if `prepare` is not it


@frozen
class Settings:
    """The options of one job, from flags, CI inputs and pyproject.toml."""

    project: Path = field(factory=Path.cwd)  # the suite's working directory
    home: Path | None = None  # the user's checkout, if the head is a worktree of a pushed commit
    proposed: Proposed = field(factory=Proposed)
    provider: ProviderName | None = None
    suite: tuple[Path, ...] = ()  # files or globs
    suite_args: tuple[str, ...] = ()
    model: str | None = None
    python: str | None = None
    baseline: Path | str | None = None  # a saved report, or a git ref
    baseline_python: str | None = None
    baseline_setup: str | None = None
    prepare: str | None = None
    shared_files: tuple[Path, ...] = ()  # globs
    fail_on: FailOn = FailOn.PR_NEEDS_REWORK
    runs_per_case: int | None = None
    workers: int | None = None
    evaluator_concurrency: int | None = None
    max_requests: int = 32
    max_cost: float | None = None
    prices: dict[str, Price] = field(factory=dict)
    timeout: float = 300
    serial: bool = False
    comment_mode: CommentMode = CommentMode.REPLACE
    gate_policy: Path | None = None
    lockfile: Path | None = None
    staleness: Path | None = None
    accept_label: str | None = None
    save_report: Path | None = None
    json: Path | None = None
    markdown: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    cache_dir: Path | None = None
    no_cache: bool = False
    no_replay: bool = False
    shard: Shard | None = None
    from_shards: Path | None = None
    audit: bool = False
    audit_seconds: float = 60
    tag: tuple[str, ...] = ()
    case: tuple[str, ...] = ()
    failed: bool = False
    estimate: bool = False
    verbose: bool = False

    @property
    def filters_cases(self) -> bool:
        return bool(self.tag or self.case or self.failed)


@frozen
class SuiteFile:
    """One of a job's suite files, with the settings that hold for it."""

    path: Path
    settings: Settings
    matched: bool = False  # by a pattern, so it may turn out to be a helper
    number: int = 1  # a file may be listed again, with other arguments
    moved_from: Path | None = None
    removed: bool = False  # only the base has it
