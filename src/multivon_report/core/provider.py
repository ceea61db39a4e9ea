"""The two questions that a provider answers."""

from typing import Protocol

from attrs import field, frozen

from multivon_report.core.git import Repo
from multivon_report.core.report import Report


@frozen
class Change:
    """Which change this is. With neither kind of base, it has none, as in a scheduled run."""

    base_commit: str = ""  # fetched when missing
    base_branch: str | None = None  # the base is the merge base with it; "" is the default branch
    labels: tuple[str, ...] = ()
    on_default_branch: bool = False  # the head's run is cached for the changes that follow
    fetch_config: dict[str, str] = field(factory=dict, repr=False)  # git config, for fetches only


class Provider(Protocol):
    def change(self, repo: Repo | None) -> Change:
        """`repo` is None outside a git checkout. Raises UserError for an event that we refuse."""

    def publish(self, report: Report) -> None:
        """Warns, and does not raise, when the forge refuses."""
