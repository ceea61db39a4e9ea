import json
import sys

import pytest

from tests.support import apps
from tests.support.project import BIN

CALL = """
def unused(client):
    return client.messages.create(model="m", system="Be brief and kind.", messages=[])
"""


@pytest.mark.slow
def test_a_lock_travels_between_machines_and_names_what_drifted(project, llm):
    custom = "class Own(Evaluator):\n    def evaluate(self, c, o): return self._result(1.0)"
    project.start(
        apps.shop(evaluators="PIIEvaluator(), Hallucination(), Own()", cases=6, extra=custom)
    )
    project.sh(
        sys.executable,
        "-B",
        "-c",
        "import eval; eval.suite.write_lock('suite.lock')",
        env={"OPENAI_BASE_URL": "http://127.0.0.1:1"},
    )
    lock = json.loads((project.root / "suite.lock").read_text())
    lock["extra"]["engine"] |= {"python": "3.99", "release": "other", "packages": []}
    as_jq_writes_it = json.dumps(lock).replace('"threshold": 1.0', '"threshold": 1')
    project.write({"suite.lock": as_jq_writes_it, "p.yaml": "gates: [{rule: lock_drift}]"})
    options = ["--lockfile", "suite.lock", "--baseline", "HEAD"]
    assert "Lock: lock OK" in project.run(*options).out
    project.commit(
        {"eval.py": apps.suite('PIIEvaluator(jurisdiction="gdpr"), Hallucination(), NotEmpty()', 7)}
    )
    result = project.run(*options)
    assert result.verdict == "PASS"
    drift = "; ".join(result.report["lock_drift"])
    for part in (
        "cases 6 → 7",
        "`Own` removed",
        "`not_empty` added",
        "`pii_detection` `config jurisdiction`",
    ):
        assert part in drift
    assert project.run(*options, "--gate-policy", "p.yaml").rules == {"lock_drift"}
    assert "not a suite lock" in project.write({"suite.lock": "{}"}).run(*options).err


def test_staleness_is_shown_and_gates_only_when_a_policy_asks(project):
    project.write(apps.shop(apps.APP + CALL)).sh(
        BIN / "multivon-eval", "staleness", "baseline", "."
    )
    project.start({"p.yaml": "gates: [{rule: staleness.changed > 0}]"})
    project.edit("app.py", "brief and kind", "thorough")
    summary = project.scratch / "summary.md"
    result = project.run("--staleness", ".", env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert (result.verdict, result.report["staleness"]["changed"]) == ("PASS", 1)
    for part in ("determinacy: 1 of 1", "blind spots", "-Be brief and kind.\n+Be thorough."):
        assert part in summary.read_text()
    assert project.run("--staleness", ".", "--gate-policy", "p.yaml").verdict == "FIX_THEN_MERGE"


def test_a_scan_that_crashes_changes_nothing(project):
    extra = "import os, multivon_eval.staleness as s; s.scan_repo = lambda *a: os._exit(3)"
    result = (
        project.start(apps.shop(extra=extra)).write(apps.faults("leak", 7)).run("--staleness", ".")
    )
    assert (result.verdict, result.rules & {"inconclusive"}) == ("NEEDS_REWORK", set())
    assert "The scan failed" in result.report["staleness"]["text"]
