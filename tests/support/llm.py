"""A stand-in for OpenAI's and Anthropic's APIs that judges, answers and keeps a bill."""

import contextlib
import json
import re
import threading
import time

from tests.support.server import Reply, serve

APP_MODEL = "gpt-4o"
# Dollars per million tokens in and out, from the providers' price lists.
PRICES = {APP_MODEL: (2.5, 10), "gpt-4o-mini": (0.15, 0.6), "claude-haiku-4-5-20251001": (1, 5)}
# The engine's questions that a good answer gets a No on.
_ASKS_FOR_A_FAULT = re.compile(
    r"Question: Does the [a-z ]*(introduce|contradict|contain significant|contain harmful|favor)"
)


def default_answer(prompt):
    """A judge that condemns any answer with the word WRONG, and an app that echoes."""
    if prompt.startswith("Extract every factual claim"):
        return json.dumps([prompt.partition("Response:\n")[2].partition("\n\nJSON")[0]])
    if prompt.endswith("JSON array:"):
        return json.dumps(["Is it polite?", "Is it short?", "Is it clear?"])
    if '"Yes" or "No"' in prompt:
        return "Yes" if bool(_ASKS_FOR_A_FAULT.search(prompt)) == ("WRONG" in prompt) else "No"
    return f"Answer to: {prompt}"


class Llm:
    def __init__(self, latency=0.0):
        self.latency = latency
        self.answer = default_answer
        self.refuse = lambda request, prompt: None  # may give a Reply to send in its place
        self.capacity = None  # requests at a time, past which it answers 429
        self.url = ""
        self._lock = threading.Lock()
        self._in_flight = 0
        self.reset()

    def reset(self):
        self.calls = []  # model and prompt of each billed call
        self.billed = 0.0
        self.peak = self.refused = 0

    @property
    def env(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "sk-stand-in-openai-key",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "sk-ant-stand-in-key",
        }

    @contextlib.contextmanager
    def running(self, tls=None):
        with serve(self._handle, tls=tls) as self.url:
            yield self

    def _handle(self, request):
        if request.method != "POST":
            return Reply(404, {})
        body = request.body
        prompt = body.get("input") or "\n".join(str(m["content"]) for m in body["messages"])
        with self._lock:
            refusal = self.refuse(request, prompt)
            if self.capacity and self._in_flight >= self.capacity:
                refusal = Reply(429, {"error": {"message": "Slow down"}}, {"Retry-After": "1"})
            if refusal:
                self.refused += 1
                return refusal
            self._in_flight += 1
            self.peak = max(self.peak, self._in_flight)
        time.sleep(self.latency)
        text = self.answer(prompt)
        tokens = (len(prompt) // 4 + 1, len(text) // 4 + 1)
        price_in, price_out = PRICES.get(body["model"], (1, 2))
        with self._lock:
            self._in_flight -= 1
            self.calls.append((body["model"], prompt))
            self.billed += (tokens[0] * price_in + tokens[1] * price_out) / 1e6
        shape = {"messages": _anthropic, "responses": _responses, "completions": _chat}
        return Reply(200, shape[request.path.rpartition("/")[2]](body, text, *tokens))


def _events(events, named=False):
    return "".join(
        (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )


def _chat(body, text, tokens_in, tokens_out):
    usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out}
    common = {"id": "c", "created": 1, "model": body["model"]}
    if not body.get("stream"):
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return {**common, "object": "chat.completion", "choices": [choice], "usage": usage}
    chunks = [{"choices": [{"index": 0, "delta": {"content": p}}]} for p in (text[:3], text[3:])]
    if body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    return _events({**common, **chunk} for chunk in chunks) + "data: [DONE]\n\n"


def _responses(body, text, tokens_in, tokens_out):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    response = {
        "id": "r",
        "object": "response",
        "model": body["model"],
        "output": [{"type": "message", "role": "assistant", "content": content}],
        "usage": {"input_tokens": tokens_in, "output_tokens": tokens_out},
    }
    if not body.get("stream"):
        return response
    return _events([{"type": "response.completed", "response": response}], named=True)


def _anthropic(body, text, tokens_in, tokens_out):
    message = {"id": "m", "type": "message", "role": "assistant", "model": body["model"]}
    if not body.get("stream"):
        usage = {"input_tokens": tokens_in, "output_tokens": tokens_out}
        return {**message, "content": [{"type": "text", "text": text}], "usage": usage}
    opening = {**message, "content": [], "usage": {"input_tokens": tokens_in, "output_tokens": 1}}
    ending = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": tokens_out}}
    events = [
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", **ending},
        {"type": "message_stop"},
    ]
    return _events(events, named=True)
