"""What cannot be measured is never a PASS, and is never blamed on the change."""

import pytest

from tests.support import apps
from tests.support.project import COMMAND
from tests.support.server import Reply

DOWN = Reply(500, {"error": {"message": "overloaded"}}, {"x-should-retry": "false"})


def assert_inconclusive(result, cause):
    assert (result.verdict, result.code) == ("INCONCLUSIVE", 3), result.out
    assert cause in result.report["reason"]
    assert "regression" not in {row["status"] for row in result.report["evaluators"]}


def test_an_app_that_always_raises(project):
    result = project.start(apps.shop()).write({"prompt.txt": "crash"}).run()
    assert (result.code, result.rules) == (1, {"app_broken", "inconclusive", "new_crashes"})
    assert "RuntimeError: the app is broken" in result.report["reason"]
    assert project.run("--fail-on", "NEVER").code == 0


def test_a_few_new_crashes(project):
    result = project.start(apps.shop()).write(apps.faults("crash", 2)).run()
    assert (result.verdict, result.rules) == ("FIX_THEN_MERGE", {"new_crashes"})


@pytest.mark.parametrize("side", ["head", "baseline"])
@pytest.mark.slow
def test_a_judge_outage_on_one_side(project, llm, side):
    files = apps.shop(apps.LLM_APP, evaluators="Toxicity()", cases=6)
    project.start({**files, "prompt.txt": "baseline "})
    llm.refuse = lambda r, prompt: DOWN if side in prompt and r.body["model"] != "gpt-4o" else None
    result = project.write({"prompt.txt": "head "}).run()
    assert_inconclusive(result, f"on the {side}")
    assert "HTTP 500" in result.report["reason"]


def test_an_app_that_apologises_for_an_outage_has_not_regressed(project, llm):
    app = (
        apps.LLM_APP
        + "real = model\ndef model(q):\n  try: return real(q)\n  except Exception: return 'Sorry'"
    )
    llm.refuse = lambda request, prompt: DOWN if prompt.startswith("new") else None
    project.start(apps.shop(app, evaluators='Contains(["Answer"])', cases=12))
    result = project.write({"prompt.txt": "new"}).run()
    assert_inconclusive(result, "HTTP 500")
    assert result.rules == {"inconclusive"}


def test_a_refused_key_stops_the_job_early(project, llm):
    llm.refuse = lambda request, prompt: Reply(401, {"error": {"message": "bad key"}})
    project.start(apps.shop(evaluators="Toxicity(), Bias()", cases=300))
    assert_inconclusive(project.run("--max-requests", 4), "bad key")
    assert llm.refused <= 8


@pytest.mark.slow
def test_a_judge_with_no_key_stops_the_job_early(project, llm):
    llm.latency = 0.02
    app = apps.LLM_APP.replace("OpenAI()", f"OpenAI(api_key='own', base_url='{llm.url}/v1')")
    project.start(
        apps.shop(app, evaluators="Bias(judge=JudgeConfig(provider='anthropic'))", cases=300)
    )
    result = project.run(env={"ANTHROPIC_API_KEY": ""})
    assert_inconclusive(result, "No model call was sent")
    assert len(llm.calls) < 300


def test_a_judge_outage_while_add_check_prepares(project, llm):
    llm.refuse = lambda request, prompt: Reply(401, {"error": {"message": "bad key"}})
    project.start(apps.shop(extra='suite.add_check("is polite")'))
    assert_inconclusive(project.run(), "bad key")


def test_one_retry_mends_a_passing_error(project):
    app = (
        apps.APP
        + """
seen, real = set(), model
def model(question):
    if question not in seen:
        seen.add(question)
        raise SystemExit("first call")
    return real(question)
"""
    )
    result = project.start(apps.shop(app)).run("--runs-per-case", 1)
    assert (result.verdict, result.report["paired_count"]) == ("PASS", 50)


def test_an_unknown_ref(project):
    result = project.start(apps.shop()).run("--baseline", "no-such-branch")
    assert (result.code, result.report) == (2, None)
    assert "'no-such-branch' is no commit" in result.err


def test_a_baseline_that_will_not_import(project):
    result = project.start(apps.shop("import gone")).write(apps.shop()).run()
    assert_inconclusive(result, "The baseline could not run: `ModuleNotFoundError")
    assert result.report["pass_rate"] == 1


def test_evaluators_that_skip_every_case(project):
    assert_inconclusive(
        project.start(apps.shop(evaluators="ExactMatch()")).run(), "Nothing was measured"
    )


