"""The manual's examples run, and its tables cannot drift from the code."""

import re
import shlex

import pytest
import yaml

from multivon_report.cli.pyproject import read_table
from multivon_report.core.policy.file import parse_policy
from multivon_report.core.policy.rules import DEFAULT_RULES
from tests.support import apps
from tests.support.project import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
OWN_TESTS = ("tutorial", "init", "github", "gitlab")


def blocks(language, *pages):
    text = "\n".join(page.read_text() for page in pages or PAGES)
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def commands(page):
    lines = "".join(blocks("sh", page)).splitlines()
    return [shlex.split(ln, comments=True)[1:] for ln in lines if ln.startswith("multivon-report")]


@pytest.mark.parametrize(
    "page",
    [p for p in filter(commands, PAGES) if p.stem not in OWN_TESTS],
    ids=lambda page: page.name,
)
@pytest.mark.slow
def test_each_command_works_on_the_documented_suite_and_settings(project, page):
    [suite], [table] = blocks("python"), blocks("toml", ROOT / "docs/options.md")
    project.start({**apps.shop(), "eval.py": suite, "pyproject.toml": table})
    for command in commands(page):
        result = project.run(*command, report=False)
        assert result.code == 0, (command, result.out, result.err)


def test_the_yaml_examples_are_a_policy_or_use_inputs_that_exist():
    examples = {next(iter(yaml.safe_load(text))): text for text in blocks("yaml")}
    assert len(parse_policy(examples["gates"].encode(), "gate.md").own_rules) == 5
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    assert (
        yaml.safe_load(examples["permissions"])["steps"][0]["with"].keys()
        <= action["inputs"].keys()
    )
    header = next(yaml.safe_load_all((ROOT / ".gitlab-ci-template.yml").read_text()))
    assert (
        yaml.safe_load(examples["include"])["include"][0]["inputs"].keys()
        <= header["spec"]["inputs"].keys()
    )


def test_the_gate_page_lists_exactly_the_default_rules():
    rows = re.findall(
        r"(?m)^\| `(.*?)` \|.*\| `([A-Z_]+)` \|$", (ROOT / "docs/gate.md").read_text()
    )
    assert rows == [(rule.expression.text, rule.verdict) for rule in DEFAULT_RULES]


def test_the_tutorial_from_start_to_end(project):
    page = ROOT / "docs/tutorial.md"
    script = "".join(blocks("sh", page)).replace("YOUR-ORG", "acme").replace("COMMIT", "a" * 40)
    said = project.sh("bash", "-e", "-c", script, cwd="..").stdout
    assert re.findall(r"(?m)^(?:[A-Z_]{4,}(?=:)|exit \d)", said) == [
        "NEEDS_REWORK",
        "exit 1",
        "PASS",
        "PASS",
    ]
    quoted = re.findall(r"(?m)^> ?(.*)$", page.read_text())
    assert len(quoted) > 8
    assert (project.scratch / "comment.md").read_text().startswith("\n".join(quoted))
    assert (project.scratch / "shop/.github/workflows/multivon-report.yml").exists()


def test_the_demo_finds_the_leak(project):
    assert project.run("demo").row("pii_detection")["status"] == "regression"


def test_each_table_for_pyproject_is_read(tmp_path):
    tables = [read_table(text.encode(), tmp_path / "pyproject.toml") for text in blocks("toml")]
    assert len(tables) > 4
    assert all(tables)


def test_links_within_the_project_lead_somewhere():
    links = [(p, link) for p in PAGES for link in re.findall(r"\]\((?!http)(.*?)\)", p.read_text())]
    assert links
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.sub("[,`]", "", target.read_text().lower())
            assert f"# {anchor.replace('-', ' ')}\n" in headings, link
