"""The change from the pipeline; the Report as a note and a dotenv report."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve, field, frozen

from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.core.model.report import Report
from multivon_report.core.model.settings import Settings
from multivon_report.core.store.files import write_whole
from multivon_report.providers import ci
from multivon_report.providers.comments import Refused, post_report, with_retries
from multivon_report.providers.gitlab.notes import MergeRequest
from multivon_report.providers.gitlab.pipeline import merge_request_address, pipeline_change


@frozen
class GitLab:
    settings: Settings
    env: Mapping[str, str] = field(repr=False)

    def change(self, repo: Repo | None) -> Change:
        labels = self.env.get("CI_MERGE_REQUEST_LABELS", "").split(",")
        # The variable is as old as the pipeline, and people add the label and then retry the job.
        with contextlib.suppress(Refused):
            if self.settings.accept_label and (request := self._merge_request()):
                labels = with_retries(request.labels)
        return evolve(pipeline_change(self.env, repo), labels=tuple(filter(None, labels)))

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

    def _merge_request(self) -> MergeRequest | None:
        address = merge_request_address(self.env)
        return MergeRequest(address, self.env) if address else None