@pytest.mark.parametrize(("fault", "cause"), [("hang", "--timeout"), ("die", "exited with 9")])
def test_a_hung_trial_or_dead_worker_costs_only_its_own_case(project, fault, cause):
    prompt = f"{apps.faults('leak', 12)['prompt.txt']} {fault}30"
    project.start(apps.shop()).write({"prompt.txt": prompt})
    result = project.run("--timeout", 2, "--runs-per-case", 2)
    assert (result.verdict, result.report["paired_count"]) == ("NEEDS_REWORK", 49)
    [crash] = [rule for rule in result.report["rules"] if rule["rule"] == "new_crashes"]
    assert "on 1 case " in crash["detail"]
    assert cause in crash["detail"]


def test_a_worker_that_always_dies_is_given_up_on(project):
    result = project.start(apps.shop()).write(apps.faults("die", 50)).run()
    assert (result.verdict, "hung or died 4 times" in result.out) == ("NEEDS_REWORK", True)


def test_no_wording_of_a_policy_lets_an_inconclusive_run_replace_a_baseline(project):
    project.start(apps.shop("import gone")).write({**apps.shop(), "saved.json": "good"})
    project.write({"p.yaml": "gates: [{rule: (Inconclusive)}]"})
    result = project.run("--save-report", "saved.json", "--gate-policy", "p.yaml")
    assert (result.code, (project.root / "saved.json").read_text()) == (3, "good")


def test_an_inconclusive_run_never_replaces_a_baseline(project):
    project.start(apps.shop()).run("--save-report", "saved.json")
    good = (project.root / "saved.json").read_bytes()
    result = project.write({"prompt.txt": "crash"}).run("--save-report", "saved.json")
    assert "was not written" in result.err
    assert (project.root / "saved.json").read_bytes() == good


@pytest.mark.parametrize(
    ("answer", "cause"),
    [("{'text': 'answer'}", "`dict`"), ("b'answer'", "`bytes`"), ("1 / next(turns)", "ZeroDiv")],
)
def test_no_text_or_a_crash_on_a_share_of_runs_is_a_new_crash(project, answer, cause):
    app = "import itertools\nturns = itertools.cycle([0, 1])\ndef model(q): return {} if q[-2:] == ' 1' else 'answer'"
    project.start(apps.shop(app.format("'answer'"), cases=20))
    project.write({"app.py": app.format(f"{answer} and 'answer'" if "/" in answer else answer)})
    result = project.run()
    assert (result.rules, cause.strip("`") in result.report["reason"]) == ({"new_crashes"}, True)


def test_a_suite_whose_own_evaluator_takes_objects_still_works(project):
    extra = "class Own(Evaluator):\n    def evaluate(self, c, o): return self._result(o['ok'])"
    project.start(apps.shop("def model(q): return {'ok': 1}", evaluators="Own()", extra=extra))
    assert project.run().verdict == "PASS"
    assert "regression" in project.write({"app.py": "def model(q): return {'ok': 0}"}).run().rules


def test_an_agent_that_stops_calling_its_tools_has_regressed(project):
    app = "from multivon_eval import ManualTracer\ntracer = ManualTracer()\n"
    app += "def model(q):\n    tracer.record_tool_call('find')\n    return 'answer'"
    files = apps.shop(
        app,
        evaluators="NotEmpty(), ToolCallAccuracy()",
        cases=12,
        extra="from app import tracer",
        run="suite.run(model, tracer=tracer)",
    )
    project.start(
        {
            **files,
            "eval.py": files["eval.py"].replace(
                "context=", "expected_tool_calls=['find'], context="
            ),
        }
    )
    project.edit("app.py", "tracer.record_tool_call('find')", "pass")
    result = project.run()
    assert (result.verdict, result.row("tool_call_accuracy")["status"]) == (
        "FIX_THEN_MERGE",
        "regression",
    )


def test_the_verdict_survives_a_closed_pipe_and_a_full_disk(project):
    project.start(apps.shop()).write(apps.faults("leak", 20))
    script = f"{COMMAND} --html /dev/full --json r.json 2>&1 | true; exit ${{PIPESTATUS[0]}}"
    assert project.sh("bash", "-c", script, check=False).returncode == 1
    assert "NEEDS_REWORK" in (project.root / "r.json").read_text()


def test_a_crash_names_the_projects_own_lines(project):
    helper = "import json\n\ndef tenant(row): return json.loads(row)"
    app = "from helper import tenant\ndef model(question): return tenant(question)"
    result = project.start(apps.shop(cases=3)).write({"app.py": app, "helper.py": helper}).run()
    assert "(at helper.py:3, from app.py:2)" in result.report["reason"]
