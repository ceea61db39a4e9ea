"""The two questions that a provider answers."""

from typing import Protocol

from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.core.model.report import Report


class Provider(Protocol):
    def change(self, repo: Repo | None) -> Change:
        """`repo` is None outside a git checkout. Raises UserError for an event that we refuse."""

    def publish(self, report: Report) -> None:
        """Warns, and does not raise, when the forge refuses."""
