import json
import re

import pytest
import yaml

from benchmarks import workloads
from multivon_report.core.audit.file_parts import changed_tools, split
from tests.support import apps
from tests.support.project import BIN, ROOT, Project

APP = """
import pathlib
from settings import MODEL, TONE
PROMPT = pathlib.Path("docs/voice.md").read_text()
def model(question):
    # Only the later cases open their article.
    number = int(question.split()[-1])
    article = pathlib.Path("d" + "ocs", f"a{number}.md").read_text() if number == 19 else ""
    return f"answer {MODEL} {TONE} {PROMPT} {article}"
"""
FILES = {
    **apps.shop(APP, cases=20),
    "settings.py": 'MODEL = "big"\nTONE = "kind"\n',
    "docs/voice.md": "Be brief.",
    "docs/a19.md": "An article.",
    "README.md": "Hello.",
    "tests/test_app.py": "",
    "manual/guide.md": "",
}


def audit(project, *options):
    result = project.run("--provider", "local", "--audit", *options)
    assert 5 <= len(result.out.splitlines()) <= 10, result.out + result.err
    return result


@pytest.mark.parametrize(
    ("name", "old", "new", "cases", "surface"),
    [
        ("README.md", "Hello", "Hi", 0, "nothing"),
        ("manual/guide.md", "", "Read me", 0, "nothing"),
        ("tests/test_app.py", "", "x = 1", 0, "nothing"),
        ("app.py", "Only the later", "Just the later", 0, "nothing"),
        ("docs/voice.md", "brief", "long", 20, "docs/voice.md"),
        ("docs/a19.md", "An", "One", 20, "docs/a19.md"),
        ("settings.py", "kind", "curt", 20, "settings.py"),
        ("settings.py", "big", "small", 20, "model calls"),
        (
            "eval.py",
            "suite.add_cases([\n",
            "suite.add_cases([EvalCase('new 0')])\nsuite.add_cases([\n",
            21,
            "suite",
        ),
    ],
)
def test_what_a_change_selects(project, name, old, new, cases, surface):
    project.start(FILES).edit(name, old, new)
    result = audit(project)
    assert result.out.startswith("✓ eval-audit PASS")
    assert result.report["case_count"] == cases
    assert surface in result.out.splitlines()[1]


def test_a_readme_edit_runs_at_most_the_probe(project, llm):
    project.start({**apps.shop(apps.LLM_APP, evaluators="Toxicity()"), "README.md": ""})
    audit(project.write({"README.md": "Now with words.", "env/pyvenv.cfg": "", "env/lib/a.py": ""}))
    assert len(llm.calls) == 3


def test_editing_one_tool_runs_only_its_cases_and_blocks(project, llm):
    project.start(workloads.agent())
    project.edit("tools.py", "{number}: active", "{number}: c{number}@example.com")
    state = project.git("status", "--porcelain"), project.git("for-each-ref")
    result = audit(project)
    assert (result.code, result.out.split(":")[0]) == (1, "✗ eval-audit BLOCK")
    assert re.search(
        r"pii_detection: regression, −100.0pp \(95% CI .* to .*\), p = 6.0e-08", result.out
    )
    assert {"customer" in prompt.rpartition("\n")[2] for _, prompt in llm.calls} == {True}
    data = json.loads((project.root / ".eval-audit" / f"{project.base}.json").read_text())
    assert (
        data["summary"].items()
        >= {
            "verdict": "BLOCK",
            "cases_run": 25,
            "evaluators_assessed": 3,
            "dirty": True,
            "head_sha": project.base,
            "baseline_sha": project.base,
        }.items()
    )
    assert (len(data["summary"]["regressions"]), len(data["failing_cases"])) == (1, 25)
    assert data.keys() == json.loads((ROOT / "tests/golden/audit-v1.json").read_text()).keys()
    assert state == (project.git("status", "--porcelain"), project.git("for-each-ref"))


def test_a_drop_on_too_few_cases_widens_the_audit(project, llm):
    project.start(workloads.agent())
    project.edit("tools.py", 'f"Ticket {number}: open."', '"No." if number < 2 else "It is open."')
    result = audit(project, "--runs-per-case", 1)
    assert (result.code, result.out.split(":")[0]) == (0, "⚠ eval-audit WARN")
    assert "200 of 200 cases, widened" in result.out


@pytest.mark.parametrize("where", ["code", "file"])
def test_added_and_edited_cases_select_themselves(project, where):
    def files(contexts):
        rows = [{"input": f"question {n}", "context": text} for n, text in enumerate(contexts)]
        listed = ", ".join(f"EvalCase(**{row!r})" for row in rows)
        source = f"[{listed}]" if where == "code" else "load('cases.jsonl')"
        data = {"cases.jsonl": "\n".join(map(json.dumps, rows))} if where == "file" else {}
        return {**apps.shop(cases=0, extra=f"suite.add_cases({source})"), **data}

    result = audit(project.start(files("a" * 20)).write(files("b" + "a" * 20)))
    assert (result.verdict, result.report["case_count"]) == ("PASS", 2)


