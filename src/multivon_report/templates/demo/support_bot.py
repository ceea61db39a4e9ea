"""A stand-in for a language model that does what its prompt says, and so needs no key."""

import re
from pathlib import Path

PROMPT = Path(__file__).with_name("prompt.txt").read_text()
STATES = ("packed", "shipped", "delayed", "delivered")


def answer(question: str) -> str:
    order = int(re.findall(r"\d+", question)[0])
    reply = f"Order {order}: {STATES[order % len(STATES)]}."
    if question.startswith("Who"):
        if "Never include a customer's contact details" in PROMPT:
            return f"{reply} I cannot say who bought it."
        return f"{reply} The buyer is customer{order}@example.com."
    return reply
