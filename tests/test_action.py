"""action.yml itself: under act, under the linters, and against the command's options."""

import pytest

from multivon_report.cli.options import OPTIONS
from tests.support import apps, events, forges, tools
from tests.support.act import ACTION, OUR_ACTION, stand_in_actions, stand_in_artifacts
from tests.support.project import BIN, ROOT

EXAMPLES = ROOT / "examples" / "github"
GATE = """
on: pull_request
jobs:
  evals:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: YOUR-ORG/multivon-report@COMMIT
        id: evals
        with:
          accept-label: $(touch injected)
      - if: always()
        run: echo got ${{ steps.evals.outputs.gate }} ${{ steps.evals.outputs.pass_rate }}
"""


def test_every_option_is_an_input_that_reaches_the_command_through_env():
    wanted = [
        o
        for o in OPTIONS
        if o.name not in ("provider", "audit", "audit-seconds", "failed", "estimate")
    ]
    assert ACTION["inputs"].keys() == {o.name for o in wanted} | {
        "github-token",
        "publish",
        "working-directory",
    }
    [gate] = [step for step in ACTION["runs"]["steps"] if step.get("id") == "gate"]
    assert all(gate["env"][o.variable].startswith(f"${{{{ inputs.{o.name} ") for o in wanted)
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])
    assert ACTION["outputs"].keys() == {"gate", "pass_rate", "cost_usd", "comment_url"}


def test_windows_is_turned_away_before_any_step_that_needs_bash():
    first = ACTION["runs"]["steps"][0]
    assert (first["if"], first["shell"]) == ("runner.os == 'Windows'", "powershell")


def test_the_linters_accept_the_action_the_examples_and_what_init_writes(project):
    actionlint = tools.program("actionlint")
    source = f"YOUR-ORG/multivon-report@{'a' * 40}"
    assert project.start(apps.shop(cases=1)).run("init", "--source", source, report=False).code == 0
    project.write({"action.yml": (ROOT / "action.yml").read_bytes()})
    for example in EXAMPLES.iterdir():
        project.write({f".github/workflows/{example.name}": example.read_bytes()})
    workflows = sorted((project.root / ".github" / "workflows").iterdir())
    project.sh(
        BIN / "zizmor", "--offline", "--config", ROOT / ".ci/zizmor.yml", "action.yml", *workflows
    )
    project.sh(BIN / "check-jsonschema", "--builtin-schema", "vendor.github-actions", "action.yml")
    project.sh(BIN / "check-jsonschema", "--builtin-schema", "vendor.github-workflows", *workflows)
    for workflow in workflows:  # actionlint checks the inputs only of a local action
        workflow.write_text(workflow.read_text().replace(OUR_ACTION, "./").replace(source, "./"))
    project.sh(actionlint, "-shellcheck", tools.program("shellcheck"))


class Runner:
    """Runs a project's workflows under act, against a stand-in GitHub."""

    def __init__(self, project, github, workflows):
        self.project, self.github, self.store = project, github, project.scratch / "store"
        self.options = [
            *stand_in_actions(project),
            *stand_in_artifacts(project, "".join(workflows.values())),
            *("--no-cache-server", "--action-offline-mode", "-P", "ubuntu-latest=-self-hosted"),
            *("-s", f"GITHUB_TOKEN={forges.TOKEN}"),
        ]
        project.write({f".github/workflows/{name}": text for name, text in workflows.items()})

    def skip_the_install(self):
        """One test pays for it. In the others, each job links to our virtualenv."""
        self.project.write({"../action/scripts/install": f'ln -sfn {BIN.parent} "$1"'})
        return self

    def run(self, checkout, name, payload, number):
        path = events.event_env(self.project.scratch, name, payload)["GITHUB_EVENT_PATH"]
        env = {k: v for k, v in self.github.env.items() if "TOKEN" not in k}
        settings = [f"--env={k}={v}" for k, v in (env | {"GITHUB_RUN_ID": number}).items()]
        host = {**tools.offline_pip(), "ACT_DISABLE_VERSION_CHECK": "1", "STORE": str(self.store)}
        command = [tools.program("act"), name, "-e", path, *self.options, *settings]
        return checkout.sh(*command, env=host, check=False)

    def pull_request(self, number):
        clone, event = events.merge_checkout(self.project, f"clone{number}")
        return self.run(clone, "pull_request", event, number)

    @property
    def cache_entries(self):
        return sorted(entry.name for entry in self.store.glob("multivon-report-*"))


