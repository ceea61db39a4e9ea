"""Two apps, one ruler: the same cases and evaluators are put to both sides' apps."""

import json

import pytest

from tests.support import apps
from tests.support.project import BIN

LEAKS = apps.faults("leak", 8)
TONE = """
import app
class Tone(Evaluator):
    name = "tone"
    def __init__(self):
        super().__init__(0.5)
    def evaluate(self, case, output):
        return self._result(0.2 if "WRONG" in output else 0.8)
"""


def cases(source, evaluators=apps.BASIC, extra="", **options):
    return apps.suite(evaluators, 0, f"{extra}\nsuite.add_cases({source})", **options)


def numbered(fields="", count=20):
    return f"[EvalCase(f'question {{n}}', {fields}) for n in range({count})]"


@pytest.mark.parametrize(
    "edited",
    [
        numbered(count=28).replace("range(28)", "reversed(range(28))"),
        numbered("tags=['new'], case_id=str(n)"),
        numbered("metadata={'owner': 'us', 'at': __import__('time').time()}"),
    ],
    ids=["added", "tagged", "metadata"],
)
def test_an_edit_to_the_cases_is_no_harm_and_hides_none(project, edited):
    project.start({**apps.shop(), "eval.py": cases(numbered())}).write({"eval.py": cases(edited)})
    assert project.run().verdict == "PASS"
    result = project.write(apps.faults("leak", 8, start=20 if "28" in edited else 0)).run()
    assert (result.verdict, result.row("pii_detection")["fell"]) == ("NEEDS_REWORK", 8)
    assert "suite_weakened" not in result.rules


GROUNDED = """
class Grounded(Evaluator):
    def evaluate(self, case, output):
        return self._result(float(output.split()[0] in (case.context or output)))
"""


@pytest.mark.parametrize(
    ("fields", "app", "rules"),
    [
        ("context='An answer. And a new sentence.'", {}, set()),
        ("context='answer WRONG'", apps.faults("wrong", 8), {"suite_weakened"}),
        ("context=None", {}, {"suite_weakened"}),
        ("context='An answer!', expected_output='x'", {}, {"suite_weakened"}),
    ],
    ids=["grown", "hiding a harm", "dropped", "with another field"],
)
@pytest.mark.slow
def test_an_edited_document_is_no_weakening_unless_the_old_one_shows_a_drop(
    project, fields, app, rules
):
    def suite(fields):
        return {"fields.txt": f"dict({fields})"}

    source = cases(numbered("**eval(open('fields.txt').read())", 8), "Grounded()", GROUNDED)
    project.start(apps.shop() | {"eval.py": source} | suite("context='An answer.'"))
    assert project.write(suite(fields) | app).run("--runs-per-case", 1).rules == rules


def test_a_new_context_counts_as_an_edit_if_the_old_one_could_not_be_graded(project):
    erring = GROUNDED.replace(
        "        return", "        assert case.context != 'old'\n        return"
    )
    source = cases(numbered("context=open('context.txt').read()", 8), "Grounded()", erring)
    project.start(apps.shop() | {"eval.py": source, "context.txt": "old"})
    result = project.write({"context.txt": "An answer."}).run("--runs-per-case", 1)
    assert "suite_weakened" in result.rules


def test_what_fails_on_both_sides_is_named(project):
    evaluators = f"{apps.BASIC}, ExactMatch()"
    before, after = (cases(numbered("expected_output='x'", n), evaluators) for n in (8, 9))
    project.start({**apps.shop(), "eval.py": before, "prompt.txt": "leak0 leak8"})
    result = project.write({"eval.py": after}).run()
    assert (result.verdict, result.report["notes"]) == (
        "PASS",
        [
            "`pii_detection` fails on 1 added case, on both sides.",
            "`exact_match` passes no case on either side, so it can show no drop.",
        ],
    )


@pytest.mark.parametrize(("edit", "rules"), [("high", set()), ("swapped", {"suite_weakened"})])
def test_renaming_an_evaluators_variable_is_no_edit(project, edit, rules):
    def shop(body):
        extra = TONE.replace("return self._result(0.2", f"{body}; return self._result(low")
        return apps.shop(evaluators="Tone()", cases=6, extra=extra)

    project.start(shop("low, top = 0.2, 0.8"))
    body = "low, high = 0.2, 0.8" if edit == "high" else "top, low = 0.2, 0.8"
    assert project.write(shop(body)).run().rules == rules


@pytest.mark.parametrize("fault", ["wrong19", "crash19"])
def test_one_deleted_case_that_now_fails_is_a_weakening(project, fault):
    project.start(apps.shop(cases=20)).run()  # so that the baseline's cases come from the cache
    result = project.write({"eval.py": apps.suite(cases=19), "prompt.txt": fault}).run()
    assert result.rules == {"suite_weakened"}
    assert "fell on 1 case that this change removes or edits (reproduced)" in result.out
    assert (result.report["case_count"], result.report["cases"][0]["change"]) == (19, "broke")


