"""CRUXEval's recorded results, replayed through a suite and the installed command."""

import pytest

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
