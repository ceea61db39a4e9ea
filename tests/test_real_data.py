"""CRUXEval's and WildBench's recorded results, replayed through a suite and the installed command."""

import csv
import random

import pytest

from multivon_report.core.analysis.mean_tests import permutation_p
from tests.support.tools import shared

SUITE = """
import collections, csv, os
from multivon_eval import EvalCase, EvalSuite, ExactMatch
system, passes = open("system.txt").read(), collections.Counter()
for row in csv.DictReader(open(os.environ["DATA"])):
    passes[row["item_id"]] += row["system"] == system and row["passed"] == "1"
suite = EvalSuite("cruxeval").add_cases([EvalCase(item, "pass") for item in passes])
suite.add_evaluator(ExactMatch()).run(lambda item: "pass" if passes[item] > 5 else "fail", runs=1)
"""


@pytest.mark.parametrize(
    ("system", "down", "up", "p", "status"),
    [
        ("codellama-7b", 107, 49, "3.9e-06", "regression"),
        ("codellama-34b", 79, 77, "9.4e-01", "noise"),
        ("gpt-3.5-turbo-0613", 54, 128, "4.1e-08", "improvement"),
    ],
)
def test_the_known_answers(project, system, down, up, p, status):
    data = shared("data/cruxeval_output.csv")
    project.start({"eval.py": SUITE, "system.txt": system}).write({"system.txt": f"{system}+cot"})
    row = project.run(env={"DATA": str(data)}).row("exact_match")
    assert (row["fell"], row["rose"], f"{row['p_value']:.1e}", row["status"]) == (
        down,
        up,
        p,
        status,
    )


SCORED = """
import csv, os
from multivon_eval import EvalCase, EvalSuite
from multivon_eval.evaluators.base import Evaluator
system, scores = open("system.txt").read(), {}
for row in csv.DictReader(open(os.environ["DATA"])):
    scores.setdefault(row["item_id"], {})[row["system"]] = row["score"]
class Judged(Evaluator):
    name = "judged"
    def evaluate(self, case, output):
        return self._result(float(output))
both = set(os.environ["SYSTEMS"].split())
suite = EvalSuite("wildbench").add_cases([EvalCase(item) for item in scores if both <= {*scores[item]}])
suite.add_evaluator(Judged(0)).run(lambda item: scores[item][system], runs=1)
"""
WILDBENCH = [
    ("gemma-7b-it", "gemma-2b-it", 1024, -0.0981, 1.3e-49),
    ("Llama-3-8B-ShareGPT-112K", "Llama-3-8B-WizardLM-196K", 1021, -0.0194, 0.0007),
    ("Llama-3-8B-OpenHermes-243K", "Llama-3-8B-Tulu-330K", 1013, 0.0436, 7.3e-13),
]


@pytest.mark.slow
@pytest.mark.parametrize(("base", "head", "items", "change", "p"), WILDBENCH)
def test_the_known_changes_in_scores(project, base, head, items, change, p):
    env = {"DATA": str(shared("data/wildbench_scores.csv")), "SYSTEMS": f"{base} {head}"}
    project.start({"eval.py": SCORED, "system.txt": base}).write({"system.txt": head})
    row = project.run(env=env).row("judged")
    assert (row["paired"], round(row["score_delta"], 4)) == (items, change)
    assert row["score_p_value"] == pytest.approx(max(p, 1e-4), rel=0.7)  # 20,000 permutations


@pytest.mark.slow
def test_scores_with_their_sides_flipped_at_random():
    scores, rng = {}, random.Random(0)
    for row in csv.DictReader(shared("data/wildbench_scores.csv").read_text().splitlines()):
        scores.setdefault(row["item_id"], {})[row["system"]] = float(row["score"])
    base, head = WILDBENCH[0][:2]
    gains = [item[head] - item[base] for item in scores.values() if {base, head} <= {*item}]
    flipped = ([gain * rng.choice((1, -1)) for gain in gains] for _ in range(200))
    assert 3 <= sum(permutation_p(one) < 0.05 for one in flipped) <= 18