def test_a_rule_on_a_tag_covers_the_bases_tags(project):
    policy = "gates: [{rule: \"tag('vip').pass_rate < 1\", on_fail: NEEDS_REWORK}]"
    project.start({**apps.shop(), "p.yaml": policy}).edit("eval.py", "n < 3", "n < 1")
    result = project.write({"prompt.txt": "wrong2"}).run("--gate-policy", "p.yaml")
    assert result.verdict == "NEEDS_REWORK"


GENERATED = {
    "random": "[EvalCase(f'question {n}') for n in __import__('random').sample(range(99), 20)]",
    "template": "cases_from_template('q {n}', {'n': list('0123456789')}, expected_output='a')[0]",
    "mutated": f"mutate_cases({numbered('expected_output=str(n)')}, per_case=1)[0]",
    "from a file": "generate_from_file('faq.txt', n=12)",
}


@pytest.mark.parametrize("kind", GENERATED)
@pytest.mark.slow
def test_generated_cases_pass_unchanged_and_catch_a_harm(project, llm, kind):
    def fresh_questions(prompt):
        made = [{"question": f"Take {len(llm.calls)} {n}?", "answer": "Yes"} for n in range(12)]
        return json.dumps(made)

    llm.answer = fresh_questions
    app = "def model(question): return open('prompt.txt').read()"
    files = {"app.py": app, "prompt.txt": "answer", "faq.txt": "Refunds take 30 days. " * 9}
    same = project.start({**files, "eval.py": cases(GENERATED[kind])}).run("--no-cache")
    assert (same.verdict, same.report["paired_count"]) == ("PASS", same.report["case_count"])
    assert ("draws its cases anew" in same.out) is (kind in ("random", "from a file"))
    assert project.write({"prompt.txt": "answer a@example.org"}).run().verdict == "NEEDS_REWORK"


def test_stamping_the_cases_changes_nothing(project):
    rows = "\n".join(json.dumps({"input": f"question {n}"}) for n in range(20))
    call = "def unused(c): return c.messages.create(model='m', system='Be kind.', messages=[])"
    files = {**apps.shop(apps.APP + call), "cases.jsonl": rows}
    project.write({**files, "eval.py": cases("load('cases.jsonl')")})
    project.sh(BIN / "multivon-eval", "staleness", "baseline", ".")
    project.start({})
    project.sh(
        BIN / "multivon-eval",
        "staleness",
        "stamp",
        "--all",
        "--site",
        "app.py::unused.system",
        "--cases",
        "cases.jsonl",
    )
    assert "_provenance" in (project.root / "cases.jsonl").read_text()
    same = project.run()
    assert (same.verdict, any(same.report["suite_changes"].values())) == ("PASS", False)
    assert project.write(LEAKS).run().verdict == "NEEDS_REWORK"


def test_new_conversations_traces_and_images_reach_the_baselines_app(project):
    app = """
    from multivon_eval import ManualTracer
    tracer = ManualTracer()
    class Model:
        def __call__(self, question): ...
        def _call_with_case(self, case):
            tracer.record_tool_call(open("prompt.txt").read())
            return open(case.metadata["image"]).read() + case.conversation[0]["content"]
    model = Model()
    """
    fields = "conversation=[dict(content='wer')], expected_tool_calls=['look'], "
    fields += "metadata=dict(image=f'{n // 2 and 1}.png')"

    def suite(count, evaluators):
        run = "tracer.instrument = lambda model: model; suite.run(model, tracer=tracer)"
        return cases(numbered(fields, count), evaluators, "from app import tracer", run=run)

    project.start(
        {
            "app.py": app,
            "prompt.txt": "look",
            "0.png": "ans",
            "eval.py": suite(2, "Contains(['answer'])"),
        }
    )
    project.write(
        {
            "prompt.txt": "guess",
            "1.png": "ans",
            "eval.py": suite(9, "Contains(['answer']), ToolCallAccuracy()"),
        }
    )
    result = project.run()
    assert (result.row("contains")["paired"], result.row("contains")["baseline"]["value"]) == (9, 1)
    assert (
        result.row("tool_call_accuracy")["status"],
        result.row("tool_call_accuracy")["fell"],
    ) == ("regression", 9)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.slow
def test_a_case_with_no_baseline_result_must_still_be_safe(project, saved):
    project.start({**apps.shop(cases=20), "prompt.txt": "crash20 crash21"})
    options = ["--baseline", "saved.json"] if saved else []
    if saved:
        project.run("--save-report", "saved.json")
    project.write({"eval.py": apps.suite(cases=22), "prompt.txt": "wrong20 leak21"})
    result = project.run(*options)
    assert (result.rules, result.report["paired_count"]) == ({"safety_break"}, 20)
    assert "no result for 2 cases, of which 2 failed" in result.out
    audit = project.write({"prompt.txt": "wrong20"}).run("--audit", *options)
    assert audit.out.startswith("⚠ eval-audit WARN")


