"""The event that started the workflow, and the baseline that it implies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

from multivon_report.core.git import history
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.core.model.errors import UserError
from multivon_report.core.store.files import MIB, parse_json, read_bytes
from multivon_report.providers.ci import commit_or_nothing, whole_number

# These check out the default branch, so a gate would compare trusted code with itself.
_WITHOUT_THE_CHANGE = ("workflow_run", "issue_comment")
_DEPENDABOT = (
    "GitHub gives no Actions secrets to a job that Dependabot starts, not even on a rerun. If the "
    "suite lacks a key, add it under the same name in Settings > Secrets and variables > "
    "Dependabot, and run the job again."
)
_FORK = (
    "GitHub gives no secrets to a fork's pull request. If the suite lacks a key, a maintainer can "
    "review the change, push it to a branch of this repository and open a pull request from there."
)


@frozen
class Event:
    name: str
    payload: Any
    ref: str
    sha: str
    actor: str = ""  # who started the first attempt

    def get(self, *path: str) -> Any:
        value = self.payload
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def pull_number(self) -> int:
        return whole_number(self.get("pull_request", "number"))

    @property
    def no_secrets(self) -> str:
        """Why this job gets none of the repository's secrets, with the fix."""
        head, base = (self.get("pull_request", side, "repo", "id") for side in ("head", "base"))
        if head != base:
            return _FORK
        restricted = self.pull_number or self.name == "push"
        return _DEPENDABOT if restricted and self.actor == "dependabot[bot]" else ""

    def change(self, repo: Repo | None, baseline_named: bool) -> Change:
        if self.name == "pull_request_target":
            raise UserError(
                "pull_request_target is refused: it checks out the base, so the gate would compare "
                "it with itself, and checking out the PR there hands your secrets to its author. "
                "Use pull_request; for forks, add `multivon-report publish` on workflow_run."
            )
        if self.name in _WITHOUT_THE_CHANGE and not baseline_named:
            raise UserError(
                f"A {self.name} event has no change to gate. Use pull_request, name a baseline, "
                "or post a saved Report with `multivon-report publish`."
            )
        if self.pull_number:
            stated = self.get("pull_request", "base", "sha")
            return Change(base_commit=self._pull_request_base(repo) if repo else stated)
        if self.name == "merge_group":
            return Change(base_commit=self.get("merge_group", "base_sha"))
        if repo is None:
            return Change(base_commit=commit_or_nothing(self.get("before")))
        default = self.get("repository", "default_branch") or ""
        on_default = self.name == "schedule" or self.ref == f"refs/heads/{default}"
        before = "" if self.get("forced") else commit_or_nothing(self.get("before"))
        if self.name == "push" and (before or on_default):
            base = before or next(iter(repo.parents("HEAD")), "")
            return Change(base_commit=base, on_default_branch=on_default)
        if on_default or not self.ref.startswith("refs/heads/"):
            return Change(on_default_branch=on_default, scheduled=self.name == "schedule")
        return Change(base_branch=f"origin/{default}" if default else "")

    def _pull_request_base(self, repo: Repo) -> str:
        """The payload's base.sha can be older than the commit that the test merge was built on."""
        head, parents = repo.commit("HEAD"), repo.parents("HEAD")
        pull_head = self.get("pull_request", "head", "sha")
        test_merge = parents[1:] == [pull_head] or (
            len(parents) == 2 and head == self.sha != pull_head
        )
        if parents and (test_merge or self.get("pull_request", "merged")):
            return parents[0]
        base = history.merge_base(repo, f"origin/{self.get('pull_request', 'base', 'ref')}")
        if base == head != pull_head:
            raise UserError(
                "The checkout holds the base branch, not the pull request. "
                "Drop `ref:` from actions/checkout."
            )
        return base


def read_event(env: Mapping[str, str]) -> Event:
    name, path = env.get("GITHUB_EVENT_NAME"), env.get("GITHUB_EVENT_PATH")
    if not name:
        raise UserError(
            "GITHUB_EVENT_NAME is not set. Outside GitHub Actions, use --provider local."
        )
    payload = (
        parse_json(read_bytes(Path(path), "event", 32 * MIB), f"The event {path}") if path else {}
    )
    ref, sha, actor = (env.get(f"GITHUB_{key}", "") for key in ("REF", "SHA", "ACTOR"))
    event = Event(name, payload, ref, sha, actor)
    required = {
        "pull_request": event.pull_number,
        "merge_group": event.get("merge_group", "base_sha"),
    }
    if not required.get(name, True):
        raise UserError(f"The file in GITHUB_EVENT_PATH is not a {name} event. Check the variable.")
    return event