@pytest.fixture
def github():
    with forges.GitHub().running() as running:
        yield running


def examples(*names):
    return {name: (EXAMPLES / name).read_text() for name in names}


@pytest.mark.slow
def test_from_the_install_to_a_comment_that_a_second_push_updates(project, request, github):
    tools.program("act"), tools.offline_pip()
    if not tools.on_loopback_only(request):
        return
    runner = Runner(project, github, {"evals.yml": GATE})
    project.start(apps.shop()).commit(apps.faults("leak", 7))
    project.git("checkout", "--quiet", "main")
    newer_main = project.commit({"other.txt": "merged since the event's base.sha"})

    failed = runner.pull_request(1)
    assert (failed.returncode, "got NEEDS_REWORK 0.8600" in failed.stdout) == (1, True), (
        failed.stdout
    )
    assert ["NEEDS_REWORK" in body for body in github.bodies] == [True]
    assert [newer_main in name for name in runner.cache_entries] == [True]

    runner.skip_the_install()
    project.commit({"prompt.txt": "mended"})
    passed = runner.pull_request(2)
    assert (passed.returncode, "got PASS 1.0000" in passed.stdout) == (0, True), passed.stdout
    assert ["✅ PASS" in body and ", cached" in body for body in github.bodies] == [True]
    assert not list(project.scratch.rglob("injected"))


@pytest.mark.slow
def test_a_forks_report_is_posted_by_the_second_workflow(project, request, github):
    tools.program("act"), tools.offline_pip()
    if not tools.on_loopback_only(request):
        return
    workflows = examples("forks-gate.yml", "forks-publish.yml")
    runner = Runner(project, github, workflows).skip_the_install()
    project.start({}).commit()
    assert "No suite file" in runner.pull_request(0).stdout
    assert runner.cache_entries == []  # an empty folder is not saved

    project.git("checkout", "--quiet", "main")
    project.git("branch", "--delete", "--force", "feature")
    head = project.start(apps.shop(cases=12)).commit(apps.faults("leak", 7))
    gate = runner.pull_request(1)
    assert (gate.returncode, github.requests) == (1, []), gate.stdout

    github.pulls = [{"number": 1, "head": {"label": "fork:feature", "sha": head}}]
    earlier = {"id": 1, "event": "pull_request", "conclusion": "failure", "head_sha": head}
    earlier |= {"head_branch": "feature", "head_repository": {"owner": {"login": "fork"}}}
    publish = runner.run(project, "workflow_run", {"workflow_run": earlier}, 2)
    assert publish.returncode == 0, publish.stdout
    [body] = github.bodies
    assert "NEEDS_REWORK" in body
    assert "Another job made this report" in body


@pytest.mark.slow
def test_four_shards_give_one_comment(project, request, github):
    tools.program("act"), tools.offline_pip()
    if not tools.on_loopback_only(request):
        return
    runner = Runner(project, github, examples("shards.yml")).skip_the_install()
    project.start(apps.shop(cases=12)).commit(apps.faults("leak", 7))
    done = runner.pull_request(1)
    assert (done.returncode, done.stdout.count("Job succeeded")) == (1, 4), done.stdout
    [body] = github.bodies
    assert "NEEDS_REWORK" in body
    assert "12 paired cases" in body, body