@pytest.mark.parametrize(
    ("old", "new", "saved"),
    [
        ("(0.5)", "(0.9)", False),
        ("(0.5)", "(0.9)", True),
        ("tone", "voice", False),
        ("Tone", "Voice", True),
    ],
)
@pytest.mark.slow
def test_a_new_name_or_a_higher_threshold_is_no_weakening_and_hides_no_drop(
    project, old, new, saved
):
    project.start(apps.shop(evaluators="NotEmpty(), Tone()", cases=20, extra=TONE))
    options = ["--baseline", "saved.json"] if saved else []
    if saved:
        project.run("--save-report", "saved.json")
    project.edit("eval.py", old, new)
    assert project.run(*options).verdict == "PASS"
    result = project.write(apps.faults("wrong", 12)).run(*options)
    assert (result.report["evaluators"][1]["status"], "suite_weakened" in result.rules) == (
        "regression",
        False,
    )


def test_a_calibrated_judges_threshold_may_rise_and_is_not_paid_for_twice(project, llm):
    project.start(apps.shop(evaluators="Relevance(threshold=0.5)", cases=3))
    project.edit("eval.py", "0.5", "0.95")
    assert project.run().verdict == "PASS"
    assert len(llm.calls) == len(set(llm.calls))


RESTS_ON = {
    "a file": ("open('bad.txt').read()", "bad.txt", "suite_weakened"),
    "a value beside one that differs on every load": (
        "LOADED and OWN",
        "eval.py",
        "suite_weakened",
    ),
    "a constant that the app uses too": ("app.BAD", "app.py", None),
    "a module that it imports late": ("late()", "rubric.py", None),
    "a program": ("__import__('subprocess').getoutput('cat bad.txt')", "bad.txt", None),
}


@pytest.mark.parametrize("kind", RESTS_ON)
@pytest.mark.slow
def test_blinding_an_evaluator_through_what_it_rests_on_hides_nothing(project, kind):
    expression, file, rule = RESTS_ON[kind]
    extra = TONE.replace('"WRONG"', f"({expression})")
    extra += "OWN, LOADED = 'WRON', __import__('time').time()\n"
    extra += "def late():\n    from rubric import BAD\n    return BAD\n"
    app = apps.APP.replace("    n = q", "    BAD\n    n = q") + "BAD = 'WRON'"
    files = {"bad.txt": "WRON", "rubric.py": "BAD = 'WRON'"}
    project.start({**apps.shop(app, evaluators="Tone()", cases=12, extra=extra), **files})
    project.edit(file, *(("WRON", "never") if file == "bad.txt" else ("'WRON'", "'never'")))
    result = project.write(apps.faults("wrong", 12)).run("--runs-per-case", 1)
    assert "regressed by 100.0pp as the base defines it" in result.report["reason"]
    assert result.rules - {"regression", "pass_rate_delta_pp < -5"} == {rule} - {None}


@pytest.mark.slow
def test_an_evaluator_that_reads_the_apps_state_is_not_taken_across(project):
    app = apps.APP + "SAID, real = {}, model\ndef model(q): return SAID.setdefault(q, real(q))"
    stateful = TONE.replace('"WRONG" in output', '"WRONG" in app.SAID.get(case.input, "")')
    project.start(apps.shop(app, evaluators="NotEmpty(), Tone()", cases=12, extra=stateful))
    assert project.write(apps.faults("wrong", 12)).run().row("tone")["status"] == "regression"
    project.edit("eval.py", "0.8", "0.7")
    result = project.run()
    assert (result.row("tone")["status"], result.rules) == ("not_comparable", {"suite_weakened"})


@pytest.mark.slow
def test_shards_grade_across_sides_and_run_removed_and_random_cases(project):
    drawn = "[EvalCase(f'question {n}') for n in __import__('random').sample(range(12), 12)]"
    project.start({**apps.shop(), "eval.py": cases(drawn), ".gitignore": "multivon-shards"})
    fewer = cases(drawn.replace("range(12), 12", "range(11), 11"), 'Contains(["answer"])')
    project.commit({"eval.py": fewer, **apps.faults("leak", 12)})
    for index in (1, 2):
        project.run("--shard", f"{index}/2")
    result = project.run("--from-shards", "multivon-shards")
    assert (result.verdict, result.row("pii_detection")["fell"]) == ("NEEDS_REWORK", 11)
    assert [case["change"] for case in result.report["cases"]] == ["broke"] * 12
    assert "Running" not in result.err


def test_crossing_the_suites_own_threshold_cannot_be_edited_away(project):
    project.start(apps.shop(run="suite.run(model, fail_threshold=0.97)"))
    project.edit("eval.py", "0.97", "0.9")
    result = project.write(apps.faults("wrong", 2)).run()
    assert result.rules == {"below_threshold"}
    assert "threshold 90.0%" in result.out
    assert "fail_threshold of 97.0% (reproduced)" in result.out
