import json
import re
import shutil

import pytest

from multivon_report.providers.github.cache_keys import cache_keys
from multivon_report.providers.github.event import read_event
from tests.support import apps, events, forges
from tests.support.tools import shared

LEAKS = apps.faults("leak", 7)


@pytest.fixture
def github(project):
    with forges.GitHub().running() as forge:
        project.env |= forge.env | {
            "GITHUB_OUTPUT": str(project.scratch / "outputs"),
            "GITHUB_STEP_SUMMARY": str(project.scratch / "summary"),
        }
        yield forge


def run(project, name, payload, *options, **env):
    return project.run(*options, env=events.event_env(project.scratch, name, payload, **env))


def outputs(project):
    return dict(
        line.split("=", 1) for line in (project.scratch / "outputs").read_text().splitlines()
    )


def test_a_pull_request_is_gated_against_the_test_merges_first_parent(project, github):
    project.start(apps.shop()).commit(LEAKS)
    project.git("checkout", "--quiet", "main")
    newer_main = project.commit({"other.txt": "someone else's merge"})
    clone, event = events.merge_checkout(project)
    result = run(clone, "pull_request", event)
    assert (result.code, result.report["baseline"]["commit"]) == (1, newer_main)
    assert outputs(project) == {
        "gate": "NEEDS_REWORK",
        "pass_rate": "0.8600",
        "cost_usd": "0.000000",
        "comment_url": github.comments[0]["html_url"],
    }
    assert github.bodies[0].partition("\n")[2] == (project.scratch / "summary").read_text()
    assert "::error title=NEEDS_REWORK%3A safety_regression::" in result.out
    assert forges.TOKEN not in (clone.root / ".git" / "config").read_text()


def test_a_checkout_of_the_prs_own_head_uses_the_merge_base(project, github):
    head = project.start(apps.shop()).commit(LEAKS)
    result = run(project.clone("--depth=1"), "pull_request", events.pull_request(head))
    assert (result.verdict, result.report["baseline"]["commit"]) == ("NEEDS_REWORK", project.base)
    on_main = project.clone("--branch=main", name="main")
    assert "not the pull request" in run(on_main, "pull_request", events.pull_request(head)).err


@pytest.mark.parametrize(
    ("name", "payload", "ref", "verdict"),
    [
        (
            "merge_group",
            {"merge_group": {"base_sha": "BASE"}},
            "gh-readonly-queue/x",
            "NEEDS_REWORK",
        ),
        ("push", {"before": "BASE"}, "main", "NEEDS_REWORK"),
        ("push", {"before": "0" * 40}, "feature", "NEEDS_REWORK"),
        ("push", {"before": "f" * 40, "forced": True}, "feature", "NEEDS_REWORK"),
        ("workflow_dispatch", {}, "feature", "NEEDS_REWORK"),
        ("workflow_dispatch", {}, "main", "PASS"),
        ("schedule", {}, "main", "PASS"),
    ],
)
def test_other_events_get_their_baseline_a_summary_and_no_comment(
    project, github, name, payload, ref, verdict
):
    project.start(apps.shop()).commit(LEAKS)
    project.commit()
    payload = json.loads(json.dumps(payload).replace("BASE", project.base))
    result = run(project.clone("--depth=1"), name, payload, GITHUB_REF=f"refs/heads/{ref}")
    assert (result.verdict, github.requests) == (verdict, [])
    assert result.report["baseline"]["commit"] == ("" if verdict == "PASS" else project.base)
    assert verdict in (project.scratch / "summary").read_text()


@pytest.mark.parametrize("name", ["pull_request_target", "workflow_run"])
def test_events_without_the_change_are_refused(project, github, name):
    result = run(project.start(apps.shop()), name, events.pull_request())
    assert (result.code, name in result.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "payload"),
    [
        ("pull_request", events.pull_request(base="a" * 40)),
        ("merge_group", {"merge_group": {"base_sha": "a" * 40}}),
    ],
)
def test_a_change_checked_out_without_git_is_not_a_first_run(project, github, name, payload):
    shutil.rmtree(project.write(apps.shop()).root / ".git")
    result = run(project, name, payload, "--save-report", "saved.json")
    assert (result.code, "not a git checkout" in result.err) == (2, True)


