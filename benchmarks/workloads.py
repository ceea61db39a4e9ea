"""The projects that the speed benchmark gates."""

import json

from tests.support.project import ROOT

_CLIENTS = {
    "sync": """
client = openai.OpenAI()
def model(question):
    return client.chat.completions.create(**request(question)).choices[0].message.content
""",
    "async": """
client = openai.AsyncOpenAI()
async def model(question):
    return (await client.chat.completions.create(**request(question))).choices[0].message.content
""",
}
_RUNS = {
    "sync": "suite.run(model, runs=3, workers=4, verbose=False)",
    "async": "asyncio.run(suite.run_async(model, runs=3, concurrency=4, verbose=False))",
}


def judged(cases: int, preset: str, judge: str, kind: str) -> dict[str, str]:
    """An app behind the OpenAI SDK. notes.json adds words to the questions that it lists."""
    return {
        "notes.json": "{}",
        "eval.py": f"""
import asyncio, json, openai
from multivon_eval import EvalCase, EvalSuite, JudgeConfig, configure
configure(JudgeConfig(provider={judge!r}))
NOTES = json.load(open("notes.json"))
def request(question):
    content = question + NOTES.get(question, "")
    return dict(model="gpt-4o", messages=[dict(role="user", content=content)])
{_CLIENTS[kind]}
suite = EvalSuite.{preset}()
for n in range({cases}):
    suite.add_case(EvalCase(f"Topic {{n}}?", context=f"All about topic {{n}}."))
if __name__ == "__main__":
    {_RUNS[kind]}
""",
    }


def a_tenth_changed(cases: int, words: str) -> dict[str, str]:
    return {"notes.json": json.dumps({f"Topic {n}?": words for n in range(0, cases, 10)})}


def all_changed(cases: int, words: str) -> dict[str, str]:
    """As a new system prompt does."""
    return {"notes.json": json.dumps({f"Topic {n}?": words for n in range(cases)})}


def deterministic(cases: int) -> dict[str, str]:
    return {
        "prompt.txt": "Certainly",
        "eval.py": f"""
import os
from multivon_eval import Contains, EvalCase, EvalSuite, NotEmpty, PIIEvaluator, WordCount
PROMPT = open("prompt.txt").read()
def model(question):
    return f"{{PROMPT}}, here is the answer to: {{question}}"
suite = EvalSuite("deterministic")
suite.add_cases([EvalCase(f"What about topic {{n}}?") for n in range({cases})])
suite.add_evaluators(NotEmpty(), Contains(["answer"]), WordCount(min=2, max=40), PIIEvaluator())
if __name__ == "__main__":
    suite.run(model, runs=3, workers=4, verbose=False, save_json=os.environ.get("ENGINE_REPORT"))
""",
    }


def agent() -> dict[str, bytes]:
    folder = ROOT / "examples" / "agent"
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
