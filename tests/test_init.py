"""`init`: its decisions in process, and the files that the installed command writes."""

import json
import tomllib

import pytest
import yaml

from multivon_report.cli.setup.checking import Checked
from multivon_report.cli.setup.ci_job import works_in
from multivon_report.cli.setup.github_job import GitHubJob
from multivon_report.cli.setup.gitlab_job import GitLabJob
from multivon_report.cli.setup.gitlab_rules import Pipeline, Runs
from multivon_report.cli.setup.imports import Code
from multivon_report.cli.setup.installs import Install, install_commands, virtualenv_folder
from multivon_report.cli.setup.listing import list_suites
from multivon_report.cli.setup.manifest import Manifest
from multivon_report.cli.setup.model_keys import model_keys
from multivon_report.cli.setup.needs import Needs, needs_of
from multivon_report.cli.setup.python_version import job_python, python_versions
from multivon_report.cli.setup.source import Hosted, Source, named_source, recorded_source
from multivon_report.cli.setup.yaml_text import Document
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.errors import UserError
from tests.support import apps
from tests.support.act import WORKFLOW
from tests.support.emulators import SOURCE

ON_GITHUB = Hosted("https://github.com", "acme/gate")
NEEDS = Needs("3.12", [Install(".", ["make"])], [])
PIP, VENV = ".venv/bin/python -m pip install", "python -m venv .venv"
ENGINE = "'multivon-eval==0.20.*'"
LOCK = '[[package]]\nname = "multivon-eval"\nversion = "0.20.0"\n'
OWN_FILE = ".gitlab/multivon-report.yml"


@pytest.mark.parametrize(
    ("text", "repository"),
    [
        ("acme/gate@abc", ON_GITHUB),
        ("github.com/acme/gate@abc", ON_GITHUB),
        ("git+https://me:secret@github.com/acme/gate.git@abc", ON_GITHUB),
        ("git@github.com:acme/gate.git@abc", ON_GITHUB),
        ("ssh://git@git.example:2222/a/b/c@abc", Hosted("https://git.example", "a/b/c")),
        ("https://git.example:8443/a/b/@abc", Hosted("https://git.example:8443", "a/b")),
    ],
)
def test_a_source_is_any_git_address_and_loses_its_credentials(text, repository):
    assert named_source(text) == Source(repository, "abc")


@pytest.mark.parametrize(
    "text", ["acme/gate", "gate@abc", "https://secret@h.example/a/b", "a/b@$x"]
)
def test_a_source_with_no_repository_or_commit_is_refused_and_not_repeated(text):
    with pytest.raises(UserError, match="--source needs") as error:
        named_source(text)
    assert "secret" not in str(error.value)


