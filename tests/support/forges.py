"""Stand-ins for the parts of GitHub's and GitLab's APIs that we use."""

import contextlib
import itertools
import re
from urllib.parse import urlencode

from tests.support.server import Reply, serve

TOKEN = "stand-in-forge-token"
_TIME = "2027-01-01T00:00:00Z"


class Forge:
    """`faults` holds (method, reply, carried_out) for the next requests of that method."""

    def __init__(self):
        self.comments, self.faults, self.requests, self.labels = [], [], [], []
        self.page_size = 100
        self.url = ""
        self._ids = itertools.count(9_000_000_001)

    @contextlib.contextmanager
    def running(self, port=0, tls=None):
        with serve(self._handle, port, tls) as self.url:
            yield self

    @property
    def bodies(self):
        return [comment["body"] for comment in self.comments]

    def add(self, body, author=None):
        self.comments.append(self.comment(next(self._ids), body, author or self.me))
        return self.comments[-1]

    def _handle(self, request):
        self.requests.append(request)
        if self.faults and self.faults[0][0] == request.method:
            _, reply, carried_out = self.faults.pop(0)
            if carried_out:
                self.route(request)
            return reply
        return self.route(request) or Reply(404, {"message": "Not Found"})

    def page(self, request, items, path):
        number = int(request.query.get("page", 1))
        query = urlencode({**request.query, "page": number + 1})
        more = len(items) > number * self.page_size
        link = {"Link": f'<{self.url}{path}?{query}>; rel="next"'} if more else {}
        return Reply(200, items[(number - 1) * self.page_size : number * self.page_size], link)

    def edit(self, identifier, body):
        for comment in self.comments:
            if comment["id"] == int(identifier):
                comment["body"] = body
                return Reply(200, comment)
        return None


class GitHub(Forge):
    """An Enterprise server, reached with an App's token as GITHUB_TOKEN is."""

    me = "github-actions[bot]"
    FORBIDDEN = Reply(403, {"message": "Resource not accessible by integration"})

    def __init__(self):
        super().__init__()
        self.pulls = []

    @property
    def env(self):
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": f"{self.url}/api/v3",
            "GITHUB_GRAPHQL_URL": f"{self.url}/api/graphql",
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_RUN_ID": "100",
            "MULTIVON_GITHUB_TOKEN": TOKEN,
        }

    def comment(self, identifier, body, author):
        links = "avatar events followers following gists html organizations"
        links += " received_events repos starred subscriptions"
        user = {f"{name}_url": self.url for name in links.split()}
        user |= {"url": self.url, "login": author, "id": 1, "node_id": "U", "gravatar_id": ""}
        user |= {"site_admin": False, "type": "Bot" if author.endswith("[bot]") else "User"}
        return {
            "id": identifier,
            "node_id": "IC",
            "url": self.url,
            "issue_url": self.url,
            "html_url": f"{self.url}/acme/shop/pull/1#issuecomment-{identifier}",
            "body": body,
            "user": user,
            "created_at": _TIME,
            "updated_at": _TIME,
            "author_association": "NONE",
            "performed_via_github_app": None,
        }

    def route(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return Reply(401, {"message": "Bad credentials"})
        path = re.sub(r"^/api/v3(/repos/acme/shop|/repositories/5)?", "", request.path)
        match request.method, path.split("/")[1:]:
            case "GET", ["user"]:
                return self.FORBIDDEN
            case "POST", ["api", "graphql"]:
                return Reply(200, {"data": {"viewer": {"login": self.me}}})
            case "GET", ["pulls"]:
                return Reply(
                    200, [p for p in self.pulls if p["head"]["label"] == request.query["head"]]
                )
            case "GET", ["commits", commit, "pulls"]:
                return Reply(200, [p for p in self.pulls if p["merge_commit_sha"] == commit])
            case "GET", ["pulls", "1"]:
                return Reply(200, {"labels": [{"name": name} for name in self.labels]})
            case "GET", ["issues", "1", "comments"]:
                return self.page(request, self.comments, f"/api/v3/repositories/5{path}")
            case "POST", ["issues", "1", "comments"] if len(request.body["body"]) <= 65_536:
                return Reply(201, self.add(request.body["body"]))
            case "PATCH", ["issues", "comments", identifier]:
                return self.edit(identifier, request.body["body"])
        return None


class GitLab(Forge):
    me = 77

    @property
    def env(self):
        return {
            "GITLAB_CI": "true",
            "CI_SERVER_URL": self.url,
            "CI_API_V4_URL": f"{self.url}/api/v4",
            "CI_PIPELINE_SOURCE": "merge_request_event",
            "CI_PIPELINE_ID": "100",
            "CI_DEFAULT_BRANCH": "main",
            "CI_PROJECT_ID": "666",  # the fork's
            "CI_MERGE_REQUEST_IID": "1",
            "CI_MERGE_REQUEST_PROJECT_ID": "5",
            "CI_MERGE_REQUEST_PROJECT_URL": f"{self.url}/acme/shop",
            "CI_MERGE_REQUEST_EVENT_TYPE": "detached",
            "MULTIVON_GITLAB_TOKEN": TOKEN,
        }

    def user(self, identifier):
        names = {"name": "user", "username": "user", "state": "active"}
        return {"id": identifier, **names, "avatar_url": self.url, "web_url": self.url}

    def comment(self, identifier, body, author):
        return {
            "id": identifier,
            "body": body.rstrip(),
            "author": self.user(author),
            "type": None,
            "attachment": None,
            "created_at": _TIME,
            "updated_at": _TIME,
            "system": False,
            "noteable_id": 11,
            "noteable_iid": 1,
            "noteable_type": "MergeRequest",
            "resolvable": False,
            "confidential": False,
            "commands_changes": {},
        }

    def route(self, request):
        if request.headers.get("private-token") != TOKEN:
            return Reply(401, {"message": "401 Unauthorized"})
        path = re.sub(r"^/api/v4(/projects/(5|acme%2Fshop)/merge_requests/1)?", "", request.path)
        match request.method, path.split("/")[1:]:
            case "GET", ["user"]:
                return Reply(200, {**self.user(self.me), "bot": True})
            case "GET", []:
                return Reply(200, {"iid": 1, "labels": self.labels})
            case "GET", ["notes"]:
                return self.page(request, self.comments[::-1], request.path)
            case "POST", ["notes"]:
                return Reply(201, self.add(request.body["body"]))
            case "PUT", ["notes", identifier]:
                return self.edit(identifier, request.body["body"].rstrip())
        return None
