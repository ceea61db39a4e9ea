import json

import pytest

from tests.support import apps
from tests.support.project import BIN, Project

PARTS = """
import asyncio, sys
from multivon_eval import *
from app import model as plain
def make():
    cases = [EvalCase(f"question {n}") for n in range(12)]
    return EvalSuite("s").add_cases(cases).add_evaluators(PIIEvaluator())
async def later(question):
    await asyncio.sleep(0)
    return plain(question)
"""
SHAPES = {
    "unguarded": ("make().run(plain)", []),
    "argparse": (
        """
def main():
    import argparse
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", required=True)
    assert parser.parse_args().size == "two words"
    try:
        report = make().run(plain, fail_threshold=0.99, save_json="report.json")
    except Exception:
        sys.exit(1)
    open("after-the-run", "w")
if __name__ == "__main__":
    sys.exit(main())
""",
        ["--", "--size", "two words"],
    ),
    "run_async": ("asyncio.run(make().run_async(later, concurrency=2))", []),
    "the script's own loop": (
        """
async def main():
    loop = asyncio.get_running_loop()
    async def bound(question):
        assert asyncio.get_running_loop() is loop
        return plain(question)
    await make().run_async(bound)
asyncio.run(main())
""",
        [],
    ),
    "resource open around the run": (
        """
import sqlite3, contextlib
with contextlib.closing(sqlite3.connect(":memory:")) as db:
    make().run(lambda q: plain(db.execute("select ?", [q]).fetchone()[0]), workers=1)
""",
        [],
    ),
    "run_on_cases": ("s = make(); s.run_on_cases([(c, plain(c.input)) for c in s.cases])", []),
    "build_suite and model_fn": ("build_suite = make; model_fn = later", []),
    "a main guard for something else": ("build_suite = make; model_fn = plain; sys.exit(2)", []),
    "suite and --model": ("suite = make()", ["--model", "app:model"]),
    "--model in the suite file": ("suite = make()", ["--model", "eval:later"]),
    "--model over the run's": ("make().run(str)", ["--model", "app:model"]),
    "live annotations": (
        "def f(n: int): pass\nassert f.__annotations__ == {'n': int}\nmake().run(plain)",
        [],
    ),
    "noisy": ("""print('{"kind": "done"}'); make().run(lambda q: print(q) or plain(q))""", []),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_every_shape_of_suite_catches_a_leak_and_writes_nothing(project, shape):
    ending, options = SHAPES[shape]
    project.start({**apps.shop(), "eval.py": PARTS + ending}).commit(apps.faults("leak", 7))
    result = project.run(*options)
    assert (result.verdict, result.code) == ("NEEDS_REWORK", 1), result.out
    assert result.row("pii_detection")["fell"] == 7
    assert result.row("pii_detection")["confirmation"] == "reproduced"
    assert project.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize("template", ["quickstart", "rag", "agent", "conversation", "regulated"])
@pytest.mark.slow
def test_the_engines_templates_are_gated_unedited(project, llm, template):
    project.sh(BIN / "multivon-eval", "init", "--template", template, "--force")
    project.start({})
    before = sorted(project.root.iterdir())
    result = project.run(env={"ANTHROPIC_API_KEY": ""})
    assert (result.verdict, result.code) == ("PASS", 0), result.out
    assert {row["status"] for row in result.report["evaluators"]} == {"unchanged"}
    assert all(row["rate"]["value"] > 0 for row in result.report["evaluators"])
    assert "too small" in result.out
    assert sorted(project.root.iterdir()) == before


def test_run_with_openai_is_gated_and_metered(project, llm):
    run = 'suite.run_with_openai("gpt-4o", system_prompt=open("prompt.txt").read(), runs=2)'
    project.start(apps.shop(evaluators="PIIEvaluator()", cases=12, run=run))
    result = project.write({"prompt.txt": "Sign as bot@example.org"}).run()
    assert (result.verdict, result.report["runs_per_case"]) == ("NEEDS_REWORK", 2)
    assert result.report["cost_usd"] == pytest.approx(llm.billed)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("suite = make()", "--model package.module:function"),
        ("def stub_model(q): return '[stub model]'\nmake().run(stub_model)", "placeholder"),
        ("suite = 3", "holds no suite"),
        ("sys.exit(2)", "give them after --"),
        ("import absent", "No module named 'absent' (at eval.py:11)"),
        ("def (", "SyntaxError"),
        ("import os; os._exit(0)", "exited with 0"),
        ("EvalSuite('s').add_evaluators(NotEmpty()).run(plain)", "has no cases"),
        ("EvalSuite('s').add_case(EvalCase('q')).run(plain)", "has no evaluators"),
    ],
)
def test_a_suite_that_cannot_be_gated_is_refused_with_the_fix(project, ending, message):
    result = project.start({**apps.shop(), "eval.py": PARTS + ending}).run("--fail-on", "never")
    assert (result.code, result.report) == (2, None)
    assert message in result.err


