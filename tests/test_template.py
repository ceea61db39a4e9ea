""".gitlab-ci-template.yml itself: under gitlab-ci-local, the schema, and against the options."""

import re
import sys

import junitparser
import pytest
import yaml

from multivon_report.cli.options import OPTIONS
from tests.support import apps, forges, tools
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


@pytest.fixture
def pipeline(project, request):
    """Runs gitlab-ci-local on a merge request. None outside the network namespace."""
    emulator, pip = tools.program("gitlab-ci-local"), tools.offline_pip()
    if not tools.on_loopback_only(request):
        yield None
        return
    source = tools.copy_of_our_checkout(project.scratch / "source")
    project.sh(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
    [wheel] = (source / "dist").iterdir()

    def run(config, change, *options, number=1):
        for include in config["include"]:
            del include["remote"]
            include["local"] = "template.yml"
            include["inputs"]["install-source"] = str(wheel)
        project.commit(
            {**change, "template.yml": TEMPLATE, ".gitlab-ci.yml": yaml.safe_dump(config)}
        )
        variables = (
            gitlab.env
            | pip
            | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": project.base, "CI_PIPELINE_ID": number}
        )
        env = {
            "PATH": f"{BIN}:{tools.TOOLS / 'conda/bin'}:{project.env['PATH']}",
            "GCL_IGNORE_PREDEFINED_VARS": ",".join(variables),
        }
        flags = ["--no-color", "--force-shell-executor", "--shell-isolation", *options]
        flags += [f"--variable={name}={value}" for name, value in variables.items()]
        return project.sh(emulator, *flags, env=env, check=False)

    with forges.GitLab().running() as gitlab:
        project.start({**apps.shop(), ".gitignore": ".gitlab-ci-local\nmultivon-report/"})
        project.git("remote", "add", "origin", f"{gitlab.url}/acme/shop.git")
        project.git("update-ref", "refs/remotes/origin/main", "main")
        project.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
        run.gitlab = gitlab
        yield run


@pytest.mark.slow
def test_from_init_to_a_note_that_a_second_pipeline_updates(project, pipeline):
    if not pipeline:
        return
    project.run("init", "--provider", "gitlab", report=False)
    text = (project.root / ".gitlab-ci.yml").read_text()

    def config():
        later = {
            "stage": "deploy",
            "when": "always",
            "script": ['echo "got $MULTIVON_GATE $MULTIVON_PASS_RATE"'],
        }
        loaded = yaml.safe_load(text) | {"later": later}
        loaded["include"][0]["inputs"]["accept-label"] = "a b; $(touch injected) `touch injected`"
        return loaded

    failed = pipeline(config(), apps.faults("leak", 7))
    assert failed.returncode == 1
    assert re.search("FAIL +multivon-report", failed.stdout), failed.stdout + failed.stderr
    assert "got NEEDS_REWORK 0.8600" in failed.stdout
    artifacts = project.root / "multivon-report" / "multivon-report"
    assert junitparser.JUnitXml.fromfile(str(artifacts / "junit.xml")).failures == 1 + 1 + 7
    assert (artifacts / "report.md").read_text().strip() in pipeline.gitlab.bodies[0]
    passed = pipeline(config(), {"prompt.txt": "mended"}, number=2)
    assert (passed.returncode, "got PASS 1.0000" in passed.stdout) == (0, True), passed.stdout
    assert ["✅ PASS" in body and ", cached" in body for body in pipeline.gitlab.bodies] == [True]
    assert not list(project.scratch.rglob("injected"))
    project.write({"../expanded.yml": pipeline(config(), {}, "--preview").stdout})
    project.sh(BIN / "check-jsonschema", "--builtin-schema", "vendor.gitlab-ci", "../expanded.yml")


@pytest.mark.slow
def test_the_sharding_example_includes_the_template_twice_and_posts_one_note(pipeline):
    if not pipeline:
        return
    config = yaml.safe_load((ROOT / "examples" / "gitlab" / "shards.yml").read_text())
    done = pipeline(config, apps.faults("leak", 7))
    assert re.search("FAIL +verdict", done.stdout), done.stdout + done.stderr
    assert [
        "NEEDS_REWORK" in body and "Cases **50**" in body for body in pipeline.gitlab.bodies
    ] == [True]
