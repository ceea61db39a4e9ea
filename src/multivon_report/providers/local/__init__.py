"""A developer's machine: the change is the branch and its uncommitted edits."""

from collections.abc import Mapping

from attrs import field, frozen

from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.core.model.report import Report
from multivon_report.core.model.settings import Settings
from multivon_report.providers.provider import Provider
from multivon_report.providers.step_summary import append_step_summary


@frozen
class Local:
    env: Mapping[str, str] = field(repr=False)

    def change(self, repo: Repo | None) -> Change:
        return Change(base_branch="")

    def publish(self, report: Report) -> None:
        append_step_summary(report, self.env)


def connect(settings: Settings, env: Mapping[str, str]) -> Provider:
    return Local(env)