def test_a_push_to_the_default_branch_fills_the_cache_for_pull_requests(project, github):
    before = project.commit(apps.shop())
    project.start({"note.txt": ""})
    run(project, "push", {"before": before}, GITHUB_REF="refs/heads/main")
    project.commit({"prompt.txt": "reworded"})
    clone, event = events.merge_checkout(project)
    assert run(clone, "pull_request", event).report["baseline"]["kind"] == "cached"


def test_the_accept_label_lets_a_verdict_through_visibly_and_in_the_merge_queue(project, github):
    head = project.start(apps.shop()).commit(LEAKS)
    event = events.pull_request(head, labels=[{"name": "accepted"}])
    options = ["--accept-label", "accepted"]
    clone = project.clone()
    assert run(clone, "pull_request", event, *options).code == 1  # it has since been taken off
    github.labels = ["Accepted"]
    result = run(clone, "pull_request", event, *options)
    assert (result.code, outputs(project)["gate"]) == (0, "NEEDS_REWORK")
    assert "The label `accepted` lets this verdict through" in github.bodies[0]
    queue = {"base_sha": project.base, "head_ref": "refs/heads/gh-readonly-queue/main/pr-1-abc"}
    assert run(clone, "merge_group", {"merge_group": queue}, *options).code == 0


@pytest.mark.parametrize(("merged_at", "code"), [("2027-01-04T12:00:00Z", 0), (None, 1)])
def test_the_accept_label_holds_for_the_push_that_merges_it(project, github, merged_at, code):
    head = project.start(apps.shop(cases=12)).commit(LEAKS)
    github.pulls = [{"merge_commit_sha": head, "merged_at": merged_at, "labels": [{"name": "ok"}]}]
    push = {"before": project.base, "repository": {"default_branch": "main"}}
    env = {"GITHUB_REF": "refs/heads/main", "GITHUB_SHA": head}
    result = run(project, "push", push, "--accept-label", "ok", **env)
    assert (result.verdict, result.code) == ("NEEDS_REWORK", code)


def test_the_accept_label_lets_a_lowered_regression_through_any_regression(project, github):
    policy = (
        "gates: [{rule: regression, on_fail: PASS}, {rule: pass_rate_delta_pp < -5, on_fail: PASS}]"
    )
    head = project.start({**apps.shop(), "p.yaml": policy}).commit(apps.faults("wrong", 20))
    options = ["--accept-label", "ok", "--gate-policy", "p.yaml", "--fail-on", "ANY_REGRESSION"]
    github.labels = ["ok"]
    result = run(project.clone(), "pull_request", events.pull_request(head), *options)
    assert (result.verdict, result.code, result.report["accepted_by"]) == ("PASS", 0, "ok")


def test_a_fork_gets_a_summary_and_then_a_comment_from_publish(project, github):
    head = project.start(apps.shop()).commit(LEAKS)
    github.faults = [("POST", github.FORBIDDEN, False)]
    result = run(project.clone(), "pull_request", events.pull_request(head))
    assert (result.code, github.bodies) == (1, [])
    assert "multivon-report publish" in result.err
    forged = {**result.report, "reason": "@everyone\n::error::x", "pull_request": 2}
    project.write({"r.json": json.dumps(forged), "eval.py": "open('ran', 'w')"})
    earlier = {"id": 5, "event": "pull_request", "head_branch": "feature", "head_sha": head}
    event = {"workflow_run": {**earlier, "head_repository": {"owner": {"login": "fork"}}}}
    for sha, comments in (("moved on", 0), (head, 1)):
        github.pulls = [{"number": 1, "head": {"label": "fork:feature", "sha": sha}}]
        assert run(project, "workflow_run", event, "publish", "r.json").code == 0
        assert len(github.bodies) == comments
    assert "@everyone" not in github.bodies[0]
    assert not (project.root / "ran").exists()
    project.write({"r.json": json.dumps({**forged, "suite_key": "--> <b>"})})
    assert run(project, "workflow_run", event, "publish", "r.json").code == 2


