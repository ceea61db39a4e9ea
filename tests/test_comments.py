"""One comment per suite, the same way on both forges."""

import ssl
import time

import pytest
import trustme
from attrs import evolve

from multivon_report.core.model.settings import CommentMode, Settings
from multivon_report.providers.registry import open_provider
from tests.support import events, forges
from tests.support.runs import report_of, run_of
from tests.support.server import Reply, serve

PASSING = evolve(report_of(run_of(["P"] * 12), run_of(["P"] * 12)), suite_key="abc")
FAILING = evolve(report_of(run_of(["P"] * 12), run_of(["F"] * 12)), suite_key="abc")


@pytest.fixture(params=[forges.GitHub, forges.GitLab])
def forge(request):
    with request.param().running() as running:
        yield running


@pytest.fixture
def post(forge, tmp_path):
    def post(report, run=100, mode=CommentMode.REPLACE, **more):
        env = forge.env | events.event_env(tmp_path, "pull_request", events.pull_request())
        env |= {
            "GITHUB_RUN_ID": str(run),
            "CI_PIPELINE_ID": str(run),
            "MULTIVON_DOTENV": str(tmp_path / "env"),
        }
        open_provider(Settings(comment_mode=mode), env | more).publish(report)

    return post


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


def verdicts(forge):
    return [body.splitlines()[1].split()[-1] for body in forge.bodies if body.startswith("<!--")]


def test_the_comment_is_updated_in_place_past_any_number_of_pages(forge, post):
    for place in range(500):
        post(PASSING) if place == 250 else forge.add("chatter", "someone")
    post(FAILING, run=101)
    assert verdicts(forge) == ["FIX_THEN_MERGE"]


def test_suites_keep_apart_and_a_persons_marker_is_left_alone(forge, post):
    post(PASSING)
    pasted = forge.add(forge.bodies[0].replace("run=100", "run=999"), "someone")
    post(evolve(PASSING, suite_key="def"))
    post(FAILING, run=101)
    assert verdicts(forge) == ["FIX_THEN_MERGE", "PASS", "PASS"]
    assert "run=999" in pasted["body"]


def test_a_slow_older_run_does_not_overwrite_a_newer_verdict(forge, post):
    post(FAILING, run=101)
    post(PASSING, run=100)
    assert verdicts(forge) == ["FIX_THEN_MERGE"]


def test_append_posts_once_each_time_and_off_never(forge, post, waits):
    post(PASSING, mode=CommentMode.OFF)
    assert forge.requests == []
    post(PASSING, mode=CommentMode.APPEND)
    forge.faults = [("POST", Reply(502, {}), True)]
    post(PASSING, mode=CommentMode.APPEND)
    assert verdicts(forge) == ["PASS", "PASS"]


def test_a_comment_deleted_meanwhile_is_tried_again(forge, post, waits):
    post(PASSING)
    forge.faults = [("PATCH" if isinstance(forge, forges.GitHub) else "PUT", Reply(404, {}), False)]
    post(FAILING)
    assert verdicts(forge) == ["FIX_THEN_MERGE"]


@pytest.mark.parametrize(("retry_after", "expected"), [("7", [7, 7, 7]), ("3600", [])])
def test_retries_are_bounded(forge, post, waits, capsys, retry_after, expected):
    forge.faults = [("GET", Reply(429, {}, {"Retry-After": retry_after}), False)] * 9
    post(PASSING)
    assert waits == expected
    assert "The verdict stands, but it was not posted" in capsys.readouterr().err


def test_the_token_goes_to_no_other_host(forge, post):
    seen = []
    with serve(lambda request: seen.append(request) or Reply(200, [])) as other:
        forge.faults = [("GET", Reply(307, {}, {"Location": f"{other}/x"}), False)]
        post(PASSING)
        forge.faults = [("GET", Reply(200, [], {"Link": f'<{other}/x>; rel="next"'}), False)]
        post(PASSING)
    assert seen == []


def test_a_token_with_a_newline_works_and_a_mangled_one_is_not_echoed(forge, post, capsys):
    for token in (f"{forges.TOKEN}\n", "two\nhalves"):
        post(PASSING, MULTIVON_GITHUB_TOKEN=token, MULTIVON_GITLAB_TOKEN=token)
    assert verdicts(forge) == ["PASS"]
    assert "halves" not in capsys.readouterr().err


def test_a_long_report_is_cut_and_says_where_the_rest_is(forge, post):
    post(evolve(FAILING, notes=("長い " * 40_000,)), CI_JOB_URL=f"{forge.url}/jobs/1")
    [body] = forge.bodies
    assert len(body.encode()) <= 65_536
    assert "FIX_THEN_MERGE" in body
    assert "| `quality` |" in body
    assert f"]({forge.url}/" in body.partition("cut to fit")[2]


def test_a_job_that_gains_a_suite_takes_over_its_comment(forge, post):
    post(evolve(FAILING, suite_key="a1"))
    post(evolve(FAILING, suite_key="b2", former_keys=("c3", "a1"), reason="Now two."))
    [body] = forge.bodies
    assert "suite=b2" in body


def test_a_404_names_the_address(forge, post, capsys):
    post(PASSING, GITHUB_REPOSITORY="acme/typo", CI_MERGE_REQUEST_PROJECT_ID="404")
    [request] = forge.requests
    assert f"GET {forge.url}{request.path} with 404" in capsys.readouterr().err


def test_a_private_ca_on_enterprise_is_trusted_or_named_with_its_fix(tmp_path, capsys, waits):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(str(tmp_path / "ca.pem"))
    with forges.GitHub().running(tls=tls) as github:
        env = github.env | events.event_env(tmp_path, "pull_request", events.pull_request())
        for file in ("not mounted.pem", "ca.pem"):
            extra = {"NODE_EXTRA_CA_CERTS": str(tmp_path / file)}
            open_provider(Settings(), env | extra).publish(PASSING)
    [warning] = capsys.readouterr().err.splitlines()
    assert ("NODE_EXTRA_CA_CERTS" in warning, "again later" in warning, waits) == (True, False, [])
    assert verdicts(github) == ["PASS"]