def test_the_source_comes_from_the_installers_record_or_the_clone(project, capsys):
    def recorded(url, **more):
        return recorded_source(json.dumps({"url": url, **more}))

    from_git = recorded("https://me:secret@github.com/acme/gate", vcs_info={"commit_id": "abc"})
    assert from_git == Source(ON_GITHUB, "abc")
    assert recorded("https://files.example/a/gate.whl", archive_info={}) is None
    commit = project.commit({"vendored/file": ""})
    project.git("remote", "add", "origin", "/a/local/folder")
    assert recorded(project.root.as_uri()) is None
    project.git("remote", "set-url", "origin", "https://secret@github.com/acme/gate.git")
    assert recorded(project.root.as_uri()) == Source(ON_GITHUB, commit)
    assert "Push it" in capsys.readouterr().err
    assert recorded((project.root / "vendored").as_uri()) is None


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": "[tool.ruff]"}, [VENV, f"{PIP} {ENGINE}"]),
        (
            {
                "requirements.txt": "flask",
                "requirements-dev.txt": "ruff",
                "requirements-docs.txt": "sphinx\n-r requirements.txt",
                "requirements/llm.txt": "LangChain_OpenAI>=1".encode("utf-16"),
            },
            [
                VENV,
                f"{PIP} -r requirements.txt -r requirements-dev.txt -r requirements/llm.txt",
                f"{PIP} {ENGINE}",
            ],
        ),
        (
            {
                "uv.lock": LOCK,
                "pyproject.toml": """
                    [project.optional-dependencies]
                    all = ["langchain-openai", "torch"]
                    llm = ["langchain-openai"]
                    [dependency-groups]
                    docs = ["sphinx"]
                    quality = ["multivon_eval>=0.20"]
                """,
            },
            ["python -m pip install uv", "uv sync --locked --group quality --extra llm"],
        ),
        (
            {
                "uv.lock": "",
                "pyproject.toml": """
                    [dependency-groups]
                    test-a = []
                    test-b = []
                    [tool.uv]
                    required-version = ">=0.9"
                    workspace.members = ["apps/*"]
                    conflicts = [[{group = "test-a"}, {group = "test-b"}]]
                """,
                "apps/a/pyproject.toml": "[project]\nname = 'a'",
            },
            [
                "python -m pip install 'uv>=0.9'",
                "uv sync --locked --all-packages --group test-a",
                f"uv pip install --python .venv {ENGINE}",
            ],
        ),
        (
            {
                "poetry.lock": f"# This file is automatically @generated by Poetry 1.8.5 and\n{LOCK}",
                "my_shop/__init__.py": "",
                "pyproject.toml": """
                    [tool.poetry]
                    name = "My-Shop"
                    dependencies.langchain-openai = {version = "*", optional = true}
                    extras."a b" = ["langchain-openai"]
                    group.dev.dependencies.multivon-eval = "^0.20"
                    group.evals = {optional = true, dependencies = {pandas = "*"}}
                """,
            },
            [
                VENV,
                "python -m pip install poetry==1.8.5",
                'VIRTUAL_ENV="$PWD/.venv" poetry install --no-interaction --with evals'
                " --extras 'a b'",
            ],
        ),
    ],
)
def test_the_install_is_the_projects_own(project, files, expected):
    manifest = Manifest(project.write(files).root)
    assert install_commands(manifest, {"langchain_openai", "flask"}, None) == expected


def test_requirements_beside_a_suite_come_on_top_of_the_apps(project):
    root = project.write({"requirements.txt": "flask", "evals/requirements.txt": "pandas"}).root
    assert install_commands(Manifest(root), (), None, [root / "evals" / "a.py"])[1:] == [
        f"{PIP} -r requirements.txt",
        f"{PIP} -r evals/requirements.txt",
        f"{PIP} {ENGINE}",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "[project",
        "project.requires-python = '>=3.x'",
        "dependency-groups = 3",
        "project.requires-python = '<3.10'",
    ],
)
def test_a_broken_pyproject_is_named(project, text):
    root = project.write({"pyproject.toml": text}).root
    with pytest.raises(UserError, match=r"pyproject\.toml"):
        needs_of([Checked(root / "eval.py", root, [], [])], root, (), None, 10)


def test_a_service_shares_the_virtualenv_of_its_workspace_or_of_the_root(project):
    named = "[project]\nname = 'x'"
    files = {"pyproject.toml": "[tool.uv.workspace]\nmembers = ['apps/*']", "plain/app.py": ""}
    root = project.write(
        {**files, "apps/a/pyproject.toml": named, "own/pyproject.toml": named}
    ).root
    found = [virtualenv_folder(root / name, root) for name in ("apps/a", "plain", "own")]
    assert found == [root, root, root / "own"]


@pytest.mark.parametrize(
    ("pyproject", "pinned", "expected"),
    [
        ("", "", "3.12"),
        ("project.requires-python = '>=3.13'", "", "3.13"),
        ("project.requires-python = '>=3.9,<3.12'", "", "3.11"),
        ("project.requires-python = '~=3.10'", "", "3.12"),
        ("project.requires-python = '==3.11.4'", "", "3.11.4"),
        ("tool.poetry.dependencies.python = '~3.10'", "", "3.10"),
        ("project.requires-python = '>=3.10'", "# ours\r\n3.13.1\r\n", "3.13.1"),
        ("", "my-virtualenv", "3.12"),
    ],
)
def test_the_python_is_one_that_the_project_accepts(project, pyproject, pinned, expected):
    root = project.write({"pyproject.toml": pyproject, ".python-version": pinned}).root
    assert python_versions(Manifest(root), root)[0] == expected


