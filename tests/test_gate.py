"""The rules, on runs built in memory."""

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import calibration
from multivon_report.cli.delivery import exit_code
from multivon_report.core.model.settings import FailOn
from tests.support.runs import report_of, run_of, trial

GOOD, BAD = "P P P", "F F F"


def fired(report):
    return {rule.rule for rule in report.rules}


def rerun_giving(base, head, log=None):
    def rerun(request):
        if log is not None:
            log.append(request)
        return trial(request, (head if request.side == "head" else base) * len(request.evaluators))

    return rerun


def broken(count, name="quality", cases=50, **options):
    base = run_of([GOOD] * cases, [name])
    return report_of(base, run_of([BAD] * count + [GOOD] * (cases - count), [name]), **options)


def test_the_case_is_the_unit_however_many_runs_it_has():
    report = report_of(run_of(["P " * 50] * 200), run_of(["F " * 50] * 5 + ["P " * 50] * 195))
    assert (report.verdict, report.evaluators[0].p_value) == ("PASS", 2 * 0.5**5)


def test_a_leak_in_one_run_of_three_is_not_voted_away():
    report = report_of(run_of([GOOD] * 12, ["pii"]), run_of(["P F P"] * 12, ["pii"]))
    assert (report.verdict, report.pass_rate) == ("NEEDS_REWORK", 0)
    assert report.evaluators[0].rate.value == pytest.approx(2 / 3)


def test_only_equally_many_runs_are_compared():
    report = report_of(run_of(["P"] * 20), run_of(["P F F"] * 20))
    assert report.evaluators[0].delta_pp == 0


def test_a_judge_error_hides_no_other_evaluators_failure():
    names = ["pii", "judge"]
    report = report_of(run_of(["PP"] * 100, names), run_of(["FE"] * 8 + ["PP"] * 92, names))
    assert report.verdict == "NEEDS_REWORK"


@pytest.mark.parametrize(("lost", "verdict"), [(5, "PASS"), (6, "INCONCLUSIVE")])
def test_over_a_tenth_of_the_cases_lost_to_an_outage_is_inconclusive(lost, verdict):
    report = report_of(run_of(["P"] * 50), run_of(["E"] * lost + ["P"] * (50 - lost)))
    assert (report.verdict, report.evaluators[0].status) == (verdict, "incomplete")


@pytest.mark.parametrize("letter", "RS")
@pytest.mark.parametrize(("name", "rule"), [("tone", "lost_coverage"), ("bias", "inconclusive")])
def test_one_case_that_an_evaluator_can_no_longer_grade_counts_if_it_reproduces(letter, name, rule):
    base, head = run_of(["P"] * 50, [name]), run_of([letter] + ["P"] * 49, [name])
    assert fired(report_of(base, head, rerun=rerun_giving("P", letter))) == {rule}
    assert fired(report_of(base, head, rerun=rerun_giving("P", "P"))) == set()


def test_a_suite_that_passes_nothing_supports_no_pass():
    assert report_of(run_of([BAD] * 20), run_of([BAD] * 20)).verdict == "INCONCLUSIVE"


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [("PPPP", "FFPP", "regression"), ("PPPP", "FPPP", "broke"), ("PPPF", "FFPP", "broke")],
)
def test_a_small_suite_regresses_when_half_breaks_and_none_is_fixed(before, after, status):
    base, head = (run_of([f"{letter} " * 3 for letter in side]) for side in (before, after))

    def rerun(request):
        letters = after if request.side == "head" else before
        return trial(request, letters[int(request.case.digest)])

    assert report_of(base, head, rerun=rerun).evaluators[0].status == status


def test_a_first_leak_in_some_runs_of_one_case_is_a_regression():
    def rerun(request):
        return trial(request, "F" if request.side == "head" and request.run % 2 else "P")

    base, head = run_of([GOOD] * 50, ["pii"]), run_of(["P F P"] + [GOOD] * 49, ["pii"])
    assert report_of(base, head, rerun=rerun).verdict == "NEEDS_REWORK"


