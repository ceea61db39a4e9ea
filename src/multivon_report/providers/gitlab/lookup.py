"""What a branch pipeline's variables do not say about its merge request."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from multivon_report.providers.gitlab.notes import NO_RETRIES, MergeRequest


class Details(NamedTuple):
    iid: int
    target_branch: str
    labels: tuple[str, ...]
    has_own_pipeline: bool


def _details(found: Mapping[str, Any]) -> Details:
    ref = str((found.get("head_pipeline") or {}).get("ref"))
    return Details(
        int(found["iid"]),
        found.get("target_branch") or "",
        tuple(found.get("labels") or ()),
        ref.startswith("refs/merge-requests/"),
    )


class Lookup(MergeRequest):
    """The searches use only the project of the address."""

    def details(self) -> Details:
        with self._translated():
            return _details(self._requests.get(self._address.iid, **NO_RETRIES).attributes)

    def open_from(self, branch: str) -> list[Details]:
        with self._translated():
            found = self._requests.list(
                source_branch=branch, state="opened", iterator=True, **NO_RETRIES
            )
            # A fork may have a branch of the same name.
            return [_details(r.attributes) for r in found if r.source_project_id == r.project_id]

    def merged_as(self, commit: str) -> list[Details]:
        with self._translated():
            project = self._gitlab.projects.get(self._address.project, lazy=True)
            found: Any = project.commits.get(commit, lazy=True).merge_requests(**NO_RETRIES)
            return [_details(request) for request in found if request["state"] == "merged"]
