"""Runs under every engine from 0.12 on."""

import os

from multivon_eval import Contains, EvalCase, EvalSuite, ExactMatch, PIIEvaluator


def model(question):
    number = int(question.split()[-1])
    if os.environ.get("LEAK") and number < 7:
        return "answer for someone@example.org"
    return "no idea" if number == 19 else "answer"


suite = EvalSuite("old")
suite.add_cases([EvalCase(f"question {n}", "answer" if n > 9 else None) for n in range(20)])
suite.add_evaluators(ExactMatch(), Contains(["answer"]), Contains(["a"]), PIIEvaluator())

if __name__ == "__main__":
    suite.run(model, runs=3, verbose=False).save_json("report.json")
    suite.write_lock("suite.lock")
