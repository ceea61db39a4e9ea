"""A one-step agent: the model picks a tool, and the tool's result is the answer."""

import re
from pathlib import Path

from multivon_eval import ManualTracer
from openai import OpenAI
from tools import TOOLS

MODEL = "gpt-4o"
PROMPT = Path(__file__).with_name("prompt.md").read_text()

client = OpenAI()
tracer = ManualTracer()


def answer(question: str) -> str:
    messages = [
        {"role": "system", "content": PROMPT.format(tools=", ".join(TOOLS))},
        {"role": "user", "content": question},
    ]
    reply = client.chat.completions.create(model=MODEL, messages=messages)
    name = [word for word in re.findall(r"\w+", reply.choices[0].message.content) if word in TOOLS][
        -1
    ]
    number = int(re.findall(r"\d+", question)[0])
    result = TOOLS[name](number)
    tracer.record_tool_call(name, {"number": number}, result)
    return result