def test_a_service_that_the_jobs_python_does_not_suit_gets_its_own(project):
    assert job_python([["3.12", "3.11"], ["3.11"], ["3.10"]], 11) == "3.11"
    assert job_python([["3.10"]], 11) == "3.12"
    assert "uv venv --seed --python 3.10 .venv" in install_commands(
        Manifest(project.root), (), "3.10"
    )


@pytest.mark.parametrize(
    ("app", "judges", "expected"),
    [
        ("", [], ""),
        ("def model(q):\n  from anthropic import Anthropic", [], "ANTHROPIC"),
        ("from .llm import client", ["google/gemini"], "GOOGLE GROQ"),
        ("import langchain_openai", ["ollama/llama3"], "OPENAI"),
        ("import litellm\nMODEL = 'mistral/large'", ["litellm/gpt-4o"], "MISTRAL OPENAI"),
        ("import os\nos.environ['TAVILY_API_KEY']", [], "TAVILY"),
        ("suite.run_with_openai(client)", [], "OPENAI"),
        ("", None, "ANTHROPIC"),
        ("JudgeConfig(provider='openai')", None, "OPENAI"),
    ],
)
def test_only_the_keys_that_the_suite_can_reach_are_handed_over(project, app, judges, expected):
    files = {"b/eval.py": "import app", "b/app.py": app, "b/llm.py": "import groq"}
    root = project.write({**files, "a/app.py": "import cohere"}).root
    reach = Code(root, sorted(root.rglob("*.py"))).reach([root / "b" / "eval.py"])
    assert model_keys(reach, judges) == {f"{name}_API_KEY" for name in expected.split()}


MR = '{if: $CI_PIPELINE_SOURCE == "merge_request_event"}'


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("test: {script: x}", Runs.NEVER),
        ("test: {rules: [{if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH}]}", Runs.NEVER),
        (f".unused: {{rules: [{MR}]}}\ntest: {{script: x}}", Runs.NEVER),
        (f"test: {{rules: [{MR[:-1]}, when: never}}, {{when: always}}]}}", Runs.NEVER),
        ("workflow: {rules: [{if: $CI_COMMIT_BRANCH}]}\nt: {only: [merge_requests]}", Runs.NEVER),
        (f"lint: {{rules: [{MR[:-1]}, changes: [a]}}]}}\ntest: {{script: x}}", Runs.MAYBE),
        ("test: {rules: [{if: $CI_MERGE_REQUEST_IID && $NIGHTLY}]}", Runs.MAYBE),
        (f"workflow: {{rules: [{MR}]}}\ntest: {{script: x}}", Runs.ALWAYS),
        ("test: {only: [main, merge_requests]}", Runs.ALWAYS),
        ("test: {rules: [{if: $CI_COMMIT_TAG || $CI_MERGE_REQUEST_ID}]}", Runs.ALWAYS),
        (f".a: &a {{rules: [{MR}]}}\n.b: {{<<: *a}}\ntest: {{extends: .b}}", Runs.ALWAYS),
        (f".a: {{rules: [{MR}]}}\ntest: {{rules: [!reference [.a, rules]]}}", Runs.ALWAYS),
        ("include: /ci/*.yml", Runs.ALWAYS),
    ],
)
def test_whether_the_projects_jobs_form_merge_request_pipelines(project, config, expected):
    project.write({".gitlab-ci.yml": config, "ci/a.yml": f"test: {{rules: [{MR}]}}"})
    assert Pipeline(Document(project.root / ".gitlab-ci.yml")).for_merge_requests() is expected
    files = GitLabJob(Repo(project.root)).create(Source(ON_GITHUB, "abc"), NEEDS, {})
    written = files[project.root / OWN_FILE]
    assert ("rules:" in written, "workflow" in written) == (expected is Runs.ALWAYS, False)