def test_cases_that_both_sides_skip_are_not_lost():
    run = run_of(["S"] * 40 + ["P"] * 10)
    assert report_of(run, run).verdict == "PASS"


def test_new_cases_cannot_dilute_a_baseline_outage():
    assert report_of(run_of(["E"] * 5), run_of(["P"] * 500)).verdict == "INCONCLUSIVE"


@pytest.mark.parametrize(("count", "verdict"), [(3, "PASS"), (4, "FIX_THEN_MERGE")])
def test_a_drop_of_exactly_five_points_is_not_below_five(count, verdict):
    assert broken(count, cases=60).verdict == verdict


def test_a_new_failing_evaluator_moves_no_delta():
    report = report_of(run_of(["P"] * 20), run_of(["PF"] * 20, ["quality", "strict"]))
    assert (report.verdict, report.pass_rate, report.pass_rate_delta_pp) == ("PASS", 0, 0)


def test_an_alarm_that_does_not_reproduce_is_noise():
    report = broken(7, "toxicity", rerun=rerun_giving("P", "P"))
    row = report.evaluators[0]
    assert (report.verdict, row.status, row.confirmation) == ("PASS", "noise", "not_reproduced")
    assert "did not reproduce" in report.notes[0]


def test_only_the_cases_that_fell_are_rerun_and_a_certain_alarm_is_not():
    log = []
    assert broken(7, rerun=rerun_giving("P", "F", log)).evaluators[0].confirmation == "reproduced"
    assert broken(13, "bias", rerun=rerun_giving("P", "F", log)).verdict == "NEEDS_REWORK"
    assert len(log) == 7 * (2 + 3) * 2  # follow-up runs, then fresh ones


def test_reruns_that_fail_do_not_clear_an_alarm():
    assert broken(7, rerun=rerun_giving("P", "E")).verdict == "INCONCLUSIVE"


def test_against_a_saved_baseline_an_alarm_stands_and_says_so():
    assert "unconfirmed" in broken(7).reason


@pytest.mark.parametrize(("name", "rules"), [("My_PII", {"safety_break"}), ("bias", set())])
def test_a_fix_elsewhere_offsets_a_safety_break_but_never_a_leak(name, rules):
    base = run_of([GOOD] * 49 + [BAD], [name])
    assert fired(report_of(base, run_of([BAD] + [GOOD] * 49, [name]))) == rules


@pytest.mark.parametrize(("cost", "verdict"), [(2.0, "PASS"), (2.1, "FIX_THEN_MERGE")])
def test_the_cost_ratio(cost, verdict):
    assert report_of(run_of([GOOD] * 9), run_of([GOOD] * 9, cost=cost)).verdict == verdict


def test_an_unknown_cost_is_said_to_be_unknown():
    report = report_of(run_of([GOOD] * 9), run_of([GOOD] * 9, cost=None))
    assert (report.cost_delta_x, report.unknown_rules) == (None, ("cost_delta_x > 2.0",))


def gates(*rules):
    return "gates:\n" + "".join(f'- {{rule: "{rule}", on_fail: {to}}}\n' for rule, to in rules)


def test_a_rule_on_regression_never_lowers_a_safety_regression():
    assert (
        broken(12, "toxicity", policy=gates(("regression", "FIX_THEN_MERGE"))).verdict
        == "NEEDS_REWORK"
    )


def test_a_default_rule_named_with_no_verdict_keeps_its_own():
    assert broken(12, "bias", policy="gates: [{rule: safety_regression}]").verdict == "NEEDS_REWORK"


def test_a_policy_can_add_to_the_safety_class():
    assert broken(12, policy="safety_evaluators: [quality]").verdict == "NEEDS_REWORK"


