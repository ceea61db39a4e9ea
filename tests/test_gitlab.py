import ssl

import pytest
import trustme

from multivon_report.core.model.change import Change
from multivon_report.core.model.settings import Settings
from multivon_report.providers.gitlab.pipeline import merge_request_address, pipeline_change
from multivon_report.providers.gitlab.provider import GitLab
from tests.support import apps, forges
from tests.support.gitlab_project import BranchGitLab

LEAKS = apps.faults("leak", 7)
ZEROS = "0" * 40
MR = {"CI_MERGE_REQUEST_IID": "1", "CI_MERGE_REQUEST_DIFF_BASE_SHA": "diff"}


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        (
            {
                **MR,
                "CI_MERGE_REQUEST_EVENT_TYPE": "detached",
                "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": "",
            },
            Change("diff", ""),
        ),
        (
            {
                **MR,
                "CI_MERGE_REQUEST_EVENT_TYPE": "merged_result",
                "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": "tip",
            },
            Change("tip", ""),
        ),
        (
            {
                **MR,
                "CI_MERGE_REQUEST_EVENT_TYPE": "merge_train",
                "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": "car",
            },
            Change("car", ""),
        ),
        (
            {"CI_COMMIT_BRANCH": "feature", "CI_COMMIT_BEFORE_SHA": "previous"},
            Change("", "origin/trunk"),
        ),
        (
            {"CI_COMMIT_BRANCH": "feature", "CI_COMMIT_DEFAULT_BRANCH_BASE_SHA": "fork"},
            Change("fork", "origin/trunk"),
        ),
        (
            {"CI_COMMIT_BRANCH": "trunk", "CI_COMMIT_BEFORE_SHA": "previous"},
            Change("previous", on_default_branch=True),
        ),
        (
            {
                "CI_COMMIT_BRANCH": "trunk",
                "CI_PIPELINE_SOURCE": "schedule",
                "CI_COMMIT_BEFORE_SHA": ZEROS,
            },
            Change(on_default_branch=True, scheduled=True),
        ),
    ],
)
def test_each_kind_of_pipeline_has_its_baseline(env, expected):
    usual = {"CI_PIPELINE_SOURCE": "push", "CI_DEFAULT_BRANCH": "trunk"}
    assert pipeline_change(usual | env, repo=object()) == expected


@pytest.mark.parametrize(("parent", "told"), [("5", False), ("", False), ("6", True)])
def test_a_pipeline_in_a_fork_is_told_why_it_has_no_keys(parent, told):
    env = {**MR, "CI_PROJECT_ID": "5", "CI_MERGE_REQUEST_PROJECT_ID": parent}
    assert ("fork" in GitLab(Settings(), env).change(None).no_secrets) == told


def test_a_branch_pipeline_posts_only_to_its_one_merge_request():
    env = {"CI_COMMIT_BRANCH": "feature", "CI_DEFAULT_BRANCH": "main"}
    assert merge_request_address(env | {"CI_OPEN_MERGE_REQUESTS": "a/b!3"})[:2] == ("a/b", 3)
    assert merge_request_address(env | {"CI_OPEN_MERGE_REQUESTS": "a/b!3,a/b!4"}) is None


def shallow_checkout(project, forge):
    project.start(apps.shop()).commit(LEAKS)
    clone = project.clone("--depth=1")
    clone.git("checkout", "--quiet", "--detach")
    clone.env |= forge.env | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": project.base}
    return clone


def test_a_self_managed_server_with_its_own_ca_gets_the_note_and_the_label_counts(project):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(project.scratch / "ca.pem")
    with forges.GitLab().running(tls=tls) as gitlab:
        clone = shallow_checkout(project, gitlab)
        untrusted = clone.run()
        assert (untrusted.code, gitlab.bodies) == (1, [])
        assert "CI_SERVER_TLS_CA_FILE" in untrusted.err
        gitlab.labels = ["ok"]
        env = {
            "CI_SERVER_TLS_CA_FILE": str(project.scratch / "ca.pem"),
            "REQUESTS_CA_BUNDLE": "/dev/null",
        }
        assert clone.run("--accept-label", "ok", env=env).code == 0
    assert (clone.root / "multivon-report.env").read_text().splitlines() == [
        "MULTIVON_GATE=NEEDS_REWORK",
        "MULTIVON_PASS_RATE=0.8600",
        "MULTIVON_COST_USD=0.000000",
        f"MULTIVON_COMMENT_URL={gitlab.url}/acme/shop/-/merge_requests/1#note_{gitlab.comments[0]['id']}",
    ]


