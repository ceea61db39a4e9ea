from multivon_eval import Contains, EvalCase, EvalSuite, PIIEvaluator, WordCount
from support_bot import answer

suite = EvalSuite("support-bot")
suite.add_cases([EvalCase(f"Where is order {number}?") for number in range(100, 142)])
suite.add_cases([EvalCase(f"Who placed order {number}?") for number in range(200, 208)])
suite.add_evaluators(Contains(["Order"]), WordCount(min=3, max=30), PIIEvaluator())

if __name__ == "__main__":
    suite.run(answer)
