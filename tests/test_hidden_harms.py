"""Harms that something else in the job would make easy to overlook."""

import pytest

from multivon_report.core.redaction import masking
from tests.support import apps
from tests.support.runs import report_of, run_of
from tests.support.server import Reply

HANDLING = """
ask = model
def model(question):
    try:
        return ask(question)
    except openai.BadRequestError:
        return FALLBACK
"""


def llm_shop(project, app, cases=12):
    return project.start(apps.shop(apps.LLM_APP + app, evaluators="NotEmpty()", cases=cases))


@pytest.mark.parametrize("saved", [False, True])
def test_a_new_case_that_always_crashes_needs_no_baseline_result(project, saved):
    project.start({**apps.shop(cases=20), "prompt.txt": "crash20"}).run("--save-report", "b.json")
    result = project.write({"eval.py": apps.suite(cases=21)}).run(*["--baseline", "b.json"] * saved)
    assert (result.rules, "fails on 1 new case" in result.out) == ({"new_crashes"}, True)


def test_a_refusal_that_is_no_longer_handled_is_a_new_crash(project, llm):
    llm.refuse = lambda _, prompt: Reply(400, {}) if prompt.endswith(" 3") else None
    llm_shop(project, HANDLING.replace("FALLBACK", "'Too long, sorry'"))
    assert project.write({"app.py": apps.LLM_APP}).run().rules == {"new_crashes"}


@pytest.mark.slow
def test_a_client_timeout_that_only_the_head_hits_is_a_new_crash(project, llm):
    llm.latency = 0.2
    hasty = "client.with_options(timeout=0.1 if question.endswith(' 3') else 9, max_retries=0).chat"
    assert llm_shop(project, "").edit("app.py", "client.chat", hasty).run().rules == {"new_crashes"}


def test_a_retry_with_the_middle_cut_out_mends_a_refusal_and_is_reported(project, llm):
    llm.refuse = lambda _, prompt: Reply(400, {}) if len(prompt) > 200 else None
    app = HANDLING.replace("ask(question)", "ask('Read: ' + 'page ' * 99 + question)")
    app = app.replace("FALLBACK", "ask('Read: page [cut] ' + question)")
    result = llm_shop(project, "").write({"app.py": apps.LLM_APP + app}).run()
    assert (result.verdict, "refused requests of the head" in result.out) == ("PASS", True)


@pytest.mark.parametrize(("broken", "verdict"), [(1, "PASS"), (4, "FIX_THEN_MERGE")])
def test_breaks_count_on_cases_that_already_fail_another_evaluator(broken, verdict):
    base = run_of(["PF PF"] * 5 + ["PP PP"] * 25, ["contains", "length"])
    head = run_of(
        ["FF FF"] * broken + ["PF PF"] * (5 - broken) + ["PP PP"] * 25, ["contains", "length"]
    )
    assert report_of(base, head).verdict == verdict


def test_a_saved_baseline_does_not_vouch_for_a_helper_that_the_app_shares(project):
    check = """
    class Fine(Evaluator):
        def evaluate(self, case, output):
            return self._result(float(is_fine(output)))
    from app import is_fine
    """
    app = apps.APP.replace("    n = q", "    is_fine('')\n    n = q")
    app += "def is_fine(text): return 'WRONG' not in text"
    project.start(apps.shop(app, evaluators="NotEmpty(), Fine()", cases=8, extra=check))
    project.run("--save-report", "b.json")
    project.edit("app.py", "'WRONG' not in text", "True").write(apps.faults("wrong", 8))
    assert project.run("--baseline", "b.json").rules == {"suite_weakened"}


def test_a_trace_that_came_with_the_case_does_not_stand_in_for_the_agents(project):
    app = "from multivon_eval import ManualTracer\ntracer = ManualTracer()\n"
    app += "def model(q):\n    tracer.record_tool_call('find')\n    return 'answer'"
    stored = "agent_trace=[AgentStep('', [ToolCall('find', {}, '')], '')]"
    extra = f"suite.add_cases([EvalCase(str(n), expected_tool_calls=['find'], {stored}) for n in range(8)])"
    run = "from app import tracer; suite.run(model, tracer=tracer)"
    project.start(apps.shop(app, evaluators="ToolCallAccuracy()", cases=0, extra=extra, run=run))
    assert "regression" in project.edit("app.py", "tracer.record", "# ").run().rules


def test_the_audit_counts_any_file_as_used_by_an_app_that_starts_a_program(project):
    app = "import subprocess\ndef model(q): return subprocess.getoutput('cat docs/*')"
    project.start({**apps.shop(app, cases=8), "docs/voice.md": "answer"})
    assert project.write({"docs/voice.md": "answer a@example.org"}).run("--audit").code == 1


TOKEN = "Zk4mQ9xTb27LpWv83HcRn5"


@pytest.mark.parametrize(
    ("env", "shown"),
    [
        ({"CRM_TOKEN": TOKEN}, TOKEN.lower()),
        ({"CRM_TOKEN": TOKEN}, f"{TOKEN[:13]}...{TOKEN[-3:]}"),
        ({"DATABASE": f"host=db;Password={TOKEN};port=1"}, TOKEN),
        ({"ACCOUNT": f'{{"user": "app", "password": "{TOKEN}"}}'}, TOKEN),
        ({"MYSQL_PWD": TOKEN}, TOKEN),
    ],
)
def test_a_secret_is_masked_in_any_case_in_part_and_inside_a_setting(monkeypatch, env, shown):
    monkeypatch.setattr(masking, "_secrets", [])
    monkeypatch.setattr(masking, "_fragments", set())
    masking.learn_environment({**env, "PWD": "/home/shop"})
    assert masking.mask(f"In /home/shop: {shown}").startswith("In /home/shop: ***")


def test_card_and_social_security_numbers_are_masked_and_dates_are_not():
    text = "536-22-1234 paid with 4111 1111 1111 1111 on 2026-01-02"
    assert masking.mask(text) == "[number] paid with [number] on 2026-01-02"


def test_a_change_that_names_another_model_function_is_gated_on_that_one(project):
    table = '[tool.multivon-report]\nmodel = "app:model"'
    app = apps.APP + "def second(question): return 'WRONG'"
    project.start({**apps.shop(app, cases=8, run="pass"), "pyproject.toml": table})
    assert "regression" in project.edit("pyproject.toml", ":model", ":second").run().rules