def test_nothing_from_a_suite_is_a_workflow_command(project, github):
    attack = "x\n::add-mask::1\n  ::stop-commands::t ##[error]y\r::warning::z"
    app = apps.APP.replace('"WRONG"', repr(attack)).replace('"the app is broken"', repr(attack))
    files = apps.shop(f"{app}\nprint({attack!r})", extra="suite.name = '::notice::name'")
    head = project.start(files).commit({"prompt.txt": "wrong1 wrong2 wrong3 crash4"})
    result = run(project.clone(), "pull_request", events.pull_request(head))
    log = result.out + result.err
    assert "add-mask" in log
    assert "##[" not in log
    assert set(re.findall(r"(?m)^\s*::(\S+ ?\w*)", log.replace("\r", "\n"))) == {"warning title"}


def test_recorded_events_are_understood():
    def event(name, file):
        return read_event(
            {
                "GITHUB_EVENT_NAME": name,
                "GITHUB_EVENT_PATH": str(shared(f"samples/event-{file}.json")),
            }
        )

    assert event("pull_request", "pull_request-synchronize").pull_number == 2
    assert re.search(
        r"/pr-104-[0-9a-f]+$", event("merge_group", "merge_group").get("merge_group", "head_ref")
    )
    fork = event("workflow_run", "workflow_run-fork-pr")
    assert event("pull_request", "pull_request-synchronize").no_secrets == ""
    assert fork.get("workflow_run", "event") == "pull_request"
    assert fork.get("workflow_run", "head_repository", "owner", "login")


@pytest.mark.parametrize(
    ("name", "head_repo", "actor", "word"),
    [
        ("pull_request", {"id": 5}, "dependabot[bot]", "Dependabot"),
        ("push", None, "dependabot[bot]", "Dependabot"),
        ("pull_request", {"id": 6}, "someone", "fork"),
        ("pull_request", None, "someone", "fork"),  # that has been deleted
        ("pull_request", {"id": 5}, "someone", ""),
        ("schedule", None, "dependabot[bot]", ""),
    ],
)
def test_which_jobs_get_no_secrets(tmp_path, name, head_repo, actor, word):
    sides = {"head": {"repo": head_repo}, "base": {"repo": {"id": 5}}}
    payload = {"pull_request": {"number": 1, **sides}} if name == "pull_request" else {}
    advice = read_event(events.event_env(tmp_path, name, payload, GITHUB_ACTOR=actor)).no_secrets
    assert word in advice if word else advice == ""


def test_dependabots_job_is_told_of_its_secrets_only_when_it_has_no_verdict(project, github):
    def gate(change):
        event = events.pull_request(project.commit(change))
        return run(project.clone(name=event["pull_request"]["head"]["sha"]), "pull_request", event)

    project.env["GITHUB_ACTOR"] = "dependabot[bot]"
    fix = "Secrets and variables"
    project.start(apps.shop(cases=3) | {"prompt.txt": "crash"})
    result = gate({})
    assert result.verdict == "INCONCLUSIVE"
    for text in (*result.report["advice"], " ".join(result.out.split()), *github.bodies):
        assert fix in text
    assert len(result.report["advice"]) == len(github.bodies) == 1
    result = gate({"app.py": "raise KeyError('OPENAI_API_KEY')"})
    assert fix in " ".join((result.out + result.err).split())
    project.git("checkout", "--quiet", "main")
    project.commit({"prompt.txt": ""})
    result = gate({})
    assert (result.verdict, result.report["advice"]) == ("PASS", [])


def test_the_cache_is_keyed_by_the_commit_that_the_gate_compares_with(project):
    def keys(checkout, name, payload, **env):
        env = events.event_env(project.scratch, name, payload, GITHUB_SHA="HEAD", **env)
        return tuple(cache_keys(checkout.root, env).values())

    head = project.start({"a": ""}).commit()
    project.git("checkout", "--quiet", "main")
    newer_main = project.commit({"b": ""})
    merge, event = events.merge_checkout(project)
    assert keys(merge, "pull_request", event) == (newer_main, newer_main)
    branch = project.clone("--depth=1", name="branch")
    assert keys(branch, "pull_request", events.pull_request(head)) == (project.base, project.base)
    assert keys(branch, "push", {}, GITHUB_REF="refs/heads/feature") == (project.base, "HEAD")
    assert keys(merge, "push", {"before": head}, GITHUB_REF="refs/heads/main") == (head, "HEAD")
    assert keys(merge, "schedule", {}) == keys(merge, "pull_request_target", {}) == ("HEAD", "HEAD")
