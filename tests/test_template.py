""".gitlab-ci-template.yml itself: under gitlab-ci-local, the schema, and against the options."""

import re
import sys

import junitparser
import pytest
import yaml

from multivon_report.cli.options import OPTIONS
from tests.support import apps, emulators, tools
from tests.support.gitlab_project import BranchGitLab
from tests.support.project import BIN, ROOT

TEMPLATE = (ROOT / ".gitlab-ci-template.yml").read_text()
# The template fixes these: its report files, its cache, and the shard from `parallel:`.
NOT_INPUTS = {
    "provider",
    "audit",
    "audit-seconds",
    "json",
    "markdown",
    "junit",
    "html",
    "cache-dir",
    "shard",
    "failed",
    "estimate",
}
OWN_INPUTS = {
    "job-name",
    "stage",
    "image",
    "install-source",
    "on-tags",
    "setup",
    "working-directory",
    "output-prefix",
}


def test_every_option_is_an_input_that_reaches_the_command_as_a_variable():
    header, jobs = yaml.safe_load_all(TEMPLATE)
    [job] = jobs.values()
    wanted = [option for option in OPTIONS if option.name not in NOT_INPUTS]
    assert header["spec"]["inputs"].keys() == {option.name for option in wanted} | OWN_INPUTS
    for option in wanted:
        assert job["variables"][option.variable] == {
            "value": f"$[[ inputs.{option.name} ]]",
            "expand": False,
        }
    assert "$[[" not in "".join(job["script"])


def test_the_job_has_no_rules_so_it_never_starts_a_kind_of_pipeline_by_itself():
    """gitlab-ci-local cannot show it: unlike GitLab, it runs plain jobs for a merge request."""
    _, jobs = yaml.safe_load_all(TEMPLATE)
    [job] = jobs.values()
    assert job.keys().isdisjoint({"rules", "only", "except"})


RULELESS = "stages: [check, deploy]\nunit tests:\n  stage: check\n  script: [echo tested]\n"
LATER = """later:
  stage: deploy
  when: always
  script: ['echo "got $MULTIVON_GATE $MULTIVON_PASS_RATE"']
"""


@pytest.fixture
def gitlab(project, request):
    """A merge request's pipelines under gitlab-ci-local. None outside the network namespace."""
    tools.program("gitlab-ci-local"), tools.offline_pip()
    if not tools.on_loopback_only(request):
        yield None
        return
    with BranchGitLab().running() as server:
        yield emulators.GitLabRunner(project, server)


@pytest.mark.slow
def test_from_init_to_a_note_in_the_pipeline_of_the_projects_own_tests(project, gitlab):
    if not gitlab:
        return
    project.write({**apps.shop(), ".gitlab-ci.yml": RULELESS + LATER})
    assert project.run("init", "--source", gitlab.source, report=False).code == 0
    project.edit(
        ".gitlab/multivon-report.yml", "evals-accepted", "a b; $(touch injected) `touch injected`"
    )
    gitlab.start()
    failed = gitlab.push(apps.faults("leak", 7))
    assert failed.returncode == 1
    assert re.search("FAIL +multivon-report", failed.stdout), failed.stdout + failed.stderr
    assert re.search("PASS +unit tests", failed.stdout)
    assert "got NEEDS_REWORK 0.8600" in failed.stdout
    assert "not locked" not in failed.stdout
    artifacts = project.root / "multivon-report" / "multivon-report"
    assert junitparser.JUnitXml.fromfile(str(artifacts / "junit.xml")).failures == 1 + 1 + 7
    assert (artifacts / "report.md").read_text().strip() in gitlab.server.bodies[0]
    passed = gitlab.push({"prompt.txt": "mended"})
    assert (passed.returncode, "got PASS 1.0000" in passed.stdout) == (0, True), passed.stdout
    assert ["✅ PASS" in body and ", cached" in body for body in gitlab.server.bodies] == [True]
    assert not list(project.scratch.rglob("injected"))
    project.write({"../expanded.yml": gitlab.run(gitlab.server.branch_env, "--preview").stdout})
    project.sh(BIN / "check-jsonschema", "--builtin-schema", "vendor.gitlab-ci", "../expanded.yml")


@pytest.mark.slow
def test_the_gate_joins_merge_request_pipelines_where_the_project_has_them(project, gitlab):
    if not gitlab:
        return
    own = "tests:\n  script: [echo tested]\n  rules:\n    - if: $CI_MERGE_REQUEST_IID\n"
    project.write({**apps.shop(), ".gitlab-ci.yml": own})
    assert project.run("init", "--source", gitlab.source, report=False).code == 0
    gitlab.start()
    assert gitlab.jobs(gitlab.server.env) == {"tests", "multivon-report"}
    assert gitlab.jobs(gitlab.server.branch_env) == set()


def by_hand(**inputs):
    return yaml.safe_dump({"include": [{"local": "template.yml", "inputs": inputs}]})


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_tag_pipeline_keeps_its_jobs_and_spends_nothing_on_the_gate(project, gitlab):
    if not gitlab:
        return
    config = by_hand(**{"install-source": "missing"}) + "release:\n  script: [echo released]\n"
    project.write({".gitlab-ci.yml": config})
    gitlab.start()
    done = gitlab.run(gitlab.server.branch_env | {"CI_COMMIT_BRANCH": "", "CI_COMMIT_TAG": "v1"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search("PASS +release", done.stdout)
    assert "A tag has no change to gate" in done.stdout


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_configuration_for_the_first_release_with_a_wheel_still_works(project, gitlab):
    if not gitlab:
        return
    project.sh(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=gitlab.copy)
    [wheel] = (gitlab.copy / "dist").iterdir()
    workflow = """workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
"""
    config = by_hand(**{"install-source": str(wheel), "suite": "eval.py"}) + workflow + LATER
    project.write({**apps.shop(), ".gitlab-ci.yml": config})
    gitlab.start()
    project.commit(apps.faults("leak", 7))
    done = gitlab.run(gitlab.server.env | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": project.base})
    assert "got NEEDS_REWORK 0.8600" in done.stdout, done.stdout + done.stderr
    assert ["NEEDS_REWORK" in body for body in gitlab.server.bodies] == [True]


@pytest.mark.slow
def test_the_sharding_example_includes_the_template_twice_and_posts_one_note(project, gitlab):
    if not gitlab:
        return
    example = (ROOT / "examples" / "gitlab" / "shards.yml").read_text()
    example = example.replace("YOUR-ORG/multivon-report@COMMIT", gitlab.source)
    project.write({**apps.shop(), ".gitlab-ci.yml": example})
    gitlab.start()
    done = gitlab.push(apps.faults("leak", 7))
    assert re.search("FAIL +verdict", done.stdout), done.stdout + done.stderr
    assert ["NEEDS_REWORK" in body and "Cases **50**" in body for body in gitlab.server.bodies] == [
        True
    ]
