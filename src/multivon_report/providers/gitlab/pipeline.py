"""What a pipeline's variables say about its change."""

from collections.abc import Mapping
from typing import NamedTuple

from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.providers.ci import commit_or_nothing, whole_number


class Address(NamedTuple):
    project: str  # an id or a path
    iid: int
    project_url: str


def pipeline_change(env: Mapping[str, str], repo: Repo | None, target: str = "") -> Change:
    """`target` is the branch that a branch pipeline's open merge request goes into."""

    def commit(name: str) -> str:
        return commit_or_nothing(env.get(name))

    def against(sha: str, branch: str) -> Change:
        return Change(base_commit=sha, base_branch=f"origin/{branch}" if branch else "")

    if env.get("CI_MERGE_REQUEST_IID"):
        # Only merged-result and merge-train pipelines have a target commit; it is then the base.
        base = commit("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")
        if not base or env.get("CI_MERGE_REQUEST_EVENT_TYPE") == "detached":
            base = commit("CI_MERGE_REQUEST_DIFF_BASE_SHA")
        return against(base, env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", ""))
    branch, default = env.get("CI_COMMIT_BRANCH"), env.get("CI_DEFAULT_BRANCH", "")
    on_default = bool(branch) and branch == default
    if on_default and env["CI_PIPELINE_SOURCE"] == "push" and repo:
        base = commit("CI_COMMIT_BEFORE_SHA") or next(iter(repo.parents("HEAD")), "")
        return Change(base_commit=base, on_default_branch=True)
    scheduled = env["CI_PIPELINE_SOURCE"] == "schedule"
    if on_default or env.get("CI_COMMIT_TAG") or scheduled:
        return Change(on_default_branch=on_default, scheduled=scheduled)
    if target and target != default:
        return against("", target)
    return against(commit("CI_COMMIT_DEFAULT_BRANCH_BASE_SHA"), default)


def no_secrets(env: Mapping[str, str]) -> str:
    """Why this job gets none of the project's variables, with the fix."""
    if env.get("CI_MERGE_REQUEST_PROJECT_ID") in (None, "", env.get("CI_PROJECT_ID")):
        return ""
    return (
        "This pipeline runs in a fork, with the fork's own variables. If the suite lacks a key, a "
        "maintainer can review the change and run its pipeline in the parent project."
    )


def feature_branch(env: Mapping[str, str]) -> str:
    """Empty unless this is a branch pipeline that may stand for a merge request."""
    branch = env.get("CI_COMMIT_BRANCH", "")
    other = env.get("CI_MERGE_REQUEST_IID") or env.get("CI_PIPELINE_SOURCE") == "schedule"
    return "" if other or branch == env.get("CI_DEFAULT_BRANCH") else branch


def own_project(env: Mapping[str, str], iid: int = 0) -> Address:
    return Address(env.get("CI_PROJECT_ID", ""), iid, env.get("CI_PROJECT_URL", ""))


def merge_request_address(env: Mapping[str, str]) -> Address | None:
    if iid := whole_number(env.get("CI_MERGE_REQUEST_IID")):
        # Not CI_PROJECT_ID, which is the fork's for a merge request from a fork.
        project = env.get("CI_MERGE_REQUEST_PROJECT_ID", "")
        return Address(project, iid, env.get("CI_MERGE_REQUEST_PROJECT_URL", ""))
    project, _, number = env.get("CI_OPEN_MERGE_REQUESTS", "").partition("!")
    # With several open merge requests there is no telling which one the branch pipeline is for.
    if whole_number(number) and env.get("CI_COMMIT_BRANCH") != env.get("CI_DEFAULT_BRANCH"):
        return Address(project, int(number), f"{env.get('CI_SERVER_URL')}/{project}")
    return None