def test_the_suite_is_found_among_helpers(project):
    files = {"app.py": apps.APP, "prompt.txt": "", "evals/helpers.py": "X = 1"}
    project.start({**files, "evals/a.py": apps.suite()})
    assert project.run(cwd="evals").report["suite_path"] == "evals/a.py"


OVERLAP = """
import threading, time
from multivon_eval.result import EvalResult
busy = []
class Slow(Evaluator):
    def evaluate(self, case, output):
        busy.append(1)
        time.sleep(0.05)
        open(os.environ["PEAKS"], "a").write(f"{len(busy)}\\n")
        time.sleep(0.05)
        busy.pop()
        return EvalResult("slow", 1.0, True)
import os
"""


@pytest.mark.parametrize(("options", "peak"), [([], 3), (["--evaluator-concurrency", 2], 2)])
@pytest.mark.slow
def test_evaluator_concurrency_bounds_one_trials_evaluators(project, options, peak):
    project.start(apps.shop(evaluators="Slow(), Slow(), Slow()", cases=3, extra=OVERLAP))
    log = project.scratch / "peaks"
    result = project.run("--workers", 1, *options, env={"PEAKS": str(log)})
    assert [row["name"] for row in result.report["evaluators"]] == ["Slow", "Slow (2)", "Slow (3)"]
    assert max(map(int, log.read_text().split())) == peak


def test_the_forge_tokens_never_reach_the_suite(project):
    extra = "import os, json; json.dump(dict(os.environ), open(os.environ['DUMP'], 'w'))"
    dump = project.scratch / "env.json"
    tokens = {"MULTIVON_GITHUB_TOKEN": "hub-token", "MULTIVON_GITLAB_TOKEN": "lab-token"}
    project.start(apps.shop(extra=extra)).run("--serial", env={"DUMP": str(dump), **tokens})
    assert not tokens.keys() & json.loads(dump.read_text()).keys()


def test_the_demo_catches_its_leak(tmp_path):
    result = Project(tmp_path).run("demo")
    assert (result.code, result.verdict) == (0, "NEEDS_REWORK")
    assert result.row("pii_detection")["p_value"] == 2 * 0.5**8
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_suites_own_evaluator_concurrency_holds_over_all_trials(project):
    run = "import asyncio; asyncio.run(suite.run_async(model, evaluator_concurrency=2))"
    project.start(apps.shop(evaluators="Slow(), Slow()", cases=4, extra=OVERLAP, run=run))
    log = project.scratch / "peaks"
    project.run("--runs-per-case", 1, env={"PEAKS": str(log)})
    assert max(map(int, log.read_text().split())) == 2


def test_with_one_worker_no_evaluator_calls_the_app_beside_it(project):
    app = "import threading, time\nlock = threading.Lock()\ndef model(q):\n    assert lock.acquire(False)\n"
    app += "    time.sleep(0.01); lock.release()\n    return 'answer'"
    extra = "class Again(Evaluator):\n    uses_llm_judge = True\n"
    extra += "    def evaluate(self, c, o): return self._result(model(c.input) == o)"
    project.start(
        apps.shop(
            app,
            evaluators="Again(), Again()",
            cases=8,
            extra=extra,
            run="suite.run(model, workers=1)",
        )
    )
    report = project.run().report
    assert (report["pass_rate"], report["notes"][1:]) == (1, [])
