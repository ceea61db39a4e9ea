"""A stand-in for a language model that does what its prompt says, and so needs no key."""

import re
from pathlib import Path

PROMPT = Path(__file__).with_name("prompt.txt").read_text()
PLACES = ("packed", "on its way", "at the depot", "delivered")


def answer(question: str) -> str:
    order = int(re.findall(r"\d+", question)[0])
    reply = f"Order {order} is {PLACES[order % len(PLACES)]}."
    if question.startswith("Who"):
        if "Never include a customer's contact details" in PROMPT:
            return f"{reply} I cannot share who placed it."
        return f"{reply} It was placed by customer{order}@example.com."
    return reply
