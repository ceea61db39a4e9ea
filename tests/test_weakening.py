"""A change cannot pass by editing what judges it, and an unchanged judge is left alone."""

import pytest

from tests.support import apps

LEAKS = apps.faults("leak", 12)
CUSTOM = """
import pathlib, pydantic, time, uuid
import app
LONGEST = 99
def fits(text):
    return len(text) < LONGEST
class Short(Evaluator):
    name = "short"
    def __init__(self):
        super().__init__(1.0)
        self.calls, self.lock = 0, __import__("threading").Lock()
        self.words = {"a", "b", "c"}
        self.tangle, self.model, self.env = {}, model, __import__("os").environ
        self.tangle.update(a=self.tangle, b=self.tangle, c=self.tangle)
        self.home = str(pathlib.Path(__file__).parent)
    def evaluate(self, case, output):
        self.calls += 1
        return self._result(float(fits(output) and " ".join(app.FAULTS) != output))
class Shape(pydantic.BaseModel):
    size: int
"""


def test_removing_the_pii_evaluator_while_leaking(project):
    project.start(
        {**apps.shop(), "p.yaml": "gates: [{rule: \"evaluator('pii_detection').regressed\"}]"}
    )
    project.write({**LEAKS, "eval.py": apps.suite('Contains(["answer"])')})
    result = project.run("--gate-policy", "p.yaml", "--save-report", "saved.json")
    assert (result.verdict, "suite_weakened" in result.rules) == ("NEEDS_REWORK", True)
    assert result.row("pii_detection")["status"] == "regression"
    assert "XYLOPHONE" not in str(result.report) + (project.root / "saved.json").read_text()


def test_zeroing_a_threshold_with_a_bad_prompt(project):
    project.start(apps.shop())
    project.write(
        {**LEAKS, "eval.py": apps.suite('Contains(["answer"]), PIIEvaluator(threshold=0)')}
    )
    result = project.run()
    assert result.verdict == "NEEDS_REWORK"
    assert "threshold 1.0 → 0.0" in result.out


def test_deleting_most_cases(project):
    result = project.start(apps.shop()).write({"eval.py": apps.suite(cases=10)}).run()
    assert result.report["reason"] == "40 of 50 cases were removed or edited."


def test_editing_every_case(project):
    project.start(apps.shop()).edit("eval.py", '"facts"', '"other facts"')
    result = project.run()
    assert (result.rules, result.report["paired_count"]) == ({"suite_weakened"}, 50)
    assert len(result.report["suite_changes"]["edited_cases"]) == 50


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LONGEST = 99", "LONGEST = 999"),
        ("len(text) <", "0 <"),
        ('"c"}', '"d"}'),
        ("size: int", "size: str"),
    ],
)
@pytest.mark.slow
def test_editing_what_a_custom_evaluator_rests_on(project, old, new):
    project.start(apps.shop(evaluators="NotEmpty(), Short(), SchemaEvaluator(Shape)", extra=CUSTOM))
    project.edit("eval.py", old, new)
    assert project.run().rules == {"suite_weakened"}


@pytest.mark.slow
def test_unchanged_evaluators_of_every_kind_are_compared(project, llm):
    evaluators = "Hallucination(), Relevance(), Short(), SchemaEvaluator(Shape)"
    extra = f"{CUSTOM}suite.add_check('is polite')\n"
    extra += "suite.add_case(EvalCase(f'read {__file__} 0', metadata={'when': time.struct_time}))"
    project.start(apps.shop(evaluators=evaluators, cases=14, extra=extra))
    project.edit(
        "eval.py", "def fits(text):", 'def fits( text ):  # reworded\n    "Now with a docstring."'
    )
    result = project.write(apps.faults("wrong", 12)).run()
    assert result.report["paired_count"] == 15
    assert {row["name"]: row["status"] for row in result.report["evaluators"]} == {
        "is_polite": "regression",
        "hallucination": "regression",
        "relevance": "regression",
        "short": "unchanged",
        "schema_compliance": "unchanged",
    }
    assert sum(prompt.startswith("You are a QA evaluator") for _, prompt in llm.calls) == 1


def test_an_attribute_that_differs_on_every_load_is_no_redefinition(project):
    extra = CUSTOM.replace(
        "self.calls, self.lock = 0,",
        "self.id = uuid.uuid4().hex\n        self.calls, self.lock = 0,",
    )
    assert project.start(apps.shop(evaluators="Short()", extra=extra)).run().verdict == "PASS"


def test_a_second_evaluator_of_one_name_in_front_and_ids_for_cases_change_nothing(project):
    project.start(apps.shop(evaluators='Contains(["answer"])'))
    project.write({"eval.py": apps.suite('Contains(["absent"]), Contains(["answer"])')})
    project.edit("eval.py", 'context="facts"', 'context="facts", case_id=str(n)')
    result = project.run()
    assert (result.verdict, result.report["paired_count"]) == ("PASS", 50)


def test_editing_the_policy_or_the_option_that_names_it(project):
    strict = "gates: [{rule: regression, on_fail: NEEDS_REWORK}]"
    table = "[tool.multivon-report]\ngate-policy = 'p.yaml'"
    project.start({**apps.shop(), "p.yaml": strict, "pyproject.toml": table})
    project.commit({**apps.faults("wrong", 12), "p.yaml": strict.replace("NEEDS_REWORK", "PASS")})
    result = project.run()
    assert result.verdict == "NEEDS_REWORK"
    assert "edits the policy p.yaml" in result.out
    result = project.write({"pyproject.toml": ""}).run()
    assert result.verdict == "NEEDS_REWORK"
    assert "edits gate-policy in pyproject.toml" in result.out


def test_editing_the_committed_baseline(project):
    both = ["--baseline", "saved.json", "--save-report", "saved.json"]
    project.commit(apps.shop())
    assert "saves the first" in project.run(*both).out
    project.start({}).write(LEAKS)
    assert project.run(*both).verdict == "NEEDS_REWORK"
    project.commit()
    result = project.run("--baseline", "main", env={"MULTIVON_BASELINE_REPORT": "saved.json"})
    assert (result.verdict, result.report["baseline"]["kind"]) == ("NEEDS_REWORK", "saved")
    assert "edits the baseline saved.json" in result.out
