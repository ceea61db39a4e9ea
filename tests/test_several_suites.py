"""Several suites, one verdict."""

import json
from pathlib import Path

import junitparser
import pytest
from attrs import evolve

from multivon_report.cli.configuration import load_configuration
from multivon_report.cli.job_suites import job_suites
from multivon_report.cli.pyproject import read_table
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.core.model.errors import UserError
from multivon_report.core.render.markdown import render_markdown
from multivon_report.core.stages.overall import together
from tests.support import apps
from tests.support.runs import report_of, run_of
from tests.support.server import Reply

TABLE = "[tool.multivon-report]\n"
ENTRY = "[[tool.multivon-report.suites]]\n"


def suite(name, evaluators, **options):
    return apps.suite(evaluators, **{"cases": 8, **options}).replace('"shop"', repr(name))


QUALITY, SAFETY = suite("quality", 'Contains(["answer"])'), suite("safety", "PIIEvaluator()")
TWO = {"app.py": apps.APP, "prompt.txt": "", "evals/quality.py": QUALITY, "evals/safety.py": SAFETY}
BOTH = (
    QUALITY
    + """
    safety = EvalSuite("safety").add_cases(suite.cases).add_evaluator(PIIEvaluator())
    safety.run(model)
"""
)
IN_ONE_FILE = {"app.py": apps.APP, "prompt.txt": "", "eval.py": BOTH}
LEAKS = apps.faults("leak", 3)


def verdicts(result):
    assert result.report, result.err
    return [(suite["suite"], suite["verdict"]) for suite in result.report["suites"]]


def test_one_verdict_and_one_set_of_outputs(project):
    project.start(TWO).write(LEAKS)
    result = project.run("--markdown", "../c.md", "--junit", "../j.xml", "--html", "../p.html")
    assert (result.code, verdicts(result)) == (1, [("quality", "PASS"), ("safety", "NEEDS_REWORK")])
    assert result.report["pass_rate"] == 13 / 16
    comment = (project.scratch / "c.md").read_text()
    assert comment.index("| `quality` |") < comment.index("<details open><summary>🛑 <code>safety")
    assert comment.count("<details open>") == 1
    assert [s.name for s in junitparser.JUnitXml.fromfile(str(project.scratch / "j.xml"))] == [
        "quality",
        "safety",
    ]
    (project.scratch / "r.json").write_text(json.dumps(result.report))
    assert (
        project.run(
            "publish", project.scratch / "r.json", "--markdown", "../again.md", report=False
        ).code
        == 0
    )
    assert "<code>safety" in (project.scratch / "again.md").read_text()
    assert project.run("--failed").report["suite"] == "safety"


def test_a_suite_that_is_deleted_or_cannot_load_hides_no_other(project):
    draft = "from multivon_eval import *\nsuite = EvalSuite('no model yet')"
    project.start({**TWO, "evals/gone.py": suite("gone", "NotEmpty()"), "evals/draft.py": draft})
    project.git("rm", "evals/gone.py")
    result = project.write({**LEAKS, "evals/quality.py": QUALITY + "import absent\n1 +"}).run(
        "--suite", "evals/*.py"
    )
    assert verdicts(result) == [
        ("evals/quality.py", "INCONCLUSIVE"),
        ("safety", "NEEDS_REWORK"),
        ("evals/gone.py", "FIX_THEN_MERGE"),
    ]
    assert result.rules >= {"suite_weakened", "inconclusive"}
    assert "evals/draft.py" in result.report["notes"][0]


def test_the_calls_of_a_file_pair_by_name_and_none_can_be_dropped(project):
    first = 'EvalSuite("new").add_cases(suite.cases).add_evaluator(NotEmpty()).run(model); suite.run(model)'
    project.start(IN_ONE_FILE).write(LEAKS).edit("eval.py", "suite.run(model)", first)
    result = project.run()
    assert verdicts(result) == [("new", "PASS"), ("quality", "PASS"), ("safety", "NEEDS_REWORK")]
    assert result.report["suites"][0]["baseline"]["kind"] == "none"
    assert verdicts(project.write({"eval.py": QUALITY}).run()) == [
        ("quality", "PASS"),
        ("safety", "FIX_THEN_MERGE"),
    ]


def test_a_call_that_cannot_be_set_up_hides_no_earlier_one(project):
    project.start(IN_ONE_FILE).write(apps.faults("crash", 4)).edit(
        "eval.py", "PIIEvaluator()", "Absent()"
    )
    assert verdicts(project.run()) == [("quality", "NEEDS_REWORK"), ("eval.py", "INCONCLUSIVE")]