@pytest.mark.parametrize(
    ("workflow", "rules"),
    [
        ("[{when: always}]", [{"if": "$CI_COMMIT_BRANCH"}]),
        (f"[{MR}, {{if: $CI_OPEN_MERGE_REQUESTS, when: never}}, {{when: always}}]", None),
    ],
)
def test_a_workflow_that_allows_both_kinds_does_not_leave_the_gate_alone(project, workflow, rules):
    project.write({".gitlab-ci.yml": f"workflow: {{rules: {workflow}}}\nt: {{only: [branches]}}"})
    files = GitLabJob(Repo(project.root)).create(Source(ON_GITHUB, "abc"), NEEDS, {})
    written = yaml.safe_load(files[project.root / OWN_FILE])
    assert written.get("multivon-report", {}).get("rules") == rules


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a: 1 # mine", f"a: 1 # mine\n\ninclude:\n  - local: {OWN_FILE}\n"),
        ("include:\r\n- x.yml\r\n", f"include:\r\n- local: {OWN_FILE}\r\n- x.yml\r\n"),
        ("\ufeffinclude:\n  - x.yml\n", f"\ufeffinclude:\n  - local: {OWN_FILE}\n  - x.yml\n"),
        ("include: [x.yml]", "include: [x.yml]"),
        ("include:\n  local: x.yml\n", "include:\n  local: x.yml\n"),
    ],
)
def test_the_include_is_added_around_the_users_text_or_asked_for(project, capsys, before, after):
    project.write({".gitlab-ci.yml": before.encode()})
    files = GitLabJob(Repo(project.root)).create(Source(ON_GITHUB, "abc"), NEEDS, {})
    assert files[project.root / ".gitlab-ci.yml"] == after
    assert (f"- local: {OWN_FILE}" in capsys.readouterr().err) == (before == after)


def test_a_copy_on_the_projects_own_gitlab_is_included_as_a_project_and_github_refuses_it(project):
    project.git("remote", "add", "origin", "git@git.example:acme/shop.git")
    source, repo = named_source("https://git.example/tools/ci/gate@abc"), Repo(project.root)
    written = GitLabJob(repo).create(source, NEEDS, {})[project.root / OWN_FILE]
    [include] = yaml.safe_load(written)["include"]
    assert (include["project"], include["ref"]) == ("tools/ci/gate", "abc")
    assert include["inputs"]["install-source"] == (
        "git+https://gitlab-ci-token:${CI_JOB_TOKEN}@git.example/tools/ci/gate.git@abc"
    )
    with pytest.raises(UserError, match="GitHub cannot use"):
        GitHubJob(repo).create(source, NEEDS, {})


@pytest.mark.parametrize("make_job", [GitHubJob, GitLabJob])
@pytest.mark.parametrize("folder", ["${{ github.token }}", "$[[ inputs.x ]]", "a\nb"])
def test_a_name_that_the_forge_would_not_take_as_text_is_refused(project, make_job, folder):
    needs = NEEDS._replace(installs=[Install(folder, ["make"])])
    with pytest.raises(UserError, match="as text"):
        make_job(Repo(project.root)).create(Source(ON_GITHUB, "abc"), needs, {})


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cd test && make", True),
        ("uv sync --project ./test/", True),
        ("pip install -r test/requirements.txt", True),
        ("uv sync --group test", False),
        ("cd test/inner; cd tests; pip install -r a/test/requirements.txt", False),
    ],
)
def test_an_install_of_the_users_own_is_recognised(script, expected):
    assert works_in(script, "test") is expected


def listed(project, monkeypatch, job_exists=True, **explicit):
    monkeypatch.chdir(project.root)
    addition = list_suites(
        project.root, explicit, set(project.root.rglob("*")), job_exists
    ).addition
    return tomllib.loads(addition).get("tool", {}).get("multivon-report", {}).get("suites", [])


