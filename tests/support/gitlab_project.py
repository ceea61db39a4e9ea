"""The stand-in GitLab, with what a branch pipeline asks about its project."""

from tests.support import forges
from tests.support.server import Reply


class BranchGitLab(forges.GitLab):
    def __init__(self):
        super().__init__()
        self.merge_request = {
            "iid": 1,
            "state": "opened",
            "project_id": 5,
            "source_project_id": 5,
            "source_branch": "feature",
            "target_branch": "main",
            "head_pipeline": {"ref": "feature"},
        }
        self.others = []

    @property
    def branch_env(self):
        """Of a first push, which starts before the merge request is opened."""
        return {name: value for name, value in self.env.items() if "MERGE_REQUEST" not in name} | {
            "CI_PIPELINE_SOURCE": "push",
            "CI_COMMIT_BRANCH": "feature",
            "CI_PROJECT_ID": "5",
            "CI_PROJECT_URL": f"{self.url}/acme/shop",
        }

    def route(self, request):
        own = self.merge_request | {"labels": self.labels}
        if request.headers.get("private-token") == forges.TOKEN:
            match request.path.split("/")[3:]:
                case ["projects", "5" | "acme%2Fshop", "merge_requests", "1"]:
                    return Reply(200, own)
                case ["projects", "5", "merge_requests"]:
                    every = [*self.others, own]
                    return Reply(200, [r for r in every if request.query.items() <= r.items()])
                case ["projects", "5", "repository", "commits", _, "merge_requests"]:
                    return Reply(200, [own])
        return super().route(request)
