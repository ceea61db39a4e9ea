"""What `init` writes runs as it is, from checkout to comment, its installs included."""

import sys

import pytest

from tests.support import apps, emulators, forges, tools
from tests.support.gitlab_project import BranchGitLab
from tests.support.package_index import MANAGERS, PackageIndex

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
PROJECT = f'[project]\nname = "shop"\nversion = "1"\nrequires-python = "=={PYTHON}.*"\n'
# The index has only the wheels for this platform.
ENGINE = "multivon-eval; sys_platform == 'linux'"


def needing(app, **versions):
    """An app that runs only where the install gave it exactly these packages."""
    checks = (f"import {name}; assert {name}.VERSION == {v!r}\n" for name, v in versions.items())
    return "".join(checks) + app


@pytest.fixture
def index(project, request):
    """None outside the network namespace."""
    tools.program("act"), tools.program("gitlab-ci-local"), tools.offline_pip()
    tools.need(MANAGERS.is_dir(), "the package managers that .ci/tools downloads")
    if not tools.on_loopback_only(request):
        yield None
        return
    with PackageIndex(project.scratch / "index").running() as running:
        for name in ("shopkit", "evalkit"):
            running.publish(name, "1.0")
        project.env |= running.env
        yield running


def lock(project, manager, folder="."):
    place = project.scratch / manager
    project.sh(sys.executable, "-m", "venv", "--without-pip", place)
    python = ["--python", place / "bin" / "python"]
    project.sh(sys.executable, "-m", "pip", *python, "install", "--no-compile", manager)
    project.sh(place / "bin" / manager, "lock", cwd=folder)


def uv_project(project, index, folder="."):
    text = f"""{PROJECT}dependencies = ["shopkit"]
[dependency-groups]
quality = ["evalkit", "{ENGINE}"]
"""
    lock(project.write({f"{folder}/pyproject.toml": text}), "uv", folder)


def poetry_project(project, index):
    text = f"""{PROJECT}dependencies = ["shopkit"]
[tool.poetry.group.quality]
optional = true
dependencies = {{evalkit = "*"}}
[[tool.poetry.source]]
name = "local"
url = "{index.url}"
"""
    lock(project.write({"pyproject.toml": text}), "poetry")


def pip_project(project, index):
    project.write({"requirements.txt": "shopkit==1.0", "requirements-dev.txt": "evalkit==1.0"})
    project.write({".python-version": PYTHON})


def pip_package(project, index):
    text = f"""{PROJECT}optional-dependencies.kit = ["shopkit==1.0"]
[dependency-groups]
test = ["evalkit==1.0"]
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""
    project.write({"pyproject.toml": text, "src/shop/__init__.py": ""})


def unlocked_project(project, index):
    text = f'{PROJECT}dependencies = ["shopkit==1.0"]\noptional-dependencies.dev = ["evalkit"]\n'
    project.write({"pyproject.toml": text})


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(uv_project, marks=pytest.mark.slow),
        *(
            pytest.param(make, marks=[pytest.mark.slow, pytest.mark.exhaustive])
            for make in (poetry_project, pip_project, pip_package, unlocked_project)
        ),
    ],
)
def test_the_workflow_installs_the_project_and_comments(project, index, make):
    if not index:
        return
    project.write(apps.shop(needing(apps.APP, shopkit="1.0", evalkit="1.0")))
    make(project, index)
    index.publish("shopkit", "2.0")  # an install that ignored the pins would take this one
    with forges.GitHub().running() as github:
        runner = emulators.GitHubRunner(project, github, index.env)
        result = project.run("init", "--source", runner.source, report=False)
        assert result.code == 0, result.err
        runner.start()
        done = runner.push(apps.faults("leak", 7))
    assert ["NEEDS_REWORK" in body for body in github.bodies] == [True], done.stdout + done.stderr
    assert done.returncode == 1


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_a_monorepo_has_one_step_and_one_comment_and_pays_only_for_what_changed(
    project, index, llm, forge
):
    if not index:
        return
    own_apps = {
        "billing": needing(apps.LLM_APP, shopkit="1.0"),
        "search": needing(apps.LLM_APP, shopkit="2.0"),
        "support": apps.LLM_APP,
    }
    for name, app in own_apps.items():
        files = apps.shop(app, evaluators='Contains(["Answer"])', cases=20)
        files["prompt.txt"] = f"{name}: "
        project.write({f"services/{name}/{path}": text for path, text in files.items()})
    uv_project(project, index, "services/billing")
    index.publish("shopkit", "2.0")
    project.write({"services/search/requirements.txt": "shopkit==2.0", ".python-version": PYTHON})
    llm.answer = lambda prompt: "No idea" if "be rude" in prompt else "Answer"
    server, make_runner = {
        "github": (forges.GitHub(), emulators.GitHubRunner),
        "gitlab": (BranchGitLab(), emulators.GitLabRunner),
    }[forge]
    with server.running():
        runner = make_runner(project, server, index.env)
        result = project.run("init", "--provider", forge, "--source", runner.source, report=False)
        assert result.code == 0, result.err
        runner.start()
        passed = runner.push({"README.md": "A change that harms nothing."})
        assert passed.returncode == 0, passed.stdout + passed.stderr
        assert {prompt.partition(":")[0] for _, prompt in llm.calls} == own_apps.keys()
        llm.reset()
        failed = runner.push({"services/search/prompt.txt": "search: be rude "})
    assert failed.returncode == 1, failed.stdout + failed.stderr
    [comment] = server.bodies
    lines = {
        name: next(ln for ln in comment.splitlines() if name in ln and "|" in ln)
        for name in own_apps
    }
    assert [name for name, line in lines.items() if "PASS" not in line] == ["search"], comment
    assert {prompt.partition(":")[0] for _, prompt in llm.calls} == {"search"}