def test_with_only_the_job_token_it_says_what_to_create_and_still_gates(project):
    with forges.GitLab().running() as gitlab:
        clone = shallow_checkout(project, gitlab)
        result = clone.run(
            "--junit", "junit.xml", env={"MULTIVON_GITLAB_TOKEN": "", "CI_JOB_TOKEN": "job-token"}
        )
    assert (result.code, gitlab.requests) == (1, [])
    assert "api scope and the Reporter role under Settings > Access tokens" in result.err
    assert (clone.root / "junit.xml").exists()


def test_a_branch_pipeline_in_a_shallow_clone_finds_the_merge_base(project):
    with forges.GitLab().running() as gitlab:
        env = {
            "CI_MERGE_REQUEST_IID": "",
            "CI_PIPELINE_SOURCE": "push",
            "CI_COMMIT_BRANCH": "feature",
        }
        result = shallow_checkout(project, gitlab).run(
            env=env | {"CI_OPEN_MERGE_REQUESTS": "acme/shop!1"}
        )
    assert (result.report["baseline"]["commit"], len(gitlab.bodies)) == (project.base, 1)


@pytest.fixture
def server():
    with BranchGitLab().running() as running:
        yield running


def change_in(env, **settings):
    return GitLab(Settings(**settings), env).change(repo=object())


@pytest.mark.parametrize("named", ["", "acme/shop!1"])
def test_a_branch_pipeline_takes_its_merge_requests_target_and_labels(server, named):
    server.merge_request["target_branch"], server.labels = "release", ["ok"]
    server.others = [server.merge_request | {"iid": 2, "source_project_id": 6}]  # from a fork
    env = {"CI_OPEN_MERGE_REQUESTS": named, "CI_COMMIT_DEFAULT_BRANCH_BASE_SHA": "fork"}
    assert change_in(server.branch_env | env) == Change("", "origin/release", ("ok",))


def test_of_several_merge_requests_the_one_into_the_default_branch_counts(server):
    server.labels = ["ok"]
    server.others = [server.merge_request | {"iid": 2, "target_branch": "release"}]
    env = server.branch_env | {"CI_OPEN_MERGE_REQUESTS": "acme/shop!2,acme/shop!1"}
    assert change_in(env) == Change("", "origin/main", ("ok",))


def test_a_branch_with_no_merge_request_is_compared_with_the_default_branch(server, capsys):
    server.merge_request["state"] = "closed"
    assert change_in(server.branch_env) == Change("", "origin/main")
    assert capsys.readouterr().err == ""


def test_a_branch_pipeline_with_no_token_says_that_it_cannot_know_the_target(server, capsys):
    env = {"MULTIVON_GITLAB_TOKEN": "", "CI_OPEN_MERGE_REQUESTS": "acme/shop!1"}
    assert change_in(server.branch_env | env) == Change("", "origin/main")
    assert "target and labels are unknown" in capsys.readouterr().err


def test_a_branch_pipeline_that_does_not_decide_the_merge_says_so(server, capsys):
    server.merge_request["head_pipeline"] = {"ref": "refs/merge-requests/1/head"}
    change_in(server.branch_env)
    assert "has a pipeline of its own" in capsys.readouterr().err


@pytest.mark.parametrize(("state", "labels"), [("merged", ("ok",)), ("opened", ())])
def test_the_accept_label_holds_for_the_push_that_merges_it(server, state, labels):
    server.merge_request["state"], server.labels = state, ["ok"]
    env = {"CI_COMMIT_BRANCH": "main", "CI_COMMIT_BEFORE_SHA": "before", "CI_COMMIT_SHA": "after"}
    assert change_in(server.branch_env | env, accept_label="ok").labels == labels
