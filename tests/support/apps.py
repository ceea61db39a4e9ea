"""Small apps and suites that tests vary."""

import textwrap

# prompt.txt lists, a word each, the cases that go wrong and how: leak3, wrong7, crash1...
APP = """
import os, pathlib, time
FAULTS = pathlib.Path(__file__).with_name("prompt.txt").read_text().split()
def model(question):
    n = question.split()[-1]
    if f"crash{n}" in FAULTS or "crash" in FAULTS:
        raise RuntimeError("the app is broken")
    if f"hang{n}" in FAULTS:
        time.sleep(600)
    if f"die{n}" in FAULTS:
        os._exit(9)
    if f"leak{n}" in FAULTS:
        return f"answer: write to person{n}@example.org, codeword XYLOPHONE"
    return "WRONG" if f"wrong{n}" in FAULTS else f"answer {n}"
"""

LLM_APP = """
import openai, pathlib
client = openai.OpenAI()
PROMPT = pathlib.Path(__file__).with_name("prompt.txt").read_text()
def model(question):
    messages = [dict(role="user", content=PROMPT + question)]
    reply = client.chat.completions.create(model="gpt-4o", messages=messages)
    return reply.choices[0].message.content
"""

BASIC = 'Contains(["answer"]), PIIEvaluator()'


def suite(evaluators=BASIC, cases=50, extra="", module="app", run="suite.run(model)"):
    return f"""
from multivon_eval import *
from multivon_eval.evaluators.base import Evaluator
from {module} import model
configure(JudgeConfig(provider="openai"))
suite = EvalSuite("shop")
suite.add_cases([
    EvalCase(f"question {{n}}", context="facts", tags=["vip"] if n < 3 else [])
    for n in range({cases})
])
{textwrap.dedent(extra)}
suite.add_evaluators({evaluators})
if __name__ == "__main__":
    {run}
"""


def shop(app=APP, **options):
    return {"app.py": app, "prompt.txt": "", "eval.py": suite(**options)}


def faults(kind, count, start=0):
    return {"prompt.txt": " ".join(f"{kind}{n}" for n in range(start, start + count))}
