"""Further runs go where the doubt is, and only there."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from multivon_report.core.analysis.doubt import Tally
from multivon_report.core.model.suite import Side
from tests.support import apps
from tests.support.runs import report_of, run_of, trial


@given(st.integers(1, 15), st.data())
def test_a_cases_weight_treats_the_sides_alike(runs, data):
    one, other = (data.draw(st.integers(0, runs)) for _ in range(2))
    assert Tally(None, runs, one, other).weight == -Tally(None, runs, other, one).weight


def rerunning(fails, asked):
    def answer(request):
        asked.append(request)
        return trial(request, ("F" if fails(request) else "P") * len(request.evaluators))

    return answer


def test_a_few_stray_failures_lead_to_a_small_loss_and_pay_for_one_evaluator():
    names, asked, rng = ["quality", "other"], [], random.Random(1)
    base = run_of(["PP PP PP"] * 50, names)
    head = run_of(["FP PP PP"] * 2 + ["PP PP PP"] * 48, names)
    rerun = rerunning(lambda request: request.side is Side.HEAD and rng.random() < 0.05, asked)
    report = report_of(base, head, rerun=rerun)
    assert "`quality` regressed: in follow-up runs it fails more often" in report.reason
    assert report.evaluators[0].p_value == 0.5  # the first pass's own
    assert {evaluator.name for request in asked for evaluator in request.evaluators} == {"quality"}


def test_a_case_that_shows_itself_flaky_is_left_alone():
    asked = []
    base, head = run_of(["P P P"] * 50), run_of(["F P P"] + ["P P P"] * 49)
    report = report_of(base, head, rerun=rerunning(lambda request: request.run == 0, asked))
    assert (report.verdict, len(asked)) == ("PASS", 2 * 2)


def test_against_a_saved_baseline_the_head_reruns_and_luck_is_cleared(project):
    once = "ask = model\nseen = []\n"
    once += (
        "def model(q):\n    seen.append(q)\n    return ask(q) if seen.count(q) <= 3 else 'answer'"
    )
    project.start(apps.shop(apps.APP + once, evaluators='Contains(["answer"])'))
    project.run("--save-report", "saved.json")
    project.write(apps.faults("wrong", 7))
    assert project.run("--baseline", "saved.json").verdict == "PASS"
    lasting = project.write({"app.py": apps.APP}).run("--baseline", "saved.json")
    assert lasting.row("contains")["confirmation"] == "reproduced"


@pytest.mark.parametrize(("again", "verdict"), [("F", "PASS"), ("P", "NEEDS_REWORK")])
def test_a_lost_baseline_run_is_made_up_for_where_the_head_fails_a_safety_case(again, verdict):
    base, head = (run_of([first] + ["P"] * 20, ["bias"]) for first in "EF")
    rerun = rerunning(lambda request: request.side is Side.HEAD or again == "F", [])
    assert report_of(base, head, rerun=rerun).verdict == verdict