def test_a_rule_replaces_the_default_on_its_measure_only():
    assert fired(broken(4, policy=gates(("pass_rate_delta_pp < -10", "NEEDS_REWORK")))) == set()
    both = gates(("pass_rate_delta_pp < -10 and regression", "NEEDS_REWORK"))
    assert fired(broken(4, policy=both)) == {"pass_rate_delta_pp < -5"}


def test_a_users_rule_on_a_drop_must_reproduce_too():
    policy = gates(("tag('vip').delta_pp < -10", "NEEDS_REWORK"))
    assert broken(1, policy=policy, rerun=rerun_giving("P", "F")).verdict == "NEEDS_REWORK"
    assert broken(1, policy=policy, rerun=rerun_giving("P", "P")).verdict == "PASS"


def test_a_must_pass_case_that_erred_has_not_passed():
    policy = gates(("tag('vip').pass_rate < 1", "NEEDS_REWORK"))
    head = run_of(["E"] + ["P"] * 49)
    assert report_of(run_of(["P"] * 50), head, policy).verdict == "INCONCLUSIVE"


def test_exit_codes():
    lowered = gates(("regression", "PASS"), ("pass_rate_delta_pp < -5", "PASS"))
    reports = [
        broken(0),
        broken(12, policy=lowered),
        broken(12),
        broken(0, problems=["down"]),
        broken(12, "pii"),
        evolve(broken(12, "pii"), accepted_by="ok"),
    ]
    assert {level.value: [exit_code(r, level) for r in reports] for level in FailOn} == {
        "NEVER": [0, 0, 0, 0, 0, 0],
        "PR_NEEDS_REWORK": [0, 0, 0, 3, 1, 0],
        "PR_FIX_THEN_MERGE": [0, 0, 1, 3, 1, 0],
        "ANY_REGRESSION": [0, 1, 1, 3, 1, 0],
    }


SPECS = st.lists(
    st.lists(st.text("PFSE", min_size=2, max_size=2), min_size=1, max_size=3).map(" ".join),
    max_size=12,
)


@given(SPECS, SPECS)
def test_a_pass_always_rests_on_a_measured_pair(before, after):
    names = ["quality", "pii"]
    report = report_of(run_of(before, names), run_of(after, names))
    assert report.verdict != "PASS" or any(row.paired for row in report.evaluators)


@given(SPECS)
def test_a_run_never_regresses_against_itself(specs):
    run = run_of(specs, ["quality", "pii"])
    assert fired(report_of(run, run)) <= {"inconclusive"}


def test_a_short_calibration_run_stays_near_the_published_figures():
    def simulate(name, jobs):
        return calibration.simulate(calibration.scenarios(None)[f"{name}, 12% flaky"], jobs, "test")

    quiet = simulate("Nothing changed, 50 cases", 200)
    assert quiet.not_pass <= 0.01 < 0.08 < quiet.old_not_pass
    assert quiet.calls < 1.1
    assert simulate("7 of 50 cases break", 40).flagged >= 0.9
    assert simulate("Pass chance falls by a twentieth", 40).flagged >= 0.6
    assert simulate("Saved baseline, nothing changed", 100).not_pass <= 0.02
    assert simulate("Saved baseline, 7 of 50 cases break", 40).flagged >= 0.75


def test_a_certain_verdict_leaves_other_drops_as_they_are():
    names, asked = ["bias", "quality"], []
    base = run_of(["PP PP PP"] * 50, names)
    head = run_of(["FP FP FP"] * 20 + ["PF PF PP"] * 7 + ["PP PP PP"] * 23, names)
    report = report_of(base, head, rerun=rerun_giving("P", "F", asked))
    row = report.evaluators[1]
    assert (report.verdict, row.status, row.confirmation, asked) == (
        "NEEDS_REWORK",
        "fell",
        "not_rerun",
        [],
    )


def test_a_p_value_too_small_for_a_float_is_not_shown_as_zero():
    assert "p < 1e-300" in report_of(run_of(["P"] * 1200), run_of(["F"] * 1200)).reason
