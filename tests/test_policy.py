import contextlib

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from multivon_report.core.analysis.measures import MEASURES
from multivon_report.core.model.errors import UserError
from multivon_report.core.policy.expression import RuleError, parse_rule
from multivon_report.core.policy.file import parse_policy
from tests.support import apps
from tests.support.runs import report_of, run_of

FIGURES = {"regression": True, "lock_drift": False, "pass_rate": 0.8, "cost_usd": None}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("regression and not lock_drift", True),
        ("0.5 < pass_rate <= 0.8", True),
        ("pass_rate != 0.8 or lock_drift", False),
        ("cost_usd > 1", None),
        ("not cost_usd > 1", None),
        ("cost_usd > 1 or regression", True),
        ("cost_usd > 1 and lock_drift", False),
        ("cost_usd > 1 and regression", None),
    ],
)
def test_unknown_figures_follow_three_valued_logic(rule, expected):
    assert parse_rule(rule).evaluate(lambda measure: FIGURES[measure.name]) is expected


@pytest.mark.parametrize(
    "rule",
    [
        "evaluator('quality').pass_rate == 0.5",
        "evaluator('quality').delta_pp == -50",
        "evaluator('quality').p_value < 0.002",
        "evaluator('quality').regressed",
        "tag('vip').pass_rate == 0",
        "tag('vip').delta_pp == -100",
        "pass_rate == 0.5 and cost_usd == 3 and cost_delta_x == 1",
        "lock_drift",
    ],
)
def test_each_measure_has_its_figure(rule):
    policy = f'gates: [{{rule: "{rule}", on_fail: NEEDS_REWORK}}]'
    head = run_of(["F"] * 10 + ["P"] * 10)
    report = report_of(run_of(["P"] * 20), head, policy, cost_usd=3, lock_drift=("cases",))
    assert (report.verdict, report.rules[0].rule) == ("NEEDS_REWORK", rule)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "gates:\n- rule: regresion",
            "line 2: Unknown name 'regresion'. Did you mean 'regression'?",
        ),
        (
            "gates:\n- rule: evaluator('a').passrate < 1",
            "Did you mean \"evaluator('a').pass_rate\"",
        ),
        ("gates:\n- rule: regression\n  on_fail: BLOCK", "line 3: unknown verdict"),
        ("gates:\n- rule: regression\n  onfail: PASS", "Did you mean 'on_fail'?"),
        ("gate: []", "Did you mean 'gates'?"),
        ("gates: []\ngates: []", "given twice"),
        ("gates:\n- rule: pass_rate < 90", "Write 90% as 0.9"),
        ("gates:\n- rule: cost_usd", "Compare it"),
        ("gates:\n- rule: 1 < 2", "names no figure"),
        ("gates:\n- rule: __import__('os').getcwd()", "Cannot use"),
        ("gates:\n- rule: cost_delta_x > 2,5", "Cannot use"),
        ("gates:\n\t- rule: regression", "line 2: not valid YAML"),
        ("gates:\n- rule: " + "regression or " * 50 + "regression", "500 characters"),
        ("gates:\n- rule: " + "(" * 240 + "regression" + ")" * 240, "Cannot read"),
        ("[" * 5000, "nested too deeply"),
        ("gates: &a [*a]", "expected the keys"),
        ("gates: [&a {rule: regression}" + ", *a" * 300 + "]", "200 entries"),
    ],
)
def test_a_mistake_names_its_line_and_its_fix(text, message):
    with pytest.raises(UserError) as caught:
        parse_policy(text.encode(), "policy.yaml")
    assert message in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_as_windows_saves_it(encoding):
    text = "# règles\r\nGates:\r\n  - Rule: \"evaluator('précis').regressed\"\r\n"
    text += "    on_fail: needs_rework \r\n"
    [rule] = parse_policy(text.encode(encoding), "policy.yaml").own_rules
    assert (rule.expression.measures[0].subject, rule.verdict) == ("précis", "NEEDS_REWORK")


WORDS = [
    *MEASURES,
    "evaluator('a')",
    "tag('b')",
    ".",
    "pass_rate",
    *"()<>=!-1[],",
    "not",
    "and",
    "or",
    "1e999",
]


@given(st.text() | st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join))
@example("cost_usd > " + "9" * 400)
@example("cost_usd > 1\0")
def test_any_text_is_a_rule_or_a_rule_error(text):
    with contextlib.suppress(RuleError):
        assert parse_rule(text).evaluate(lambda measure: None) in (True, False, None)


def test_policy_mistakes_cost_nothing(project, llm):
    project.start(apps.shop(apps.LLM_APP, evaluators="Toxicity()"))
    project.write({"p.yaml": "gates:\n- rule: evaluator('toxicty').regressed"})
    typo, missing = (project.run("--gate-policy", name) for name in ("p.yaml", "absent.yaml"))
    assert (typo.code, missing.code, llm.calls) == (2, 2, [])
    assert (
        "p.yaml, line 2: the suite has no evaluator 'toxicty'. Did you mean 'toxicity'?" in typo.err
    )
    assert "absent.yaml: No such file" in missing.err


def test_the_old_actions_usual_policy_still_blocks_a_safety_regression(project):
    project.start({**apps.shop(), "p.yaml": "gates: [{rule: regression, on_fail: FIX_THEN_MERGE}]"})
    result = project.write(apps.faults("leak", 7)).run("--gate-policy", "p.yaml")
    assert (result.verdict, result.code) == ("NEEDS_REWORK", 1)
