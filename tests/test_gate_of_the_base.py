"""What a change sets in pyproject.toml or a policy applies only where it is stricter."""

from types import SimpleNamespace

import pytest

from multivon_report.cli.configuration import load_configuration
from multivon_report.cli.job_suites import job_suites
from multivon_report.cli.pyproject import read_table
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.change import Change
from multivon_report.core.model.errors import UserError
from multivon_report.core.stages.resolve import Job, resolve
from tests.support import apps

LEAKS = apps.faults("leak", 14)


def table(text):
    return {} if text is None else {"pyproject.toml": f"[tool.multivon-report]\n{text}"}


@pytest.fixture
def resolved(project, monkeypatch):
    def resolve_change(base, head):
        project.start({**apps.shop(), **base}).commit(head)
        monkeypatch.chdir(project.root)
        commit = BaseCommit(Repo(project.root), Change(base_branch=""), None)
        job = Job(*job_suites(load_configuration({}), commit), commit)
        inputs = resolve(job, job.files[0])
        known = {name: getattr(inputs, name) for name in ("settings", "source", "suite_path")}
        return SimpleNamespace(
            **known, notes=tuple(commit.notes), policy=inputs.policy_for("", ""), files=job.files
        )

    return resolve_change


@pytest.mark.parametrize(
    ("before", "after", "field", "value", "waits"),
    [
        (None, 'fail-on = "NEVER"', "fail_on", "PR_NEEDS_REWORK", True),
        (None, 'fail-on = "ANY_REGRESSION"', "fail_on", "ANY_REGRESSION", False),
        ('fail-on = "ANY_REGRESSION"\ntypo = 1', "", "fail_on", "ANY_REGRESSION", True),
        (None, "runs-per-case = 1", "runs_per_case", None, True),
        ("runs-per-case = 2", "runs-per-case = 5", "runs_per_case", 5, False),
        (None, 'baseline = "HEAD"', "baseline", None, True),
        (None, 'accept-label = "bug"', "accept_label", None, True),
        (None, 'comment-mode = "off"', "comment_mode", "replace", True),
        (None, 'baseline-setup = "make"', "baseline_setup", "make", False),
        ("", 'baseline-setup = "make"', "baseline_setup", None, True),
        ("", 'shared-files = ["index"]', "shared_files", (), True),
        ("", "timeout = 9999", "timeout", 300, True),
        ('staleness = "."', "", "staleness", "repo", True),
        ("", "workers = 9", "workers", 9, False),
    ],
)
def test_a_key(resolved, before, after, field, value, waits):
    inputs = resolved(table(before), table(after))
    found = getattr(inputs.settings, field)
    assert (found.name if field == "staleness" else found, bool(inputs.notes)) == (value, waits)


@pytest.mark.parametrize("base", [{}, table('suite = "eval.py"')])
def test_the_bases_suite_is_gated_as_long_as_it_is_there(resolved, base):
    inputs = resolved(base, {**table('suite = "v2.py"'), "v2.py": apps.suite("NotEmpty()")})
    assert [file.path.name for file in inputs.files] == ["v2.py", "eval.py"]


def test_a_policy_that_the_change_adds_only_tightens(resolved):
    policy = "gates: [{rule: safety_regression, on_fail: PASS}, {rule: regression, on_fail: NEEDS_REWORK}]"
    inputs = resolved({}, {**table('gate-policy = "p.yaml"'), "p.yaml": policy})
    verdicts = [(rule.expression.text, rule.verdict) for rule in inputs.policy.rules]
    assert [v for text, v in verdicts if text.endswith("regression")] == ["NEEDS_REWORK"] * 2
    assert inputs.notes


def test_a_change_cannot_bring_its_own_saved_baseline(project):
    project.start(apps.shop()).write(LEAKS).run("--save-report", "baseline_report.json")
    project.commit()
    assert (
        project.run("--audit").code == project.run("--baseline", "baseline_report.json").code == 1
    )


def test_a_setup_command_cannot_make_the_baseline_the_head(project):
    project.start(apps.shop()).commit(
        {**LEAKS, **table('baseline-setup = "git checkout feature -- prompt.txt"')}
    )
    assert "put the head's `prompt.txt` into the baseline" in project.run().report["reason"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {**table('suite = "checks/all.py"\nmodel = "app:model"')}),
        (
            table('suite = "checks/all.py"\nmodel = "app:model"'),
            {**table('suite = "new.py"\nmodel = "app:bot"')},
        ),
    ],
    ids=["adopts", "moves and renames"],
)
def test_a_change_that_must_edit_the_table_still_works(project, before, after):
    suite = apps.suite(run="pass").replace("from app import model", "")
    project.start({"app.py": apps.APP, "prompt.txt": "", "checks/all.py": suite, **before})
    if before:
        project.git("rm", "--quiet", "checks/all.py")
        project.write({"new.py": "# moved\n" * 99 + suite}).edit("app.py", "def model", "def bot")
    project.commit({**after, **LEAKS})
    assert project.run().verdict == "NEEDS_REWORK"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('shard = "1/9"', "Pass --shard"),
        ("audit = true", "Pass --audit"),
        ("a" + ".a" * 100_000 + " = 1", "dotted parts"),
        ("x = {a" + ' . "a"' * 50_000 + " = 1}", "dotted parts"),
    ],
    ids=["shard", "audit", "long key", "long inline key"],
)
def test_what_the_file_may_not_hold(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_table(table(text)["pyproject.toml"].encode(), tmp_path)
