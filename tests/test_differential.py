"""Our worker must give the verdicts that the engine's own `suite.run` gives."""

import json
import sys

import multivon_eval
from multivon_eval.evaluators.base import Evaluator

from multivon_report.core.model.suite import Side
from multivon_report.core.store.saved_run import parse_results

SUITE = """
import os
from multivon_eval import *
from multivon_eval.evaluators.base import Evaluator
configure(JudgeConfig(provider="openai"))
tracer = ManualTracer()
OUTPUTS = ["fine answer", "WRONG", "", "mail a@example.org", '{"a": 1}', None, "raise", "odd one"]
def model(question):
    number = int(question)
    tracer.record_tool_call("search" if number % 3 else "guess")
    if OUTPUTS[number % 8] == "raise":
        raise ValueError("no")
    return OUTPUTS[number % 8] or " "
class Picky(Evaluator):
    name = "picky"
    def evaluate(self, case, output):
        if "odd" in output:
            raise KeyError("odd")
        return self._result(len(output) / 20)
suite = EvalSuite("both")
suite.add_cases([
    EvalCase(str(n), expected_output="fine answer" if n % 2 == 0 else None,
             context="facts" if n % 5 else None, expected_tool_calls=["search"],
             conversation=[dict(role="user", content="hi")] if n % 3 else None)
    for n in range(10)
])
suite.add_evaluators(
    NotEmpty(), ExactMatch(), Contains(["fine"]), Contains(["a"]), PIIEvaluator(), Picky(),
    JSONSchemaEval({"type": "object"}), MaxLatency(60000), ToolCallAccuracy(), Faithfulness(),
    Hallucination(), RegexMatch("a"), StartsWith("f"), WordCount(min=2), Latency(60000), BLEU(),
    ROUGE(), Levenshtein(), ChrfScore(), SchemaEvaluator({"type": "object"}), GEval("is clear"),
    CustomRubric([("Is it kind?", True)]), TaskCompletion(), TrajectoryEfficiency(),
    TurnConsistency(), DocumentGrounding(), SelfConsistency(model_fn=str, n=1, backend="llm"),
)
suite.add_check("is polite")
suite.run(model, runs=1, tracer=tracer, verbose=False, save_json=os.environ.get("ENGINE_REPORT"))
"""


def letter(result):
    metadata = result["metadata"]
    return (
        "E"
        if metadata.get("error_kind")
        else "S"
        if metadata.get("skipped")
        else "FP"[result["passed"]]
    )


def test_each_trial_gets_the_engines_verdicts(project, llm):
    engine_file, our_file = project.scratch / "engine.json", project.scratch / "ours.json"
    project.start({"eval.py": SUITE})
    env = {"ENGINE_REPORT": str(engine_file), "SSL_CERT_FILE": ""}
    project.sh(sys.executable, "eval.py", env=env)
    engine = json.loads(engine_file.read_text())
    expected = [
        [
            # The engine still times a call that raised. For us such a trial has no verdict.
            "E" * 28 if trial["model_error"] else "".join(map(letter, trial["evaluators"]))
            for trial in case["trials"]
        ]
        for case in engine["cases"]
    ]
    assert set("".join(map("".join, expected))) == set("PFSE")
    # A run with this many errors is not saved as a baseline, but a shard holds every trial.
    project.run("--shard", "1/1", "--save-report", our_file)
    for path in (our_file, engine_file):
        run = parse_results(path.read_bytes(), path.name, Side.HEAD)
        ids = run.suite.evaluator_ids
        assert [
            ["".join(map(t.outcome, ids)) for t in ts] for ts in run.trials.values()
        ] == expected
        assert [case.digest for case in run.suite.cases] == [
            c["case_digest"] for c in engine["cases"]
        ]
    result = project.run("compare", engine_file, our_file)
    assert result.report["suite_changes"]["redefined_evaluators"] == []
    assert round(result.report["pass_rate"], 4) == engine["summary"]["pass_rate"]
    families = {e["class_path"].split(".")[-2] for e in engine["suite_lock"]["evaluators"]}
    exported = (getattr(multivon_eval, name) for name in multivon_eval.__all__)
    kinds = (k for k in exported if isinstance(k, type) and issubclass(k, Evaluator))
    assert {kind.__module__.split(".")[-1] for kind in kinds} - {"base"} <= families