def test_cases_that_do_not_fit_the_time_are_counted(project):
    project.start(apps.shop()).write({"prompt.txt": "reworded"})
    assert "Ran: 8 of 50 cases, 42 left out for time" in audit(project, "--audit-seconds", 0.01).out


def test_added_cases_do_not_use_up_the_time_for_a_changed_prompt(project):
    project.start(apps.shop(cases=20))
    project.write({"eval.py": apps.suite(cases=40), **apps.faults("leak", 20)})
    result = audit(project, "--audit-seconds", 0.01)
    assert (result.verdict, result.report["paired_count"]) == ("NEEDS_REWORK", 8)


def test_a_changed_prompt_with_every_case_edited_is_still_compared(project):
    project.start(apps.shop()).write(apps.faults("leak", 20))
    project.edit("eval.py", '"facts"', '"other facts"')
    assert audit(project).verdict == "NEEDS_REWORK"


def test_a_tool_that_only_a_new_case_names_selects_all(project):
    files = apps.shop(f"{apps.APP}def tool(): return 1", cases=20, extra="suite.add_cases([])")
    project.start(files).edit("app.py", "return 1", "return 2")
    project.edit("eval.py", "([])", "([EvalCase('new 0', expected_tool_calls=['tool'])])")
    assert audit(project).report["paired_count"] == 21


def test_a_committed_baseline_does_not_vouch_for_the_files_in_use_today(project):
    project.commit(apps.shop())
    project.run("--save-report", "baseline_report.json")
    app = "def model(question): return open('d' + 'ocs/vo' + 'ice.md').read()"
    project.start({"app.py": app, "docs/voice.md": "answer"})
    assert audit(project.write({"docs/voice.md": "answer a@example.org"})).code == 1


def test_a_committed_baseline_is_used_and_a_crash_blocks(project):
    project.commit({**apps.shop(), "evals/notes.txt": ""})
    project.run("--save-report", "baseline_report.json")
    result = audit(project.start({}).write({"prompt.txt": "crash"}))
    assert (result.code, result.report["baseline"]["kind"]) == (1, "saved")
    assert "eval-audit BLOCK" in result.out
    assert f"Audit file: evals/results/eval-audit/{project.base}.json" in result.out


@pytest.mark.parametrize(
    ("path", "text", "changed"),
    [
        ("t.py", 'T = [{"function": {"name": "a", "doc": "OLD"}}, {"name": "b"}]', {"a"}),
        ("t.py", 'T = Tool(name="b", description="OLD")', {"b"}),
        ("t.py", 'def a():\n "OLD"\ndef b():\n return a()', {"a", "b"}),
        ("t.json", '{"tools": [{"name": "a", "doc": "OLD"}]}', {"a"}),
        ("t.yaml", "b: {doc: OLD}", {"b"}),
        ("t.py", 'SYSTEM = "OLD"\ndef a(): "OLD"', None),
    ],
)
def test_which_tools_an_edit_touches(path, text, changed):
    old, new = (split(path, version, {"a", "b"}) for version in (text, text.replace("OLD", "NEW")))
    assert (changed_tools(old, new) if old.rest == new.rest else None) == changed


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.slow
def test_the_pre_push_hook_stops_a_block_and_lets_a_warning_through(project, linked):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    project.git("init", "--quiet", "--bare", "../remote.git")
    project.git("remote", "add", "origin", str(project.scratch / "remote.git"))
    project.commit(apps.shop())
    project.git("push", "--quiet", "origin", "main")
    project.write({".git/hooks/pre-push": f"#!/bin/sh\nexec {BIN}/{hook['entry']}\n"})
    (project.root / ".git/hooks/pre-push").chmod(0o755)
    if linked:
        project.git("worktree", "add", "--quiet", "-b", "feature", "../linked")
        project = Project(project.scratch, "linked", init=False)
    else:
        project.start({})
    for change, line, pushed in (
        (apps.faults("leak", 7), "BLOCK", False),
        (apps.faults("wrong", 1), "WARN", True),
    ):
        head = project.commit(change)
        done = project.sh("git", "push", "origin", "feature", check=False)
        assert f"eval-audit {line}" in done.stdout
        assert (head in project.git("ls-remote", "origin")) is pushed
        assert (project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")) == (
            "",
            head,
        )


def test_the_skill_is_never_written_through_a_link_or_over_another(project):
    engines = project.scratch / "engine-skill"
    engines.mkdir()
    (engines / "SKILL.md").write_text("the engine's")
    folder = project.scratch / "home/.claude/skills/eval-audit"
    folder.parent.mkdir(parents=True)
    folder.symlink_to(engines)
    assert project.run("install-skill", "--user", report=False).code == 2
    assert project.run("install-skill", "--user", "--force", report=False).code == 0
    assert (engines / "SKILL.md").read_text() == "the engine's"
    header = yaml.safe_load((folder / "SKILL.md").read_text().split("---")[1])
    assert header["name"] == "eval-audit"
    assert [tool for tool in header["allowed-tools"] if "--audit)" not in tool] == ["Read", "Grep"]
    assert [project.run("install-skill", report=False).code for _ in range(2)] == [0, 0]
    project.write({".claude/skills/eval-audit/SKILL.md": "mine"})
    assert project.run("install-skill", report=False).code == 2
