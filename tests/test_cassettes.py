"""Both forges' real HTTP clients, against recordings.

RECORD=1 records them again: from Gitea where a cassette's name starts with it, else from our
stand-ins, whose replies test_stand_ins.py checks.
"""

import contextlib
import os

import pytest
import vcr

from multivon_report.core.model.report import Baseline, BaselineKind, Report, Verdict
from multivon_report.core.model.settings import Settings
from multivon_report.providers.registry import open_provider
from tests.support import events, forges, gitea
from tests.support.project import ROOT
from tests.support.server import Reply

CASSETTES = ROOT / "tests" / "cassettes"
PORT = 18080
REPORT = Report(
    verdict=Verdict.NEEDS_REWORK,
    reason="`pii` regressed, café.",
    suite="shop",
    suite_key="abc",
    baseline=Baseline(BaselineKind.RUN, "main"),
)
OLD = "<!-- multivon-report suite=abc run=99 -->\nolder"
WAIT = {"Retry-After": "1"}
TOO_LONG = {
    "message": "Validation Failed",
    "documentation_url": "https://docs.github.com/rest",
    "errors": [
        {
            "resource": "IssueComment",
            "code": "unprocessable",
            "field": "data",
            "message": "Body is too long (maximum is 65536 characters)",
        }
    ],
}
BAD_GATEWAY = ("POST", Reply(502, {"message": "Server Error"}), True)

# The fault, the writes that we must make, and the warning if the post must fail.
SCENARIOS = {
    "gitea-create": (None, ["POST"], ""),
    "gitea-update": (None, ["PATCH"], ""),
    "gitea-403": (None, ["POST"], "pull-requests: write"),
    "github-later-page": (None, ["PATCH"], ""),
    "github-403": (("POST", forges.GitHub.FORBIDDEN, False), ["POST"], "pull-requests: write"),
    "github-rate-limit": (
        ("POST", Reply(403, {"message": "You have exceeded a secondary rate limit"}, WAIT), False),
        ["POST", "POST"],
        "",
    ),
    "github-422": (("POST", Reply(422, TOO_LONG), False), ["POST"], "Body is too long"),
    "github-5xx-after-post": (BAD_GATEWAY, ["POST"], ""),
    "gitlab-create": (None, ["POST"], ""),
    "gitlab-later-page": (None, ["PUT"], ""),
    "gitlab-401": (("GET", Reply(401, {"message": "401 Unauthorized"}), False), [], "api scope"),
    "gitlab-403": (
        ("POST", Reply(403, {"error": "insufficient_scope"}), False),
        ["POST"],
        "Settings > Access tokens",
    ),
    "gitlab-429": (
        ("POST", Reply(429, {"message": "Too many"}, WAIT), False),
        ["POST", "POST"],
        "",
    ),
    "gitlab-5xx-after-post": (BAD_GATEWAY, ["POST"], ""),
}


@contextlib.contextmanager
def recording_server(name, forge):
    if name.startswith("gitea"):
        with gitea.pull_request(PORT, [OLD] if "update" in name else []) as tokens:
            yield tokens["read" if "403" in name else "write"]
        return
    with forge.running(PORT):
        forge.page_size, forge.faults = 2, list(filter(None, [SCENARIOS[name][0]]))
        if "later-page" in name:
            for body, author in [("hi", "a"), (OLD, "b"), (OLD, None), ("hi", "c"), ("hi", "d")]:
                forge.add(body, author)
        yield forges.TOKEN


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_exchange(name, tmp_path, capsys):
    _, writes, warning = SCENARIOS[name]
    forge = forges.GitLab() if name.startswith("gitlab") else forges.GitHub()
    forge.url = f"http://127.0.0.1:{PORT}"
    outputs, path, record = (
        tmp_path / "outputs",
        CASSETTES / f"{name}.yaml",
        os.environ.get("RECORD"),
    )
    env = forge.env | events.event_env(tmp_path, "pull_request", events.pull_request())
    env |= {"GITHUB_OUTPUT": str(outputs), "MULTIVON_DOTENV": str(outputs)}
    if name.startswith("gitea"):
        env["GITHUB_API_URL"] = f"{forge.url}/api/v1"
    if record:
        path.unlink(missing_ok=True)
    recorder = vcr.VCR(
        filter_headers=["authorization", "private-token"],
        decode_compressed_response=True,
        match_on=["method", "uri", "body"],
        record_mode="all" if record else "none",
    )
    server = recording_server(name, forge) if record else contextlib.nullcontext(forges.TOKEN)
    with server as token, recorder.use_cassette(str(path)) as cassette:
        env |= {"MULTIVON_GITHUB_TOKEN": token, "MULTIVON_GITLAB_TOKEN": token}
        open_provider(Settings(), env).publish(REPORT)
        assert record or cassette.all_played
        made = [r.method for r in cassette.requests if r.method != "GET" and "graphql" not in r.uri]
    assert made == writes
    assert token not in path.read_text()
    said = capsys.readouterr().err
    assert warning in said if warning else said == ""
    assert ("=http://127.0.0.1" in outputs.read_text()) is not bool(warning)
    assert "=NEEDS_REWORK\n" in outputs.read_text()
