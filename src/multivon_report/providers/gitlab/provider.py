"""The change from the pipeline; the Report as a note and a dotenv report."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve, field, frozen

from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.core.model.report import Report
from multivon_report.core.model.settings import Settings
from multivon_report.core.render.console import warn
from multivon_report.core.store.files import write_whole
from multivon_report.providers import ci
from multivon_report.providers.comments import Refused, post_report, with_retries
from multivon_report.providers.gitlab.lookup import Details, Lookup
from multivon_report.providers.gitlab.pipeline import (
    Address,
    feature_branch,
    merge_request_address,
    no_secrets,
    own_project,
    pipeline_change,
)


@frozen
class GitLab:
    settings: Settings
    env: Mapping[str, str] = field(repr=False)

    def change(self, repo: Repo | None) -> Change:
        env, details = self.env, None
        # The variable is as old as the pipeline, and people add the label and then retry the job.
        if self.settings.accept_label or feature_branch(env):
            details = self._details()
        change = pipeline_change(env, repo, details.target_branch if details else "")
        labels = details.labels if details else env.get("CI_MERGE_REQUEST_LABELS", "").split(",")
        if self.settings.accept_label and change.on_default_branch and change.base_commit:
            labels = self._merged_labels()
        return evolve(change, labels=tuple(filter(None, labels)), no_secrets=no_secrets(env))

    def publish(self, report: Report) -> None:
        env = self.env
        run = ci.whole_number(env.get("CI_PIPELINE_ID"))
        rest = f"[the job's artifacts]({env.get('CI_JOB_URL')}/artifacts/browse)"
        url = post_report(self._merge_request, report, self.settings.comment_mode, run, rest)
        prefix = env.get("MULTIVON_OUTPUT_PREFIX") or "MULTIVON"
        lines = (
            f"{prefix}_{name.upper()}={value}\n" for name, value in ci.outputs(report, url).items()
        )
        write_whole(Path(env.get("MULTIVON_DOTENV") or "multivon-report.env"), "".join(lines))

    def _details(self) -> Details | None:
        in_branch_pipeline = bool(feature_branch(self.env))
        try:
            request = with_retries(self._merge_request)
            details = with_retries(request.details) if request else None
        except Refused as refusal:
            if in_branch_pipeline and self.env.get("CI_OPEN_MERGE_REQUESTS"):
                warn(
                    "The merge request's target and labels are unknown, so the baseline comes from "
                    f"the default branch: {refusal}"
                )
            return None
        if in_branch_pipeline and details and details.has_own_pipeline:
            warn(
                "This merge request has a pipeline of its own, and GitLab decides by that one. "
                "Give this job `rules:` that put it there instead of in the branch pipeline."
            )
        return details

    def _merged_labels(self) -> list[str]:
        """What a merge request's label let through must not fail the default branch after it."""
        with contextlib.suppress(Refused):
            if commit := self.env.get("CI_COMMIT_SHA"):
                lookup = Lookup(own_project(self.env), self.env)
                merged = with_retries(lambda: lookup.merged_as(commit))
                return [label for request in merged for label in request.labels]
        return []

    def _merge_request(self) -> Lookup | None:
        address = merge_request_address(self.env) or self._opened_from_the_branch()
        return Lookup(address, self.env) if address else None

    def _opened_from_the_branch(self) -> Address | None:
        """A first push starts its pipeline before the merge request is there."""
        env = self.env
        if not (branch := feature_branch(env)):
            return None
        try:
            found = Lookup(own_project(env), env).open_from(branch)
        except Refused:
            if env.get("CI_OPEN_MERGE_REQUESTS"):
                raise
            return None  # as far as anyone knows, there is nowhere to post
        if len(found) > 1:
            found = [r for r in found if r.target_branch == env.get("CI_DEFAULT_BRANCH")]
        return own_project(env, found[0].iid) if found else None
