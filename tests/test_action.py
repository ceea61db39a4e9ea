"""action.yml itself: under act, under the linters, and against the command's options."""

import pytest
import yaml

from multivon_report.cli.options import OPTIONS
from tests.support import apps, events, forges, tools
from tests.support.act import ACTION, WORKFLOW, stand_in_actions
from tests.support.project import BIN, ROOT


def test_every_option_is_an_input_that_reaches_the_command_through_env():
    wanted = [
        o
        for o in OPTIONS
        if o.name not in ("provider", "audit", "audit-seconds", "failed", "estimate")
    ]
    assert ACTION["inputs"].keys() == {o.name for o in wanted} | {
        "github-token",
        "working-directory",
    }
    [gate] = [step for step in ACTION["runs"]["steps"] if step.get("id") == "gate"]
    assert all(gate["env"][o.variable].startswith(f"${{{{ inputs.{o.name} ") for o in wanted)
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])
    assert ACTION["outputs"].keys() == {"gate", "pass_rate", "cost_usd", "comment_url"}


def test_the_linters_accept_the_action_the_examples_and_what_init_writes(project):
    actionlint = tools.program("actionlint")
    project.write(apps.shop()).run("init", report=False)
    project.write({"action.yml": (ROOT / "action.yml").read_bytes()})
    for example in (ROOT / "examples" / "github").iterdir():
        project.write({f".github/workflows/{example.name}": example.read_bytes()})
    workflows = sorted((project.root / ".github" / "workflows").iterdir())
    project.sh(
        BIN / "zizmor", "--offline", "--config", ROOT / ".ci/zizmor.yml", "action.yml", *workflows
    )
    project.sh(BIN / "check-jsonschema", "--builtin-schema", "vendor.github-actions", "action.yml")
    project.sh(BIN / "check-jsonschema", "--builtin-schema", "vendor.github-workflows", *workflows)
    for workflow in workflows:  # actionlint checks the inputs only of a local action
        workflow.write_text(workflow.read_text().replace("multivon-ai/multivon-report@main", "./"))
    project.sh(actionlint, "-shellcheck", tools.program("shellcheck"))


@pytest.mark.slow
def test_from_init_to_a_comment_that_a_second_push_updates(project, request):
    act, pip = tools.program("act"), tools.offline_pip()
    if not tools.on_loopback_only(request):
        return
    project.write(apps.shop()).run("init", report=False)
    workflow = yaml.safe_load((project.root / WORKFLOW).read_text())
    workflow["on"] = workflow.pop(True)
    steps = workflow["jobs"]["evals"]["steps"]
    steps[-1]["id"] = "evals"
    steps[-1]["with"]["accept-label"] = "$(touch injected)"
    steps.append(
        {
            "if": "always()",
            "run": "echo got ${{ steps.evals.outputs.gate }} ${{ steps.evals.outputs.pass_rate }}",
        }
    )
    project.start({WORKFLOW: yaml.safe_dump(workflow)})
    options = [*stand_in_actions(project), "--no-cache-server", "--action-offline-mode"]
    options += ["-P", "ubuntu-latest=-self-hosted", "-s", f"GITHUB_TOKEN={forges.TOKEN}"]

    def push(change, number):
        project.commit(change)
        clone, event = events.merge_checkout(project, f"clone{number}")
        path = events.event_env(project.scratch, "pull_request", event)["GITHUB_EVENT_PATH"]
        env = {k: v for k, v in github.env.items() if "TOKEN" not in k} | {"GITHUB_RUN_ID": number}
        settings = [f"--env={name}={value}" for name, value in env.items()]
        host = {**pip, "ACT_DISABLE_VERSION_CHECK": "1", "STORE": str(project.scratch / "store")}
        return clone.sh(act, "pull_request", "-e", path, *options, *settings, env=host, check=False)

    with forges.GitHub().running() as github:
        failed = push(apps.faults("leak", 7), 1)
        assert (failed.returncode, "got NEEDS_REWORK 0.8600" in failed.stdout) == (1, True), (
            failed.stdout
        )
        assert ["NEEDS_REWORK" in body for body in github.bodies] == [True]
        passed = push({"prompt.txt": "mended"}, 2)
        assert (passed.returncode, "got PASS 1.0000" in passed.stdout) == (0, True), passed.stdout
        assert ["✅ PASS" in body and ", cached" in body for body in github.bodies] == [True]
    assert not list(project.scratch.rglob("injected"))