def test_a_rule_may_name_a_suite_and_a_new_name_escapes_none(project):
    policy = """gates:
      - {rule: regression, suite: quality, on_fail: NEEDS_REWORK}
      - {rule: "evaluator('pii_detection').pass_rate < 1"}"""
    project.start({**TWO, "p.yaml": policy.encode()}).write(apps.faults("wrong", 8))
    result = project.edit("evals/quality.py", "quality", "other").run("--gate-policy", "p.yaml")
    assert verdicts(result) == [("other", "NEEDS_REWORK"), ("safety", "PASS")]
    assert not result.report["suites"][0]["unknown_rules"]
    for typo in (policy.replace("suite: quality", "suite: qualty"), policy.replace("pii_d", "d")):
        (project.scratch / "p.yaml").write_text(typo)
        assert (
            project.write({"prompt.txt": ""}).run("--gate-policy", "../p.yaml").verdict
            == "INCONCLUSIVE"
        )


def test_a_stored_run_of_several_suites_opens(project):
    saved = Path(__file__).parent / "golden" / "saved-run-2-several.json"
    result = project.start(TWO).write(LEAKS).run("--baseline", saved)
    assert verdicts(result) == [("quality", "PASS"), ("safety", "NEEDS_REWORK")]
    assert {suite["baseline"]["kind"] for suite in result.report["suites"]} == {"saved"}


@pytest.mark.slow
@pytest.mark.parametrize("files", [TWO, IN_ONE_FILE], ids=["files", "calls"])
def test_saved_runs_shards_and_compare(project, files):
    flagged = [("quality", "PASS"), ("safety", "NEEDS_REWORK")]
    project.start(files).run("--save-report", "../base.json")
    result = project.write(LEAKS).run("--baseline", "../base.json", "--save-report", "../head.json")
    assert verdicts(result) == flagged
    assert {suite["baseline"]["kind"] for suite in result.report["suites"]} == {"saved"}
    assert verdicts(project.run("compare", "../base.json", "../head.json")) == flagged
    project.run("--shard", "1/2", "--no-cache")
    assert project.run("--from-shards", "multivon-shards").verdict != "PASS"
    project.run("--shard", "2/2", "--no-cache")
    assert verdicts(project.run("--from-shards", "multivon-shards")) == flagged


@pytest.mark.slow
@pytest.mark.parametrize("files", [TWO, IN_ONE_FILE], ids=["files", "calls"])
def test_a_suite_that_an_older_saved_run_lacks_is_compared_with_its_commit(project, files):
    project.start({**files, "alone.py": QUALITY}).run(
        "--suite", "alone.py", "--save-report", "../base.json"
    )
    saved = json.loads((project.scratch / "base.json").read_text())
    del saved["multivon_report"]["path"]
    (project.scratch / "base.json").write_text(json.dumps(saved))
    assert project.write(LEAKS).run("--baseline", "../base.json").verdict == "NEEDS_REWORK"


def services(*names, app=apps.APP, own=""):
    files = {
        "pyproject.toml": "".join(f'{ENTRY}working-directory = "{name}"\n{own}' for name in names)
    }
    for name in names:
        shop = {"app.py": app, "prompt.txt": name, "eval.py": suite(name, 'Contains(["nswer"])')}
        files |= {f"{name}/{file}": text for file, text in shop.items()}
    return files


@pytest.mark.slow
def test_services_share_the_limit_the_budget_and_the_store_but_not_an_outage(project, llm):
    llm.latency = 0.02
    project.start(services("chat", "mail", "search", app=apps.LLM_APP))
    report = project.run("--max-requests", 3).report
    assert (llm.peak, len(llm.calls), report["cost_usd"]) == (3, 72, pytest.approx(llm.billed))
    assert sum(suite["cost_usd"] for suite in report["suites"]) == pytest.approx(llm.billed)
    llm.answer = lambda prompt: "no"
    result = project.write({"mail/prompt.txt": "rude"}).run()
    assert [suite["cost_usd"] > 0 for suite in result.report["suites"]] == [False, True, False]
    llm.answer, llm.refuse = (
        lambda _: "answer",
        lambda _, p: Reply(401, {}) if "chat" in p else None,
    )
    assert [v for _, v in verdicts(project.run("--no-cache"))] == ["INCONCLUSIVE", "PASS", "PASS"]
    llm.refuse = lambda *_: None
    llm.reset()
    assert (
        project.run("--no-cache", "--max-cost", 0.0003, "--max-requests", 1).verdict
        == "INCONCLUSIVE"
    )
    assert llm.billed < 0.0004


