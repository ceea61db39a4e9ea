"""Scores, latency and tokens: their figures, and the rules on them."""

import random

import pytest
from scipy import stats

from multivon_report.core.analysis import mean_tests
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Grade, Usage
from tests.support.runs import edited, report_of, run_of, trial

RULES = {
    "score": "evaluator('quality').score_delta < -0.05",
    "p": "evaluator('quality').score_p_value < 0.05",
    "latency": "latency_delta_x > 1.5",
    "tokens": "output_tokens_delta_x > 1.5",
    "fewer tokens": "input_tokens_delta_x < 0.7",
}


def at(level):
    """Makes a trial as much worse in every way as `level`, a number or a draw, is above 1."""

    def change(made):
        x = level() if callable(level) else level
        grades = dict.fromkeys(made.grades, Grade("P", 0.9 / x))
        return made._replace(
            grades=grades, latency_ms=100 * x, usage=Usage(1, 1.0, int(600 / x), int(50 * x))
        )

    return change


def gate(first, later=None, rule=None, cases=20, base=1, changed=None):
    """The head is at `first` in the first pass, and at `later` when it runs again."""
    plain = run_of(["P P P"] * cases)

    def rerun(request):
        made = trial(request, "P" * len(request.evaluators))
        return at(later if request.side is Side.HEAD else base)(made)

    policy = f'gates: [{{rule: "{rule}", on_fail: NEEDS_REWORK}}]' if rule else ""
    head = edited(edited(plain, at(1)), at(first), changed)
    return report_of(edited(plain, at(base)), head, policy, rerun if later else None)


def test_they_are_shown_and_decide_nothing():
    report = gate(2)
    [row] = report.evaluators
    assert (report.verdict, row.status) == ("PASS", "score_fell")
    assert (row.score, row.baseline_score, row.score_delta) == (0.45, 0.9, -0.45)
    ratios = (report.latency_delta_x, report.input_tokens_delta_x, report.output_tokens_delta_x)
    assert ratios == (2, 0.5, 2)
    assert {case.change for case in report.cases} == {"scored_lower"}


@pytest.mark.parametrize(
    ("cases", "changed", "status"), [(4, 4, "score_fell"), (50, 1, "noise"), (50, 0, "unchanged")]
)
def test_only_a_row_whose_scores_held_is_unchanged(cases, changed, status):
    assert gate(2, cases=cases, changed=changed).evaluators[0].status == status


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rule_fires_only_if_the_change_reproduces(rule):
    assert gate(2, 2, rule, cases=8).verdict == "NEEDS_REWORK"
    assert gate(1, 1, rule, cases=8).verdict == "PASS"
    lucky = gate(2, 1, rule, cases=8)
    assert lucky.verdict == "PASS"
    assert "did not reproduce" in lucky.notes[0]


def test_one_case_can_reproduce_a_rule():
    assert gate(9, 9, RULES["score"], cases=3, changed=1).verdict == "NEEDS_REWORK"


def test_a_rule_that_noise_alone_trips_seldom_fires():
    rng = random.Random(5)

    def noise():
        return 1 + rng.random()

    reports = [
        gate(noise, noise, "evaluator('quality').score_delta < 0", 8, noise) for _ in range(20)
    ]
    assert sum(report.evaluators[0].score_delta < 0 for report in reports) > 5
    assert {report.verdict for report in reports} == {"PASS"}


def test_a_change_in_a_score_is_not_given_in_points():
    with pytest.raises(UserError, match="from -1 to 1"):
        gate(1, rule="evaluator('quality').score_delta < -10")


def test_the_tests_and_intervals_against_other_methods():
    rng = random.Random(1)
    gains = [rng.gauss(0.04, 0.2) for _ in range(150)]
    student = stats.ttest_1samp(gains, 0)
    assert mean_tests.permutation_p(gains) == pytest.approx(student.pvalue, abs=0.01)
    assert mean_tests.t_interval(gains) == pytest.approx(tuple(student.confidence_interval()))
    assert mean_tests.permutation_p([0.1, 0.2, 0.3, 0, 0.4]) == 2 / 16  # all plus, or all minus


def test_the_interval_of_a_ratio_holds_the_truth_19_times_in_20():
    rng, held = random.Random(2), 0
    for _ in range(1000):
        sizes = [rng.lognormvariate(0, 0.5) for _ in range(30)]
        pairs = [
            (s * rng.lognormvariate(0, 0.3), 2 * s * rng.lognormvariate(0, 0.3)) for s in sizes
        ]
        low, high = mean_tests.ratio_interval(pairs)
        held += low <= 2 <= high
    assert 925 <= held <= 970
