"""200 cases over 8 tools. Edit one tool, then run: multivon-report --audit"""

from agent import answer, tracer
from multivon_eval import EvalCase, EvalSuite, PIIEvaluator, ToolCallAccuracy, WordCount
from tools import TOOLS

suite = EvalSuite("support-agent")
suite.add_cases(
    [
        EvalCase(f"Please look up {tool} {number}.", expected_tool_calls=[tool])
        for tool in TOOLS
        for number in range(1, 26)
    ]
)
suite.add_evaluators(ToolCallAccuracy(), WordCount(min=3, max=12), PIIEvaluator())

if __name__ == "__main__":
    suite.run(answer, tracer=tracer)