def test_the_audit_skips_what_the_diff_cannot_reach(project):
    project.start({**services("chat", "mail"), "shared.txt": ""}).write(
        {"mail/prompt.txt": "wrong1"}
    )
    result = project.run("--audit")
    assert [suite["case_count"] for suite in result.report["suites"]] == [0, 8]
    assert "cannot reach 1 suite" in result.out
    result = project.write({"shared.txt": "edited"}).run("--audit")
    assert [suite["case_count"] for suite in result.report["suites"]] == [8, 8]


def test_a_command_that_suites_share_runs_once_a_side_in_one_worktree(project):
    log = project.scratch / "prepared"
    assert project.start(TWO).run("--prepare", f"pwd >> {log}").verdict == "PASS"
    assert len({*log.read_text().split()}) == len(log.read_text().split()) == 2


@pytest.fixture
def listed(project, monkeypatch):
    def list_suites(base, head, **explicit):
        project.start(base)
        for name in [name for name, text in head.items() if text is None]:
            project.git("rm", name)
        project.commit({name: text for name, text in head.items() if text is not None})
        monkeypatch.chdir(project.root)
        commit = BaseCommit(Repo(project.root), Change(base_branch=""), None)
        return job_suites(load_configuration(explicit), commit)[1]

    return list_suites


def names(files, root):
    return [
        f"{f.path.relative_to(root)}{' removed' * f.removed}{' moved' * bool(f.moved_from)}"
        for f in files
    ]


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        (
            {"eval-bootstrap/eval_suite.py": QUALITY, "eval.py": SAFETY},
            {},
            ["eval.py", "eval-bootstrap/eval_suite.py"],
        ),
        ({"x/a/eval.py": QUALITY, "b/evals/s.py": SAFETY}, {}, ["b/evals/s.py", "x/a/eval.py"]),
        (
            TWO,
            {"pyproject.toml": TABLE + 'suite = "evals/safety.py"'},
            ["evals/safety.py", "evals/quality.py"],
        ),
        (
            TWO,
            {"evals/safety.py": None, "evals/pii.py": SAFETY},
            ["evals/pii.py moved", "evals/quality.py"],
        ),
        (TWO, {"evals/safety.py": ""}, ["evals/quality.py", "evals/safety.py"]),
        (
            {**TWO, "pyproject.toml": TABLE + 'suite = ["**/s*.py", "evals/quality.py"]'},
            {"evals/safety.py": None},
            ["evals/quality.py", "evals/safety.py removed"],
        ),
        (
            services("a", "b"),
            {"pyproject.toml": services("b")["pyproject.toml"]},
            ["b/eval.py", "a/eval.py"],
        ),
    ],
)
def test_which_files_are_gated(listed, project, base, head, expected):
    assert names(listed(base, head), project.root) == expected


def test_a_suite_has_its_own_values_and_the_change_cannot_loosen_them(listed, project):
    base = services("a", own='suite = "eval.py"\nruns-per-case = 5\n')
    head = services("a", "b", own='suite = "eval.py"\nruns-per-case = 1\nmodel = "app:model"\n')
    head["pyproject.toml"] += (
        f'{ENTRY}working-directory = "b"\nsuite = "b/eval.py"\nsuite-args = ["--fast"]'
    )
    project.write({"b/.venv/bin/python": ""})
    a, b, again = (file.settings for file in listed(base, head))
    assert (a.runs_per_case, a.project, a.python) == (5, project.root / "a", None)
    assert (b.runs_per_case, b.model, b.python) == (
        1,
        "app:model",
        str(project.root / "b/.venv/bin/python"),
    )
    assert again.suite_args == ("--fast",)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (TABLE + 'suites = ["a.py"]', "two brackets"),
        ('[tool.multivon-report.suites]\nsuite = "a.py"', "two brackets"),
        (ENTRY + 'fail-on = "NEVER"', "whole job"),
        (ENTRY + 'working-dir = "a"', "Did you mean 'working-directory'"),
    ],
)
def test_a_table_that_is_wrong_is_refused_with_the_fix(tmp_path, text, said):
    with pytest.raises(UserError, match=said):
        read_table(text.encode(), tmp_path / "pyproject.toml")


def test_a_pattern_that_matches_nothing_is_a_typo(listed, project):
    with pytest.raises(UserError, match="No suite file matches"):
        listed(TWO, {}, suite=(project.root / "evals/*.py", project.root / "evls/*.py"))


def test_fifty_failing_suites_fit_a_comment_and_each_says_why():
    text = "long " * 150
    failing = report_of(run_of(["P P"] * 30, text=text), run_of(["F F"] * 30, text=text))
    comment = render_markdown(together([evolve(failing, suite=f"s{n}") for n in range(50)]), 65_000)
    assert len(comment.encode()) <= 65_000
    assert comment.count("| `s") == comment.count("`quality` regressed") == 50
    assert comment.count("<details") == comment.count("</details>")