def test_suites_are_listed_once_the_gate_would_not_find_them_all(project, monkeypatch):
    project.write({"eval.py": "EvalSuite", "other.py": "EvalSuite"})
    assert listed(project, monkeypatch) == []
    named = {"suite": (project.root / "other.py",)}
    assert listed(project, monkeypatch, job_exists=False, **named) == [{"suite": "other.py"}]
    assert listed(project, monkeypatch, **named) == [
        {"suite": "other.py"},
        {"working-directory": "."},
    ]
    project.write(
        {"a/eval.py": "EvalSuite", "pyproject.toml": "[tool.multivon-report]\nsuite = 'e*.py'"}
    )
    assert listed(project, monkeypatch) == [{"working-directory": "a"}]
    project.write({"a/pyproject.toml": "[tool.multivon-report]\nmodel = 'app:f'"})
    assert listed(project, monkeypatch) == [
        {"working-directory": "a", "suite": "a/eval.py", "model": "app:f"}
    ]


def test_a_list_that_takes_no_more_tables_is_left_to_the_user(project, monkeypatch):
    table = "[tool.multivon-report]\nsuites = [{suite = 'eval.py'}]"
    project.write({"eval.py": "EvalSuite", "a/eval.py": "EvalSuite", "pyproject.toml": table})
    with pytest.raises(UserError, match=r'(?s)Add by hand.*working-directory = "a"'):
        listed(project, monkeypatch)


def service(name, **options):
    return {f"{name}/{path}": text for path, text in apps.shop(cases=3, **options).items()}


def test_init_checks_the_suite_before_it_writes(project):
    project.write(service("bots/a b", run="pass")).git("checkout", "--quiet", "-b", "trunk")
    options = ["init", "--source", SOURCE]
    assert "names no model" in project.run(*options, cwd="bots/a b", report=False).err
    assert sorted(path.name for path in project.root.iterdir()) == [".git", "bots"]
    assert project.run(*options, "--model", "app:model", cwd="bots/a b", report=False).code == 0
    workflow = yaml.safe_load((project.root / WORKFLOW).read_text())
    assert workflow[True]["push"]["branches"] == ["trunk"]
    assert "merge_group" in workflow[True]
    assert "labeled" in workflow[True]["pull_request"]["types"]
    assert "if" not in workflow["jobs"]["evals"]
    assert workflow["jobs"]["evals"]["steps"][-1] == {
        "id": "evals",
        "uses": SOURCE,
        "with": {"fail-on": "PR_FIX_THEN_MERGE", "accept-label": "evals-accepted"},
    }
    assert project.run("--baseline", "none").verdict == "PASS"


@pytest.mark.slow
@pytest.mark.parametrize(("forge", "file"), [("github", WORKFLOW), ("gitlab", OWN_FILE)])
def test_a_second_init_adds_a_service_and_keeps_every_line(project, forge, file):
    project.write({**service("a"), "pyproject.toml": "# mine\n[tool.ruff]"})
    assert project.run("init", "--provider", forge, "--source", SOURCE, report=False).code == 0
    project.edit(file, "evals-accepted", "my-label").edit(file, "python -m venv", "my-venv")
    before = {name: (project.root / name).read_text() for name in (file, "pyproject.toml")}
    assert before["pyproject.toml"].startswith("# mine\n[tool.ruff]\n")
    project.write(service("b's $x", app="import anthropic, not_installed_here"))
    project.write({"b's $x/requirements.txt": "not-installed-here"})
    result = project.run("init", report=False)
    assert (result.code, "set up unchecked" in result.err) == (0, True), result.err
    assert "ANTHROPIC_API_KEY" in result.err
    after = {name: (project.root / name).read_text() for name in before}
    for name in before:
        lines = iter(after[name].splitlines())
        assert all(line in lines for line in before[name].splitlines())
    assert after["pyproject.toml"].endswith('working-directory = "b\'s $x"\n')
    assert json.dumps(yaml.safe_load(after[file])).count("-r requirements.txt") == 1
    assert ("secrets.ANTHROPIC_API_KEY" in after[file]) == (forge == "github")
    assert "covers these suites already" in project.run("init", report=False).err
    assert after == {name: (project.root / name).read_text() for name in before}
